/*-------------------------------------------------------------------------
 *
 * advance.c
 *	  seqlocal.advance: a setval that only goes forward
 *
 * Moving the position is not enough, because backends may hold values from
 * before it.  A method's blocks are ended by advancing the epoch.  The values
 * that the server caches for a sequence with a CACHE above 1 end only when the
 * sequence gets new storage, and that takes an exclusive lock until commit.
 * Only the new storage is moved, so a rollback undoes all of it.
 *
 * Any other sequence is locked only while its page is changed, so a caller can
 * advance more sequences than the lock table has room for.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "core/dispatch/info.h"
#include "core/dispatch/lookup.h"
#include "core/dispatch/state.h"
#include "core/page/position.h"
#include "features/repair/advance.h"
#include "lib/arguments.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"

PG_FUNCTION_INFO_V1(seqlocal_advance);

/* A sequence, and the value that it is to be advanced beyond */
typedef struct Goal
{
	Oid relid;
	int64 value;
	FunctionCallInfo fcinfo; /* whose result gets the row */
} Goal;

static void
check_limit(const SequenceAmState *options, int64 value)
{
	if (options->increment > 0 ? value > options->max : value < options->min)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
				errmsg("advance: value %lld is out of bounds for sequence "
					   "\"%s\" (%lld..%lld)",
					   (long long) value, get_rel_name(options->relid),
					   (long long) options->min, (long long) options->max));
}

/* Returns whether the sequence will need the exclusive lock. */
static bool
check_advance(Oid relid, int64 value)
{
	SequenceAmState options;

	sl_require_writable(relid, "advance()");
	if (!OidIsValid(sl_read_options(relid, &options)))
		return false;
	check_limit(&options, value);
	return options.cache > 1 && sl_store_of(relid) == NULL;
}

/*
 * The copy has the old page's log_cnt, which no record for the new storage
 * backs.  Setting the position again replaces it.
 */
static void
renew_storage(SlSequence *seq)
{
	Oid relid = seq->state.relid;

	LockRelationOid(relid, AccessExclusiveLock);
	SequenceChangePersistence(relid, seq->persistence);
	CommandCounterIncrement();
	if (sl_sequence_read(seq, relid))
		sl_position_set(seq, sl_position_read(seq));
}

/*
 * A method that corrects positions need not carry on by whole increments, as
 * one that moves to a residue of its own does not.  So for such a method the
 * position itself has to reach the value.
 */
static int64
target_for(const SequenceAmState *options, int64 value)
{
	if (sl_corrects_positions(
			sl_traits_of(sl_sequence_method(options->relid))))
		return sl_end_of_step(options, value);
	return value;
}

/* For a position in a store, this is a setval under the store's lock. */
static bool
advance_stored(const SlStore *store, SlEntry *entry, int64 value,
			   SlPosition *before, SlPosition *after)
{
	bool locked = store->before_setval(entry);

	*after = *before = sl_position_read(entry->seq);
	if (!sl_position_beyond(&entry->seq->state, value, after))
		return false;
	sl_position_set(entry->seq, *after);
	store->after_setval(entry, locked);
	return true;
}

/* Advances a sequence that has passed check_advance, and says if it moved. */
static bool
advance(Oid relid, int64 value, SlPosition *before, SlPosition *after)
{
	SlSequence seq;
	bool moved;

	/* Attaching could fail, which it must not once the page has changed. */
	(void) sl_epochs_available();

	sl_lock_and_read(&seq, relid);
	check_limit(&seq.state, value);
	if (sl_store_of(relid) != NULL)
	{
		/* The method may be dropped meanwhile, so the entry has the say. */
		SlEntry *entry = sl_state_lock(relid);
		const SlStore *store = sl_store_for(entry->routine);

		if (store != NULL)
			return advance_stored(store, entry, value, before, after);
	}
	value = target_for(&seq.state, value);
	sl_release(relid);
	if (seq.state.cache > 1)
		renew_storage(&seq);

	moved = sl_position_advance(&seq, value, 0, before, after);
	sl_epoch_advance(relid);
	UnlockRelationOid(relid, RowExclusiveLock);
	return moved;
}

Datum
seqlocal_advance(PG_FUNCTION_ARGS)
{
	SlPosition before;
	SlPosition after;

	sl_refuse_nulls(fcinfo, 2);
	if (check_advance(PG_GETARG_OID(0), PG_GETARG_INT64(1)))
		LockRelationOid(PG_GETARG_OID(0), AccessExclusiveLock);
	(void) advance(PG_GETARG_OID(0), PG_GETARG_INT64(1), &before, &after);
	PG_RETURN_INT64(after.last_value);
}

