/*-------------------------------------------------------------------------
 *
 * events.c
 *	  Telling methods of commits, aborts and savepoints
 *
 * A method that has a transaction or savepoint callback hears, for each
 * sequence that it has drawn from, what becomes of the transaction.
 *
 * A state can be closed before that, as by DISCARD or a change of method, and
 * its method may still have to finish or undo what it drew.  So such a state
 * is detached from its entry, and freed only after its last event.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/dispatch/events.h"
#include "core/page/buffer.h"

typedef struct Subscriber
{
	const SequenceAmRoutine *routine;
	SlSequence *seq;
	SlEntry *entry; /* NULL once the state has been closed */
} Subscriber;

/* In the order of their first draws; lives as long as the transaction */
static List *subscribers = NIL;

/* Have they been told to finish? */
static bool is_committing = false;

static void
savepoint_event(SubXactEvent event, SubTransactionId self,
				SubTransactionId parent, void *arg)
{
	ListCell *cell;

	foreach(cell, subscribers)
	{
		const Subscriber *subscriber = lfirst(cell);

		if (subscriber->routine->savepoint != NULL)
			subscriber->routine->savepoint(&subscriber->seq->state, event,
										   self, parent);
	}
}

static void transaction_event(XactEvent event, void *arg);

/* To be called before a method that wants events is asked for values */
void
sl_events_subscribe(SlEntry *entry)
{
	static bool registered = false;
	MemoryContext caller;
	Subscriber *subscriber;

	/* Another library's callback may run SQL after ours. */
	if (is_committing)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot draw from sequence \"%s\" during a commit",
					   get_rel_name(entry->relid)));
	if (entry->subscriber != NULL)
		return;

	/*
	 * The server calls the latest callback first.  So methods hear of a commit
	 * before the services make their draws durable.
	 */
	if (!registered)
	{
		RegisterXactCallback(transaction_event, NULL);
		RegisterSubXactCallback(savepoint_event, NULL);
	}
	registered = true;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	subscriber = palloc(sizeof(Subscriber));
	*subscriber = (Subscriber){entry->routine, entry->seq, entry};
	subscribers = lappend(subscribers, subscriber);
	entry->subscriber = subscriber;
	MemoryContextSwitchTo(caller);
}

static void
free_state(SlSequence *seq)
{
	sl_sequence_end(seq);
	pfree(seq);
}

/*
 * Frees the state of a method that has been closed, as soon as that is safe.
 */
void
sl_events_free_state(SlEntry *entry)
{
	if (entry->subscriber == NULL)
		free_state(entry->seq);
	else
	{
		sl_buffer_unpin(entry->seq);
		entry->subscriber->entry = NULL;
		entry->subscriber = NULL;
	}
}

static void
transaction_event(XactEvent event, void *arg)
{
	ListCell *cell;

	foreach(cell, subscribers)
	{
		const Subscriber *subscriber = lfirst(cell);

		if (subscriber->routine->transaction != NULL)
			subscriber->routine->transaction(&subscriber->seq->state, event);
	}
	is_committing =
		event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;
	if (is_committing)
		return;

	foreach(cell, subscribers)
	{
		const Subscriber *subscriber = lfirst(cell);

		if (subscriber->entry != NULL)
			subscriber->entry->subscriber = NULL;
		else
			free_state(subscriber->seq);
	}
	subscribers = NIL;
}
