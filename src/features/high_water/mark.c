/*-------------------------------------------------------------------------
 *
 * mark.c
 *	  seqlocal.high_water_mark: an id below which no more rows will appear
 *
 * Every draw locks the sequence until its transaction ends, or is finished by
 * COMMIT PREPARED.  So once nobody can be served a value up to the position
 * any more, it is enough to wait for the transactions that hold that lock.  We
 * wait for each one's end, not for the lock, so no writer queues behind us.
 *
 * The order matters.  A transaction that locks the sequence too late for our
 * list of holders reads the epoch after that, so it finds that its old block
 * is void, and takes a new one beyond the position.
 *
 * Locking: reading the position takes the sequence's lock too, for a moment.
 * If another caller saw that, it would wait for our whole transaction, and we
 * perhaps for its.  So callers take turns, under a lock that only they use.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "common/int.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "core/dispatch/cluster.h"
#include "core/dispatch/state.h"
#include "core/dispatch/store.h"
#include "core/page/durability.h"
#include "features/high_water/snapshots.h"
#include "lib/arguments.h"

PG_FUNCTION_INFO_V1(seqlocal_high_water_mark);

static void
refuse(int sqlstate, Oid relid, const char *detail, const char *hint)
{
	ereport(ERROR, errcode(sqlstate),
			errmsg("cannot determine a high-water mark for sequence \"%s\"",
				   get_rel_name(relid)),
			errdetail_internal("%s", detail), errhint("%s", hint));
}

/* Refuses a caller for whom no mark would be safe. */
static void
check_caller(Oid relid)
{
	if (RecoveryInProgress())
		refuse(
			ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, relid,
			"A standby cannot see the transactions that are drawing values.",
			"Poll on the primary.");
	if (IsolationUsesXactSnapshot())
		refuse(ERRCODE_INVALID_TRANSACTION_STATE, relid,
			   "This transaction's snapshot is fixed, and would miss rows "
			   "below the mark.",
			   "Use isolation level READ COMMITTED.");
	if (sl_called_from_reading_query() || IsInParallelMode())
		refuse(ERRCODE_INVALID_TRANSACTION_STATE, relid,
			   "The enclosing query has its snapshot already, and would miss "
			   "rows below the mark.",
			   "Get the mark first, and read the rows in a later statement.");
	if (sl_holds_lock(relid, RowExclusiveLock, true))
		refuse(ERRCODE_INVALID_TRANSACTION_STATE, relid,
			   "This transaction has used the sequence, and its own rows have "
			   "yet to commit.",
			   "Get the mark in a new transaction.");
}

static void
check_sequence(const SlSequence *seq)
{
	Oid relid = seq->state.relid;
	const SequenceAmRoutine *routine =
		sl_method_routine(sl_sequence_method(relid));

	if (sl_sharing_of(relid) != SL_NOT_SHARED)
		refuse(
			ERRCODE_FEATURE_NOT_SUPPORTED, relid,
			"Other servers draw ids for the same table, from their own copies of it.",
			"Poll a table that only this server has.");
	if (seq->state.cycle)
		refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, relid,
			   "Its values can come round again.", "Give it NO CYCLE.");
	if (seq->persistence != RELPERSISTENCE_PERMANENT)
		refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, relid,
			   "It would not survive a crash.", "Use a logged sequence.");
	if (seq->state.cache > 1)
		refuse(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE, relid,
			   "Whatever its method, the server may have cached values for "
			   "other sessions to use at any time.",
			   "Give it CACHE 1.");
	if (routine != NULL && !routine->on_page && sl_store_for(routine) == NULL)
		refuse(ERRCODE_FEATURE_NOT_SUPPORTED, relid,
			   "Its access method does not promise to keep to its position.",
			   "Give it another access method.");
}

/* The last value that may have been drawn, or the integer before the first */
static int64
mark_of(const SlSequence *seq, SlPosition position)
{
	int64 mark = position.last_value;

	if (!position.is_called &&
		pg_sub_s64_overflow(mark, seq->state.increment > 0 ? 1 : -1, &mark))
		refuse(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE, seq->state.relid,
			   "No bigint comes before its first value.",
			   "Draw a value first.");
	return mark;
}

/*
 * Positions in a store commit in the order of their values, so there is nobody
 * to wait for.  But the last commit may not have waited for its WAL.
 */
static int64
last_committed(const SlStore *store, SlSequence *seq)
{
	int64 mark = mark_of(seq, store->read(seq));

	UnlockRelationOid(seq->state.relid, RowExclusiveLock);
	if (GetFlushRecPtr(NULL) < GetXLogInsertRecPtr())
		XLogFlush(sl_log_filler());
	sl_refuse_older_snapshots();
	return mark;
}

Datum
seqlocal_high_water_mark(PG_FUNCTION_ARGS)
{
	Oid relid;
	const SlStore *store;
	SlSequence seq;
	LOCKTAG tag;
	VirtualTransactionId *holder;
	int64 mark;

	sl_refuse_nulls(fcinfo, 1);
	relid = PG_GETARG_OID(0);
	sl_require_sequence(relid, ACL_SELECT | ACL_USAGE);
	check_caller(relid);
	(void) sl_epochs_available();

	LockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
	sl_lock_and_read(&seq, relid);
	check_sequence(&seq);
	if ((store = sl_store_of(relid)) != NULL)
	{
		UnlockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);
		return sl_result_row(
			fcinfo, (Datum[]){Int64GetDatum(last_committed(store, &seq))});
	}
	sl_release(relid);
	mark = mark_of(&seq, sl_position_seal(&seq));
	sl_epoch_advance(relid);
	UnlockRelationOid(relid, RowExclusiveLock);

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	holder = GetLockConflicts(&tag, ShareLock, NULL);
	UnlockDatabaseObject(RelationRelationId, relid, 0, ExclusiveLock);

	for (; VirtualTransactionIdIsValid(*holder); holder++)
		(void) VirtualXactLock(*holder, true);

	/*
	 * Otherwise a crash could take the position back below the mark.  Our
	 * commit also waits until a synchronous standby has this record.
	 */
	XLogFlush(seq.lsn);

	sl_refuse_older_snapshots();
	return sl_result_row(fcinfo, (Datum[]){Int64GetDatum(mark)});
}