List *
sl_add_goal(List *goals, Oid sequence, int64 value)
{
	Goal *goal = palloc(sizeof(Goal));

	*goal = (Goal){sequence, value};
	return lappend(goals, goal);
}

/* Warns that a function for many sequences leaves one of them alone. */
void
sl_pass_over(Oid sequence, const char *reason)
{
	if (get_rel_name(sequence) != NULL)
		ereport(WARNING,
				errmsg("passing over sequence %s", sl_relation_name(sequence)),
				errdetail_internal("%s", reason));
}

static void
return_move(const Goal *goal, SlPosition before, SlPosition after)
{
	sl_return_row(goal->fcinfo, (Datum[]){ObjectIdGetDatum(goal->relid),
										  Int64GetDatum(before.last_value),
										  Int64GetDatum(after.last_value)});
}

static void
reach(void *arg)
{
	const Goal *goal = arg;
	SlPosition before;
	SlPosition after;

	(void) check_advance(goal->relid, goal->value);
	if (advance(goal->relid, goal->value, &before, &after))
		return_move(goal, before, after);
}

static void
preview(void *arg)
{
	const Goal *goal = arg;
	SlSequenceInfo info;
	SlPosition after;

	if (!sl_info_read(&info, goal->relid, SL_POSITION) || !info.has_position)
		return;
	after = info.position;
	if (sl_position_beyond(&info.options,
						   target_for(&info.options, goal->value), &after))
		return_move(goal, info.position, after);
}

static void
pursue(FunctionCallInfo fcinfo, Goal *goal, void (*action)(void *goal))
{
	const ErrorData *error;

	CHECK_FOR_INTERRUPTS();
	goal->fcinfo = fcinfo;
	if ((error = sl_catch(action, goal, SL_ANY_ERROR)) != NULL)
		sl_pass_over(goal->relid,
					 psprintf("Moving it failed: %s.", error->message));
}

/*
 * Pursues the goals that keep no lock.  Returns those of sequences with a
 * CACHE, and sets *stored to those of sequences with a store.
 */
static List *
pursue_plain(FunctionCallInfo fcinfo, const List *goals,
			 void (*action)(void *goal), List **stored)
{
	List *cached = NIL;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	*stored = NIL;
	foreach(cell, goals)
	{
		Goal *goal = lfirst(cell);
		SequenceAmState options;

		if (sl_store_in_use(goal->relid) != NULL)
			*stored = lappend(*stored, goal);
		else if (OidIsValid(sl_read_options(goal->relid, &options)) &&
				 options.cache > 1)
			cached = lappend(cached, goal);
		else
			pursue(fcinfo, goal, action);
	}
	return cached;
}

/* Returns the rows that sl_advance_all would, and changes nothing. */
void
sl_preview_all(FunctionCallInfo fcinfo, const List *goals)
{
	List *stored;
	List *cached = pursue_plain(fcinfo, goals, preview, &stored);
	ListCell *cell;

	foreach(cell, list_concat(cached, stored))
		pursue(fcinfo, lfirst(cell), preview);
}

static void
lock_together(void *relids)
{
	(void) sl_lock_sequences(relids, AccessExclusiveLock);
}

/*
 * Advances many sequences, which the caller may set, and returns a row for
 * each that moved.  One that cannot be moved gets a warning.
 *
 * Those that need the exclusive lock come last, all locked at once.  Were they
 * first, we might wait for another sequence while applications wait for them.
 * If they are never all free at once, we move those that are free.  Positions
 * in a store stay locked too, so we wait for none of them.
 */
void
sl_advance_all(FunctionCallInfo fcinfo, const List *goals)
{
	List *cached;
	List *stored;
	List *relids = NIL;
	ListCell *cell;

	PreventCommandIfReadOnly("catch_up()");
	cached = pursue_plain(fcinfo, goals, reach, &stored);
	foreach(cell, cached)
		relids = lappend_oid(relids, ((Goal *) lfirst(cell))->relid);
	(void) sl_attempt(lock_together, relids, ERRCODE_LOCK_NOT_AVAILABLE);

	foreach(cell, cached)
	{
		Goal *goal = lfirst(cell);

		if (sl_try_lock(goal->relid, AccessExclusiveLock))
			pursue(fcinfo, goal, reach);
		else
			sl_pass_over(
				goal->relid,
				"It has a CACHE above 1, and was in use whenever it was to be locked.");
	}

	sl_set_may_wait(false);
	foreach(cell, stored)
	{
		Goal *goal = lfirst(cell);

		if (sl_try_lock(goal->relid, RowExclusiveLock))
			pursue(fcinfo, goal, reach);
		else
			sl_pass_over(goal->relid, "Another transaction has it locked.");
	}
	sl_set_may_wait(true);
}
