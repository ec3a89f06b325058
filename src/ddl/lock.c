/*-------------------------------------------------------------------------
 *
 * lock.c
 *	  Locking many sequences that are in use
 *
 * Transactions lock sequences in any order, so whoever locks many of them
 * invites deadlocks, and the victim could be an application's insert.  We
 * therefore hold some locks while waiting for another only for a time too
 * short for anybody's deadlock check to run.  Then we let them all go, and
 * start again with the one that we were waiting for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/twophase.h"
#include "catalog/pg_seclabel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/timestamp.h"

#include "attempt.h"
#include "ddl/lock.h"

/* Each round that fails has held up the application. */
#define MAX_ROUNDS 10

typedef struct Round
{
	List *relids;
	LOCKMODE mode;
	TimestampTz deadline;
	Oid waiting_for;
} Round;

static void
lock_before(TimestampTz deadline, Oid relid, LOCKMODE mode)
{
	long left =
		TimestampDifferenceMilliseconds(GetCurrentTimestamp(), deadline);
	int level = NewGUCNestLevel();

	/* To lock_timeout, zero would mean no limit. */
	if (left == 0)
		ereport(
			ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg_internal("no time left to wait for sequence %u", relid));

	(void) set_config_option("lock_timeout", psprintf("%ld", left),
							 PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true,
							 0, false);
	LockRelationOid(relid, mode);
	AtEOXact_GUC(true, level);
}

static void
lock_the_rest(void *arg)
{
	Round *round = arg;
	ListCell *cell;

	for_each_from(cell, round->relids, 1)
	{
		round->waiting_for = lfirst_oid(cell);
		if (!ConditionalLockRelationOid(round->waiting_for, round->mode))
			lock_before(round->deadline, round->waiting_for, round->mode);
	}
}

/* How many locks the server's table is meant to hold, for all sessions */
static int64
lock_table_size(void)
{
	return (int64) max_locks_per_xact * (MaxBackends + max_prepared_xacts);
}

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

/* Takes all the locks, or none and returns false. */
bool
sl_lock_sequences(const List *relids, LOCKMODE mode)
{
	Round round = {.relids = list_copy(relids), .mode = mode};

	if (relids == NIL)
		return true;
	require_room(list_length(relids));

	for (int i = 0; i < MAX_ROUNDS; i++)
	{
		/* Others start queueing behind us as soon as we ask. */
		round.deadline = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													 DeadlockTimeout / 2);

		/* This wait is subject to the user's own lock_timeout. */
		LockRelationOid(linitial_oid(round.relids), mode);
		if (sl_attempt(lock_the_rest, &round, ERRCODE_LOCK_NOT_AVAILABLE))
			return true;
		UnlockRelationOid(linitial_oid(round.relids), mode);

		round.relids = list_delete_oid(round.relids, round.waiting_for);
		round.relids = lcons_oid(round.waiting_for, round.relids);
	}
	return false;
}

/* Returns the first sequence that somebody's DDL has locked, if any. */
static Oid
first_busy(const List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (!ConditionalLockRelationOid(lfirst_oid(cell), SL_LABEL_LOCK))
			return lfirst_oid(cell);
		UnlockRelationOid(lfirst_oid(cell), SL_LABEL_LOCK);
	}
	return InvalidOid;
}

/*
 * Keeps others from dropping or relabelling these sequences until we commit.
 *
 * If a lock for each would crowd the lock table, we lock the catalog of labels
 * instead, which every DROP has to write to.  That does not stop DDL that is
 * past that point, so we check that none has a lock on these sequences.  We do
 * not hold the catalog while we wait for such DDL, as it may need it again.
 */
void
sl_lock_labels(const List *relids)
{
	ListCell *cell;

	if (list_length(relids) <= lock_table_size() / 2)
	{
		foreach(cell, relids)
			LockRelationOid(lfirst_oid(cell), SL_LABEL_LOCK);
		return;
	}

	for (;;)
	{
		Oid busy;

		CHECK_FOR_INTERRUPTS();
		LockRelationOid(SecLabelRelationId, ShareRowExclusiveLock);
		if (!OidIsValid(busy = first_busy(relids)))
			return;
		UnlockRelationOid(SecLabelRelationId, ShareRowExclusiveLock);
		LockRelationOid(busy, SL_LABEL_LOCK);
		UnlockRelationOid(busy, SL_LABEL_LOCK);
	}
}
