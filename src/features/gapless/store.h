/*-------------------------------------------------------------------------
 *
 * store.h
 *	  Commands that move a sequence whose method counts in memory
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_STORE_H
#define SEQLOCAL_GAPLESS_STORE_H

#include "core/dispatch/entry.h"

/* Does a method, which may be NULL, keep its positions in counters? */
static inline bool
sl_has_counters(const SequenceAmRoutine *routine)
{
	return routine != NULL && routine->sync != NULL;
}

extern const SequenceAmRoutine *sl_counting_method(Oid relid);
extern bool sl_uses_counters(Oid relid);
extern bool sl_is_restoring(void);
extern bool sl_before_setval(SlEntry *entry);
extern void sl_after_setval(SlEntry *entry, bool locked);
extern void sl_before_alter(Oid relid);
extern void sl_after_alter(Oid relid, bool restarted);

#endif /* SEQLOCAL_GAPLESS_STORE_H */
