/*-------------------------------------------------------------------------
 *
 * sweep.h
 *	  Making entries, and removing those of dropped sequences
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SWEEP_H
#define SEQLOCAL_SWEEP_H

#include "core/dispatch/entry.h"

extern SlEntry *sl_sweep_and_add(Oid relid);
extern void sl_remove_all_entries(void);

/* Finds or makes an entry, for any OID at all. */
static inline SlEntry *
sl_entry_get(Oid relid)
{
	SlEntry *entry = sl_entry_find(relid);

	return entry ? entry : sl_sweep_and_add(relid);
}

#endif /* SEQLOCAL_SWEEP_H */
