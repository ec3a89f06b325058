/*-------------------------------------------------------------------------
 *
 * lookup.c
 *	  Finding a sequence's entry, and bringing it up to date
 *
 * An entry has two parts that come from the catalogs.  Routing needs to know
 * only whether the sequence has a label, and must not lock it to find out.  A
 * call needs the method and the sequence's options, which are read under the
 * lock.
 *
 * Locking: like the server, we take RowExclusiveLock on a sequence once in a
 * transaction and keep it to the end, whatever becomes of subtransactions.
 * Every command that changes a sequence's options or storage takes a lock that
 * conflicts with it, so taking ours delivers their invalidations.  A change of
 * method or of privileges need not, and may arrive at any time.
 *
 * That mirrors lock_and_open_sequence in commands/sequence.c.  On a new major
 * version, compare the lock's mode and owner, and see whether opening a
 * relation has gained a side effect that sl_state_lock, in lookup.h, must
 * copy.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_sequence.h"
#include "storage/lmgr.h"
#include "utils/fmgroids.h"

#include "core/dispatch/lookup.h"
#include "core/dispatch/shared_labels.h"
#include "core/dispatch/state.h"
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

/*
 * Makes an entry for an OID that has none, after checking a few old ones.
 *
 * A session that keeps creating and dropping sequences would collect entries
 * without end.  An invalidation does not say that a sequence has been dropped,
 * and its callback may not read the catalogs to find out.  So dead entries are
 * looked for here.
 */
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

/* Notes whether the sequence has a label other than "builtin". */
static void
read_label(SlEntry *entry)
{
	const char *label = sl_shared_label(entry->relid);

	entry->labelled = label != NULL && strcmp(label, SL_BUILTIN) != 0;

	/*
	 * The sequence may have just been switched to builtin while this backend
	 * holds a block of it.  A former method is normally closed by the next
	 * routed draw, but calls on a builtin sequence are not routed, so the
	 * block's unused values would stay in our hands.  Close the method now,
	 * which lets it give them back.
	 */
	if (!entry->labelled)
		sl_state_reset(entry, SEQUENCE_AM_CLOSE);
}

/* The slow way of sl_is_labelled */
void
sl_refresh_label(SlEntry *entry)
{
	sl_entry_read(entry, &entry->label_read, read_label);
}

/*
 * Reads a locked sequence's method and options.  Privileges may have changed
 * too, so the next draw makes every check.  Values that the method has cached
 * are released if the sequence has changed, as they may no longer fit it.
 */
static void
read_state(SlEntry *entry)
{
	const SequenceAmRoutine *routine =
		sl_method_routine(sl_method_of_label(sl_shared_label(entry->relid)));

	entry->user = InvalidOid;
	entry->slot = NULL;
	entry->armed = 0;
	if (routine != entry->routine)
		sl_state_reset(entry, SEQUENCE_AM_CLOSE);
	else if (entry->changed)
		sl_state_reset(entry, SEQUENCE_AM_RELEASE);
	entry->changed = false;
	if (routine == NULL)
		return;

	if (entry->seq == NULL)
		sl_state_create(entry, routine);
	entry->seq->state.may_cache = sl_epochs_available();

	/*
	 * The OID may be that of a dropped sequence, or of something else.  The
	 * entry is then left without a state, so that the call goes to the server,
	 * which raises its usual error.
	 */
	entry->exists = sl_sequence_read(entry->seq, entry->relid);
	if (!entry->exists)
		sl_state_reset(entry, SEQUENCE_AM_CLOSE);
}

/* The slow way of sl_state_lock */
void
sl_refresh_state(SlEntry *entry)
{
	sl_entry_read(entry, &entry->state_read, read_state);
}
