/*-------------------------------------------------------------------------
 *
 * lock.c
 *	  Locking many sequences that are in use
 *
 * Transactions lock sequences in any order.  If we held one lock while we
 * queued for another, we could close a cycle of waits, and the deadlock
 * detector aborts whichever member happens to run it.  That could be an
 * application's insert.  A short wait is no cure, since another member's timer
 * may be about to expire.
 *
 * So we queue only for the first lock, while we hold none.  The others we only
 * try for, again and again for a short time.  That never makes us a waiter in
 * the server's eyes, so no cycle can pass through us.  If a lock stays busy,
 * its holder may well be waiting for us, so we release everything and begin
 * another round.
 *
 * Locks that the transaction had before are beyond our control.  A caller must
 * therefore ask for all that it needs at once, and not wait again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "access/xact.h"
#include "catalog/pg_seclabel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/timestamp.h"

#include "lib/compat.h"
#include "lib/lock.h"

/*
 * Each round that fails has held up the application.  We give up once there
 * have been this many, and they have lasted this many deadlock_timeouts.
 */
#define MIN_ROUNDS 10
#define MIN_TIMEOUTS 5

/* The pause between two tries for a lock, in microseconds */
#define RETRY_INTERVAL 200

typedef struct Request
{
	Oid relid;
	LOCKMODE mode;
} Request;

/*
 * The subtransaction in which sl_set_may_wait has forbidden waiting.  Keeping
 * it in this form lets an abort end the ban too.
 */
static LocalTransactionId no_waiting_in = InvalidLocalTransactionId;
static SubTransactionId no_waiting_within;

/*
 * A tool must not wait for a lock while it holds others, or while it serves a
 * scraper.  It says so here, for the callbacks that take locks on its behalf.
 */
void
sl_set_may_wait(bool allowed)
{
	no_waiting_in = allowed ? InvalidLocalTransactionId : MyLocalXid;
	no_waiting_within = GetCurrentSubTransactionId();
}

/* If not, a lock that is busy must be reported with SQLSTATE 55P03. */
bool
sl_may_wait(void)
{
	return no_waiting_in != MyLocalXid ||
		   !SubTransactionIsActive(no_waiting_within);
}

/* How many locks the server's table is meant to hold, for all sessions */
static int64
lock_table_size(void)
{
	return (int64) max_locks_per_xact * (MaxBackends + max_prepared_xacts);
}

/* Fails with advice, where the server would run out of shared memory. */
static void
require_room(int count)
{
	int sessions = MaxBackends + max_prepared_xacts;

	if (count > lock_table_size())
		ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
				errmsg("cannot lock %d sequences in one transaction", count),
				errhint("Raise max_locks_per_transaction to at least %d, or "
						"take fewer sequences at a time.",
						2 * (count / sessions + 1)));
}

/* Appends a Request for each relation. */
static List *
add_requests(List *requests, const List *relids, LOCKMODE mode)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		Request *request = palloc(sizeof(Request));

		*request = (Request){lfirst_oid(cell), mode};
		requests = lappend(requests, request);
	}
	return requests;
}

/* Releases the first count of the locks. */
static void
release(const List *requests, int count)
{
	for (int i = 0; i < count; i++)
	{
		const Request *request = list_nth(requests, i);

		UnlockRelationOid(request->relid, request->mode);
	}
}

/*
 * How many milliseconds a round may spend on a busy lock: 1, 2, 1, 4, 1, 2, 1,
 * 8 and so on.  If the holder is waiting for us, many short rounds are our
 * best chance.  If it is merely slow, we need a long one.  We cannot tell
 * which, and this series spends the same time on rounds of each length.
 */
static int
patience_in(int64 round)
{
	return (int) Min(round & -round, DeadlockTimeout / 2);
}

/* Tries for a lock without queueing, for so long, but not past a deadline. */
static bool
keep_trying(const Request *request, int patience, TimestampTz deadline)
{
	TimestampTz until = 0;

	while (!sl_try_lock(request->relid, request->mode))
	{
		TimestampTz now = GetCurrentTimestamp();

		if (until == 0)
			until = Min(TimestampTzPlusMilliseconds(now, patience), deadline);
		if (now >= until)
			return false;
		pg_usleep(RETRY_INTERVAL);
		CHECK_FOR_INTERRUPTS();
	}
	return true;
}

/* Takes as many of the locks as it can, in order, and returns how many. */
static int
run_round(const List *requests, int patience)
{
	const Request *first = linitial(requests);
	TimestampTz deadline;
	int held = 1;

	/* This wait is subject to the user's own lock_timeout. */
	LockRelationOid(first->relid, first->mode);

	deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
										   DeadlockTimeout / 2);
	while (held < list_length(requests) &&
		   keep_trying(list_nth(requests, held), patience, deadline))
		held++;
	return held;
}

