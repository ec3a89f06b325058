/*-------------------------------------------------------------------------
 *
 * state.c
 *	  The life of a method's state for one sequence
 *
 * A state is made when a backend first locks a sequence that has a method.  It
 * is "active" from a draw until the next reset, and it is freed when the
 * method changes or the entry goes.
 *
 * This file acts on the entries that it is given, and decides nothing from the
 * catalogs.  lookup.c, which does, is built on it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "storage/ipc.h"

#include "core/dispatch/events.h"
#include "core/dispatch/pool.h"
#include "core/dispatch/state.h"
#include "core/page/buffer.h"

static dlist_head active_entries = DLIST_STATIC_INIT(active_entries);

/* The list ends in a hook that is never enabled, for all other methods. */
static SlDrawHook no_hook;
static SlDrawHook *draw_hooks = &no_hook;

/* To be called while the library loads */
void
sl_register_draw_hook(SlDrawHook *hook)
{
	hook->next = draw_hooks;
	draw_hooks = hook;
}

/* Gives an entry that has no state a zeroed one for this method. */
void
sl_state_create(SlEntry *entry, const SequenceAmRoutine *routine)
{
	entry->seq =
		sl_pool_alloc(offsetof(SlSequence, state) + routine->state_size);
	entry->routine = routine;
	entry->seq->keeps_pin = true;
	entry->hook = draw_hooks;
	while (entry->hook != &no_hook && !entry->hook->serves(routine))
		entry->hook = entry->hook->next;
}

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
		sl_events_free_state(entry);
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

/* Makes every method let go of whatever this backend has cached. */
void
sl_release_all(void)
{
	while (!dlist_is_empty(&active_entries))
		sl_state_reset(
			dlist_head_element(SlEntry, active_node, &active_entries),
			SEQUENCE_AM_RELEASE);
}

/*
 * Lets methods give unused values back when the backend exits.  That needs a
 * transaction, and the one that the session was in may have failed.
 */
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

/*
 * To be called before the method of an entry that is not active is asked for
 * values.  The epoch is read before the method can cache any, so that no later
 * setval goes unnoticed.
 */
void
sl_state_activate(SlEntry *entry)
{
	static bool registered = false;

	Assert(!entry->active);
	if (!registered)
		before_shmem_exit(release_at_exit, 0);
	registered = true;

	entry->epoch = sl_epoch_read(entry->relid);
	dlist_push_tail(&active_entries, &entry->active_node);
	entry->active = true;
}
