/*-------------------------------------------------------------------------
 *
 * state.c
 *	  The life of a method's state for one sequence
 *
 * A state is made when a backend first locks a sequence that has a method.  It
 * is "active" from a draw until the next reset, and it is freed when the
 * method changes or the entry goes.
 *
 * Locking: like the server, we take RowExclusiveLock on a sequence once in a
 * transaction and keep it to the end, whatever becomes of subtransactions.
 * Every command that changes a sequence's options or storage takes a lock that
 * conflicts with it, so taking ours delivers their invalidations.  A change of
 * method or of privileges need not, and may arrive at any time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/resowner.h"

#include "dispatch/pool.h"
#include "dispatch/state.h"
#include "dispatch/sweep.h"
#include "services/buffer.h"

static dlist_head active_entries = DLIST_STATIC_INIT(active_entries);

/* Resets the method, and unless that is only a release, frees its state. */
void
sl_state_reset(SlEntry *entry, SequenceAmReset reason)
{
	SlSequence *seq = entry->seq;

	entry->armed = 0;
	if (seq == NULL)
		return;

	if (entry->routine->reset)
		entry->routine->reset(&seq->state, reason);
	if (entry->active)
		dlist_delete(&entry->active_node);
	entry->active = false;

	if (reason == SEQUENCE_AM_DROPPED)
		sl_stats_forget(entry->relid);
	else
		sl_sequence_publish(seq);

	if (reason != SEQUENCE_AM_RELEASE)
	{
		sl_sequence_end(seq);
		pfree(seq);
		entry->seq = NULL;
		entry->routine = NULL;
		entry->state_read = SL_STALE;
	}
}

/* Makes a sequence's method let go of whatever this backend has cached. */
void
sl_release(Oid relid)
{
	SlEntry *entry = sl_entry_find(relid);

	if (entry != NULL)
		sl_state_reset(entry, SEQUENCE_AM_RELEASE);
}

void
sl_release_all(void)
{
	while (!dlist_is_empty(&active_entries))
		sl_state_reset(
			dlist_head_element(SlEntry, active_node, &active_entries),
			SEQUENCE_AM_RELEASE);
}

static void
release_at_exit(int code, Datum arg)
{
	if (dlist_is_empty(&active_entries))
		return;

	AbortOutOfAnyTransaction();
	StartTransactionCommand();
	sl_release_all();
	CommitTransactionCommand();
}

static void
read_label(SlEntry *entry)
{
	const char *label = sl_sequence_label(entry->relid);

	entry->labelled = label != NULL && strcmp(label, SL_BUILTIN) != 0;

	/*
	 * No draw will come by to close a former method, and give its tail back.
	 */
	if (!entry->labelled)
		sl_state_reset(entry, SEQUENCE_AM_CLOSE);
}

/*
 * Might the sequence have a method?  This takes no lock on it.  If it has lost
 * its method, the state is freed on the way.
 */
bool
sl_is_labelled(Oid relid)
{
	SlEntry *entry = sl_entry_get(relid);

	if (entry->label_read != sl_catalog_generation)
		sl_entry_read(entry, &entry->label_read, read_label);
	return entry->labelled;
}

static void
read_state(SlEntry *entry)
{
	const SequenceAmRoutine *routine =
		sl_method_routine(sl_sequence_method(entry->relid));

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
	{
		entry->seq =
			sl_pool_alloc(offsetof(SlSequence, state) + routine->state_size);
		entry->routine = routine;
		entry->seq->keeps_pin = true;
	}
	entry->seq->state.may_cache = sl_epochs_available();

	/* What we cannot read, the server will refuse in its own words. */
	entry->exists = sl_sequence_read(entry->seq, entry->relid);
	if (!entry->exists)
		sl_state_reset(entry, SEQUENCE_AM_CLOSE);
}

/* Locks a relation, and returns its entry with the state up to date. */
SlEntry *
sl_state_lock(Oid relid)
{
	SlEntry *entry = sl_entry_get(relid);

	if (entry->locked_in != MyLocalXid)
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

	if (entry->state_read != sl_catalog_generation)
		sl_entry_read(entry, &entry->state_read, read_state);

	/* Opening the relation would set this, which PREPARE TRANSACTION reads. */
	if (entry->seq != NULL && entry->seq->persistence == RELPERSISTENCE_TEMP)
		MyXactFlags |= XACT_FLAGS_ACCESSEDTEMPNAMESPACE;
	return entry;
}

/* To be called before the method is asked for values */
void
sl_state_activate(SlEntry *entry)
{
	static bool registered = false;

	if (entry->active)
		return;
	if (!registered)
		before_shmem_exit(release_at_exit, 0);
	registered = true;

	entry->epoch = sl_epoch_read(entry->relid);
	dlist_push_tail(&active_entries, &entry->active_node);
	entry->active = true;
}
