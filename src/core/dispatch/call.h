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
#include "fmgr.h"

#include "core/dispatch/entry.h"
#include "core/dispatch/statement.h"

extern int64 sl_nextval_checked(FmgrInfo *site, Oid relid,
								bool check_privilege, bool own_statement);
extern bool sl_begin_draw(SlEntry *entry, bool own_statement);
extern void sl_require_draw(SlEntry *entry);
extern int64 sl_setval(Oid relid, int64 value, bool is_called);

/*
 * Counts "count" values that the method has served, and makes the last of
 * them, "value", the session's currval and lastval.  Returns the value to hand
 * out.
 */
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
 * Most events that call for new checks, such as an invalidation or a new
 * statement, reach us through a hook and disarm the entry.  The rest can
 * happen between two evaluations of one expression without any notice, so they
 * are tested for each value: another sequence as the argument, a setval, a
 * transaction that has become read-only, and a change of role.  A currval that
 * is not ours shows that the server has drawn from the sequence itself.
 */
static pg_attribute_always_inline bool
sl_may_draw(const SlEntry *entry, Oid relid, bool check_privilege)
{
	return entry->armed == sl_arming_key && entry->relid == relid &&
		   entry->slot->value == entry->last &&
		   sl_epoch_is_current(&entry->epoch) && !XactReadOnly &&
		   (!check_privilege || GetUserId() == entry->user);
}

/* Draws one value.  sl_may_draw or sl_begin_draw must have allowed it. */
static pg_attribute_always_inline int64
sl_draw(SlEntry *entry)
{
	return sl_finish_draw(entry, entry->routine->nextval(&entry->seq->state),
						  1);
}

#endif /* SEQLOCAL_CALL_H */