/*
 * Takes all the locks, or if it may give up, perhaps none and returns false.
 * The list is reordered.
 *
 * A lock that stayed busy is moved to the front, where we can queue for it. In
 * that way we come to follow the application's order, if it has one.  If it
 * uses two orders, changing ours each time would always find the transactions
 * that we have just let go in our way.  So each order is tried twice.
 */
static bool
lock_all(List *requests, bool may_give_up)
{
	TimestampTz end = TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(), (int64) MIN_TIMEOUTS * DeadlockTimeout);

	if (requests == NIL)
		return true;

	for (int64 round = 1;; round++)
	{
		int held = run_round(requests, patience_in(round));

		if (held == list_length(requests))
			return true;
		release(requests, held);
		if (may_give_up && round >= MIN_ROUNDS && GetCurrentTimestamp() >= end)
			return false;

		if (round % 2 == 1)
		{
			ListCell *cells = list_head(requests);
			ListCell busy = cells[held];

			memmove(cells + 1, cells, held * sizeof(ListCell));
			cells[0] = busy;
		}
		CHECK_FOR_INTERRUPTS();
	}
}

/* Takes all the locks, or none and returns false. */
bool
sl_lock_sequences(const List *relids, LOCKMODE mode)
{
	require_room(list_length(relids));
	return lock_all(add_requests(NIL, relids, mode), true);
}

/* Returns the first sequence that somebody's DDL has locked, if any. */
static Oid
first_busy(const List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (!sl_try_lock(lfirst_oid(cell), SL_LABEL_LOCK))
			return lfirst_oid(cell);
		UnlockRelationOid(lfirst_oid(cell), SL_LABEL_LOCK);
	}
	return InvalidOid;
}

/* Would a lock on each of these leave too little room for other sessions? */
static bool
crowds_lock_table(const List *relids)
{
	return list_length(relids) > lock_table_size() / 2;
}

/* The locks that sl_lock_for_switch takes, with the hardest to get first */
static List *
switch_requests(const List *relids, const List *rewritten)
{
	List *requests = add_requests(NIL, rewritten, SL_ALTER_LOCK);

	if (crowds_lock_table(relids))
		return add_requests(requests, list_make1_oid(SecLabelRelationId),
							ShareRowExclusiveLock);
	return add_requests(requests, relids, SL_LABEL_LOCK);
}

/*
 * Keeps others from dropping or relabelling these sequences until we commit,
 * and from drawing from those of them that are to be rewritten.  Returns
 * false, holding nothing, if the latter were never all free at once.
 *
 * If a lock for each would crowd the lock table, we lock the catalog of labels
 * instead, which every DROP has to write to.  That does not stop DDL that is
 * past that point, so we check that none has a lock on these sequences.  We
 * hold nothing while we wait for such DDL, as it may need the catalog again.
 */
bool
sl_lock_for_switch(const List *relids, const List *rewritten)
{
	List *requests = switch_requests(relids, rewritten);

	require_room(list_length(rewritten));
	while (lock_all(requests, rewritten != NIL))
	{
		Oid busy = crowds_lock_table(relids) ? first_busy(relids) : InvalidOid;

		if (!OidIsValid(busy))
			return true;
		release(requests, list_length(requests));
		LockRelationOid(busy, SL_LABEL_LOCK);
		UnlockRelationOid(busy, SL_LABEL_LOCK);
		CHECK_FOR_INTERRUPTS();
	}
	return false;
}

/* Undoes sl_lock_for_switch, for a caller that has changed nothing yet. */
void
sl_unlock_for_switch(const List *relids, const List *rewritten)
{
	List *requests = switch_requests(relids, rewritten);

	release(requests, list_length(requests));
}

/*
 * Keeps others from dropping or relabelling these sequences until we commit.
 * Only DDL can be in the way, so this never gives up.
 */
void
sl_lock_labels(const List *relids)
{
	(void) sl_lock_for_switch(relids, NIL);
}

/*
 * Adds SL_ALTER_LOCK to a sequence's label lock, unless another transaction
 * has a lock in the way.  Before version 17, the server also refuses a try
 * because of DDL that is queued behind us.  An ordinary request goes ahead of
 * that.
 */
bool
sl_lock_unless_drawing(Oid relid)
{
	LOCKTAG tag;
	int holders;

	if (sl_try_lock(relid, SL_ALTER_LOCK))
		return true;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	pfree(GetLockConflicts(&tag, SL_ALTER_LOCK, &holders));
	if (holders > 0)
		return false;
	LockRelationOid(relid, SL_ALTER_LOCK);
	return true;
}
