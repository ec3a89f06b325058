/*-------------------------------------------------------------------------
 *
 * sweep.c
 *	  Making entries, and removing those of dropped sequences
 *
 * A session that keeps creating and dropping sequences would collect entries
 * without end.  An invalidation does not say that a sequence has been dropped,
 * and its callback may not read the catalogs to find out.  So whenever an
 * entry is made, we check a few old ones, and remove those that are dead.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_sequence.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"

#include "core/dispatch/state.h"
#include "core/dispatch/sweep.h"
#include "lib/compat.h"

/* More than one, so that dead entries go faster than they can be made */
#define SWEPT_PER_NEW_ENTRY 2

/*
 * Is the sequence gone for good?  Whoever could still undo a DROP, or commit
 * a CREATE, holds AccessExclusiveLock.  The syscache is bypassed because it
 * would remember every miss.
 */
static bool
is_dead(SlEntry *entry)
{
	Oid relid = entry->relid;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	bool found;

	if (entry->exists || sl_holds_lock(relid, AccessExclusiveLock, false) ||
		!sl_try_lock(relid, AccessShareLock))
		return false;

	catalog = table_open(SequenceRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_sequence_seqrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(relid));
	scan =
		systable_beginscan(catalog, SequenceRelidIndexId, true, NULL, 1, &key);
	found = HeapTupleIsValid(systable_getnext(scan));
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	entry->exists = found;
	UnlockRelationOid(relid, AccessShareLock);
	return !found;
}

static void
remove_entry(SlEntry *entry, SequenceAmReset reason)
{
	sl_state_reset(entry, reason);
	sl_entry_remove(entry);
}

/* Makes an entry for an OID that has none, after checking a few old ones. */
SlEntry *
sl_sweep_and_add(Oid relid)
{
	for (int i = 0; i < SWEPT_PER_NEW_ENTRY; i++)
	{
		SlEntry *oldest = sl_entry_oldest();

		if (oldest == NULL)
			break;
		if (is_dead(oldest))
			remove_entry(oldest, SEQUENCE_AM_DROPPED);
		else
			sl_entry_requeue(oldest);
	}
	return sl_entry_add(relid);
}

/* Closes every method, and forgets every sequence. */
void
sl_remove_all_entries(void)
{
	SlEntry *entry;

	while ((entry = sl_entry_oldest()) != NULL)
		remove_entry(entry, SEQUENCE_AM_CLOSE);
}
