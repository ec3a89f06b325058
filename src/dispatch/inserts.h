/*-------------------------------------------------------------------------
 *
 * inserts.h
 *	  Taking back the values of rows that are not inserted
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_INSERTS_H
#define SEQLOCAL_INSERTS_H

#include "dispatch/entry.h"

/*
 * seqlocal.reuse_on_conflict, exported because each statement's first draw
 * reads it
 */
extern bool sl_reuse_on_conflict;

extern void sl_inserts_init(void);
extern bool sl_draw_for_row(SlEntry *entry, const Node *call, int64 *value);

/* Might sl_draw_for_row want this entry's draws? */
static inline bool
sl_may_take_back(const SlEntry *entry)
{
	return (sl_reuse_on_conflict || entry->routine->transactional) &&
		   entry->routine->take_back != NULL;
}

#endif /* SEQLOCAL_INSERTS_H */
