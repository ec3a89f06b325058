/*-------------------------------------------------------------------------
 *
 * stall.c
 *	  Locking busy tables, and holding up nobody for long
 *
 * lib/lock.c queues only for its first lock.  That never deadlocks, but
 * readers that overlap never leave several tables free at once.  Here we queue
 * for each lock, and give up in time.  Whoever comes after us waits meanwhile,
 * and then for our work, so one deadline covers both.
 *
 * Queueing while we hold a lock can close a cycle of waits.  That harms nobody
 * unless the deadlock detector looks at it, which a backend does once, when it
 * has waited for deadlock_timeout.  We see since when each has waited, and
 * leave the queue before the next of them is due.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/stall.h"
#include "lib/attempt.h"
#include "lib/compat.h"
#include "lib/run.h"

/* For a timer that fires late, or our own that does */
#define MARGIN_MS Min(50, DeadlockTimeout / 4)

#define MIN_WAIT_MS 2

/* Once past the deadline, how often we look whether anybody waits */
#define LOOK_INTERVAL_MS 2

typedef struct Try
{
	SlStall *stall;
	void (*work)(void *arg);
	void *arg;
} Try;

typedef struct Outwait
{
	const List *relids;
	bool with_vacuum;
} Outwait;

static SlStall *running = NULL;

/*
 * The timeout may fire just as a wait ends, so each wait must be followed by a
 * check for interrupts.  The next one would reset the server's record of it,
 * and the cancel that is still pending would then pass for the user's.
 */
static void
set_lock_timeout(int64 milliseconds)
{
	sl_set_for_now("lock_timeout",
				   psprintf("%d", (int) Min(milliseconds, INT_MAX)));
}

/*
 * Waits for the readers and writers of a relation, and for no stronger lock.
 */
static void
outwait_users(Oid relid)
{
	VirtualTransactionId *holders;
	VirtualTransactionId *strong;
	LOCKTAG tag;
	int count;
	int strong_count;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	holders = GetLockConflicts(&tag, AccessExclusiveLock, &count);
	strong = GetLockConflicts(&tag, ShareUpdateExclusiveLock, &strong_count);
	for (int i = 0; i < count; i++)
	{
		bool is_strong = false;

		for (int j = 0; j < strong_count; j++)
			is_strong |= VirtualTransactionIdEquals(holders[i], strong[j]);
		if (!is_strong)
			(void) VirtualXactLock(holders[i], true);
		CHECK_FOR_INTERRUPTS();
	}
	pfree(holders);
	pfree(strong);
}

/*
 * An autovacuum is cancelled for whoever has waited for it for
 * deadlock_timeout. We do that last, when it is all that stands in the way,
 * and in a mode that holds up no reader or writer.  A CREATE INDEX
 * CONCURRENTLY that we wait for must find no snapshot of ours to wait for.
 */
static void
outwait(void *arg)
{
	const Outwait *request = arg;
	int level = NewGUCNestLevel();
	ListCell *cell;

	set_lock_timeout(2 * (int64) DeadlockTimeout);
	InvalidateCatalogSnapshot();
	foreach(cell, request->relids)
		outwait_users(lfirst_oid(cell));
	foreach(cell, request->with_vacuum ? request->relids : NIL)
	{
		LockRelationOid(lfirst_oid(cell), ShareUpdateExclusiveLock);
		CHECK_FOR_INTERRUPTS();
		UnlockRelationOid(lfirst_oid(cell), ShareUpdateExclusiveLock);
		InvalidateCatalogSnapshot();
	}
	AtEOXact_GUC(false, level);
}

/*
 * Waits for those who have locks on the relations now, without getting in
 * anybody's way.  Returns false if one of them takes long.  To queue behind
 * that one would only stall the application in vain.
 */
bool
sl_outwait_holders(const List *relids, bool with_vacuum)
{
	return sl_attempt(outwait, &(Outwait){relids, with_vacuum},
					  ERRCODE_LOCK_NOT_AVAILABLE);
}

/* Lower ones are locked first. */
static int
rank_of(Oid relid)
{
	static const char order[] = {RELKIND_VIEW,	   RELKIND_PARTITIONED_TABLE,
								 RELKIND_RELATION, RELKIND_FOREIGN_TABLE,
								 RELKIND_MATVIEW,  '\0'};
	char relkind = get_rel_relkind(relid);

	return (int) strcspn(order, (char[]){relkind, '\0'});
}

/* A view is newer than what it reads, and a parent older than its children. */
static int
compare_ranks(const ListCell *a, const ListCell *b)
{
	int rank = rank_of(lfirst_oid(a));
	int other = rank_of(lfirst_oid(b));

	if (rank != other)
		return rank - other;
	return rank == 0 ? list_oid_cmp(b, a) : list_oid_cmp(a, b);
}

/*
 * Says which relations to lock, in the order in which a statement would.  If
 * they are the same as before, keeps the order that the tries have led to.
 */
void
sl_stall_choose(SlStall *stall, List *relids)
{
	List *before = list_copy(stall->relids);

	list_sort(before, list_oid_cmp);
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	if (!equal(before, relids))
	{
		list_free(stall->relids);
		stall->relids = list_copy(relids);
		list_sort(stall->relids, compare_ranks);
	}
	list_free(before);
}

