/*-------------------------------------------------------------------------
 *
 * lookup.h
 *	  Finding a sequence's entry, and bringing it up to date
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LOOKUP_H
#define SEQLOCAL_LOOKUP_H

#include "utils/inval.h"
#include "utils/resowner.h"

#include "core/dispatch/entry.h"

extern pg_attribute_cold SlEntry *sl_sweep_and_add(Oid relid);
extern pg_attribute_cold void sl_refresh_label(SlEntry *entry);
extern pg_attribute_cold void sl_refresh_state(SlEntry *entry);
extern void sl_remove_all_entries(void);

/* Finds or makes an entry, for any OID at all. */
static inline SlEntry *
sl_get_entry(Oid relid)
{
	SlEntry *entry = sl_entry_find(relid);

	return likely(entry != NULL) ? entry : sl_sweep_and_add(relid);
}

/*
 * Might the sequence have a method?  This takes no lock on it.  If it has lost
 * its method, the state is freed on the way.
 */
static inline bool
sl_is_labelled(Oid relid)
{
	SlEntry *entry = sl_get_entry(relid);

	if (unlikely(entry->label_read != sl_catalog_generation))
		sl_refresh_label(entry);
	return entry->labelled;
}

/*
 * Locks a relation, and returns its entry with the state up to date.  The
 * header of lookup.c has the rules.
 */
static pg_attribute_always_inline SlEntry *
sl_state_lock(Oid relid)
{
	SlEntry *entry = sl_get_entry(relid);

	if (likely(entry->locked_in != MyLocalXid))
	{
		ResourceOwner owner = CurrentResourceOwner;

		CurrentResourceOwner = TopTransactionResourceOwner;
		LockRelationOid(relid, RowExclusiveLock);
		CurrentResourceOwner = owner;
		entry->locked_in = MyLocalXid;
		entry->armed = 0;
	}
	else if (entry->seq != NULL)
		AcceptInvalidationMessages();

	if (unlikely(entry->state_read != sl_catalog_generation))
		sl_refresh_state(entry);

	/*
	 * PREPARE TRANSACTION must refuse a transaction that has used a temporary
	 * sequence.  It goes by a flag that is set when the relation is opened,
	 * and we draw without opening it.
	 */
	if (likely(entry->seq != NULL) &&
		unlikely(entry->seq->persistence == RELPERSISTENCE_TEMP))
		MyXactFlags |= XACT_FLAGS_ACCESSEDTEMPNAMESPACE;
	return entry;
}

#endif /* SEQLOCAL_LOOKUP_H */
