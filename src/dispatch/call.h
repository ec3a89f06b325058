/*-------------------------------------------------------------------------
 *
 * call.h
 *	  nextval and setval for sequences of any method
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CALL_H
#define SEQLOCAL_CALL_H

#include "access/xact.h"

#include "dispatch/entry.h"
#include "dispatch/statement.h"

/* What a place in a plan that calls nextval remembers */
typedef struct SlCallSite
{
	Oid relid;
	bool check_privilege; /* false for an identity column's default */
	bool own_statement;	  /* is each evaluation a statement of its own? */
} SlCallSite;

extern int64 sl_nextval_checked(void **cache, SlCallSite site);
extern bool sl_begin_draw(SlEntry *entry, bool own_statement);
extern int64 sl_setval(Oid relid, int64 value, bool is_called);

/* Accounts for count values of the method's, of which this is the last. */
static inline int64
sl_finish_draw(SlEntry *entry, int64 value, int64 count)
{
	entry->seq->counts[SL_SERVED] += count;
	entry->last = value;
	return sl_session_record(entry->slot, value);
}

/*
 * The hot path: may a call site draw from the entry that it has cached?
 *
 * Whatever has a hook disarms the entry.  What is tested here can change
 * between two evaluations of one expression without any notice.  A currval
 * that is not ours shows that the server has drawn from the sequence itself.
 */
static pg_attribute_always_inline bool
sl_may_draw(const SlEntry *entry, Oid relid, bool check_privilege)
{
	return entry->armed == sl_arming_key && entry->relid == relid &&
		   entry->slot->value == entry->last &&
		   sl_epoch_is_current(&entry->epoch) && !XactReadOnly &&
		   (!check_privilege || GetUserId() == entry->user);
}

static pg_attribute_always_inline int64
sl_draw(SlEntry *entry)
{
	return sl_finish_draw(entry, entry->routine->nextval(&entry->seq->state),
						  1);
}

#endif /* SEQLOCAL_CALL_H */