/* Until when can no backend start to look for a deadlock? */
static TimestampTz
next_deadlock_check(TimestampTz now)
{
	TimestampTz earliest = TimestampTzPlusMilliseconds(now, DeadlockTimeout);

	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		TimestampTz since = (TimestampTz) pg_atomic_read_u64(
			&ProcGlobal->allProcs[i].waitStart);
		TimestampTz due = TimestampTzPlusMilliseconds(since, DeadlockTimeout);

		if (since != 0 && ProcGlobal->allProcs[i].databaseId == MyDatabaseId &&
			TimestampTzPlusMilliseconds(due, MARGIN_MS) > now)
			earliest = Min(earliest, due);
	}
	return TimestampTzPlusMilliseconds(earliest, -MARGIN_MS);
}

/*
 * The holder of any lock but the first may be waiting for us, or be merely
 * slow, and we cannot tell which.  So we allow it 1, 2, 1, 4, 1, 2, 1, 8 and
 * so on times as long as the first took.  That gives many short tries, and now
 * and then a long one.
 */
static void
lock_all(SlStall *stall)
{
	TimestampTz start = GetCurrentTimestamp();
	TimestampTz end = TimestampTzPlusMilliseconds(start, stall->patience);
	int64 allowance = MIN_WAIT_MS;

	stall->deadline = TimestampTzPlusMilliseconds(start, stall->limit);
	for (; stall->held < list_length(stall->relids); stall->held++)
	{
		Oid relid = list_nth_oid(stall->relids, stall->held);
		TimestampTz until = end;
		TimestampTz now;

		if (sl_try_lock(relid, AccessExclusiveLock))
			continue;
		now = GetCurrentTimestamp();
		if (stall->held > 0)
		{
			until = Min(until,
						TimestampTzPlusMilliseconds(
							now, allowance * (stall->tries & -stall->tries)));
			until = Min(until, next_deadlock_check(now));
		}
		if (until <= now)
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("could not obtain lock on relation with OID %u",
						   relid));
		set_lock_timeout(TimestampDifferenceMilliseconds(now, until));
		LockRelationOid(relid, AccessExclusiveLock);
		CHECK_FOR_INTERRUPTS();
		allowance =
			Max(allowance,
				TimestampDifferenceMilliseconds(now, GetCurrentTimestamp()));
	}
	stall->locked_at = GetCurrentTimestamp();
}

/*
 * To be called often during the work.  Breaks it off if it is late, and
 * somebody waits.  Otherwise it may as well show how long it takes.
 */
void
sl_stall_check(void)
{
	TimestampTz now;
	ListCell *cell;

	if (running == NULL)
		return;
	now = GetCurrentTimestamp();
	if (now < running->deadline || now < running->next_look)
		return;
	running->next_look = TimestampTzPlusMilliseconds(now, LOOK_INTERVAL_MS);

	foreach(cell, running->relids)
	{
		LOCKTAG tag;

		SET_LOCKTAG_RELATION(tag, MyDatabaseId, lfirst_oid(cell));
		if (sl_holds_lock_tag(&tag, AccessExclusiveLock) &&
			LockHasWaiters(&tag, AccessExclusiveLock, false))
		{
			running->has_overrun = true;
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("the locks were held for longer than max_stall"));
		}
	}
}

/* The same, for a change to the catalogs.  These are counted. */
void
sl_stall_step(void)
{
	if (running != NULL && running->steps++ == 0)
		running->before_steps =
			(GetCurrentTimestamp() - running->locked_at) / 1000.0;
	sl_stall_check();
}

static void
lock_and_work(void *arg)
{
	Try *try = arg;
	SlStall *stall = try->stall;
	int level = NewGUCNestLevel();

	lock_all(stall);
	sl_stop_waiting();
	PG_TRY();
	{
		running = stall;
		try->work(try->arg);
	}
	PG_FINALLY();
	{
		running = NULL;
		stall->worked = (GetCurrentTimestamp() - stall->locked_at) / 1000.0;
	}
	PG_END_TRY();
	AtEOXact_GUC(false, level);
}

static void
lock_work_and_roll_back(void *arg)
{
	sl_run_and_roll_back(lock_and_work, arg);
}

/*
 * Locks the relations and does the work.  Unless "keep" is set, it is then
 * undone.  If a lock was busy or the time ran out, releases all and returns
 * the error.  The work can end in that way too, by raising 55P03.
 */
ErrorData *
sl_stall(SlStall *stall, void (*work)(void *arg), void *arg, bool keep)
{
	Try try = {stall, work, arg};
	ErrorData *error;

	*stall = (SlStall){stall->relids, stall->limit, stall->patience,
					   stall->tries + 1};
	error = sl_catch(keep ? lock_and_work : lock_work_and_roll_back, &try,
					 ERRCODE_LOCK_NOT_AVAILABLE);
	if (stall->held < list_length(stall->relids))
	{
		Oid busy = list_nth_oid(stall->relids, stall->held);

		for (int i = stall->held; i > 0; i--)
			lfirst_oid(list_nth_cell(stall->relids, i)) =
				list_nth_oid(stall->relids, i - 1);
		linitial_oid(stall->relids) = busy;
	}
	return error;
}
