/*-------------------------------------------------------------------------
 *
 * follow.h
 *	  seqlocal.follow_explicit_ids, as the hooks see it
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_FOLLOW_H
#define SEQLOCAL_FOLLOW_H

#include "access/xact.h"
#include "executor/execdesc.h"
#include "lib/ilist.h"

#include "core/routing/utility.h"

/* The setting */
extern bool sl_follows_ids;

/*
 * The ids that running statements have stored, and that have yet to be
 * followed.  Only statements.c changes it; it is exported because the end of
 * many statements reads it.
 */
extern dlist_head sl_unfollowed;

extern void sl_follow_init(void);
extern void sl_follow_in_query(Query *query);
extern void sl_follow_pending(const QueryDesc *query);
extern void sl_follow_copy(const SlUtility *call,
						   void (*run)(const SlUtility *call));
extern void sl_follow_after_command(const Node *stmt);
extern void sl_follow_in_worker(XactEvent event);

/* To be called when a statement has written its rows */
static inline void
sl_follow_statement(const QueryDesc *query)
{
	if (unlikely(!dlist_is_empty(&sl_unfollowed)))
		sl_follow_pending(query);
}

#endif /* SEQLOCAL_FOLLOW_H */
