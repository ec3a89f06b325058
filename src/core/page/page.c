/*-------------------------------------------------------------------------
 *
 * page.c
 *	  Taking values from the server's own sequence page
 *
 * The sequence relation is the only stored position.  We move it under the
 * buffer's exclusive lock, as the server does, so the server's nextval and
 * pg_dump need to know nothing about methods.
 *
 * Locking: callers hold RowExclusiveLock on the sequence, except that
 * sl_page_give_back takes it itself.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "common/int.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/page/move.h"
#include "core/page/page.h"

/*
 * On a quiet sequence, a single value logs as far ahead as the server does.  A
 * block logs further, so that even if its tail is lost it has cost no more WAL
 * than single values.
 */
#define QUIET_AHEAD_OF_VALUE 32
#define QUIET_AHEAD_OF_BLOCK 64
#define BUSY_AHEAD_OF_VALUE 4095

/* Unlocks the page, and raises the error that the server's nextval would. */
static pg_attribute_cold pg_noinline void
report_limit(SlSequence *seq)
{
	const SequenceAmState *state = &seq->state;
	const char *name;

	sl_buffer_unlock(seq);
	name = get_rel_name(state->relid);
	ereport(
		ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
		state->increment > 0 ?
			errmsg("nextval: reached maximum value of sequence \"%s\" (%lld)",
				   name, (long long) state->max) :
			errmsg("nextval: reached minimum value of sequence \"%s\" (%lld)",
				   name, (long long) state->min));
}

/* Raises an error unless count values fit, beginning with "first". */
static void
check_range(SlSequence *seq, int64 first, int64 count)
{
	uint64 steps = sl_steps_left(&seq->state, first);

	if ((uint64) count - 1 <= steps)
		return;
	sl_buffer_unlock(seq);
	ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("cannot reserve %lld values of sequence \"%s\"",
				   (long long) count, get_rel_name(seq->state.relid)),
			errdetail_plural("Only %llu value is left before its limit.",
							 "Only %llu values are left before its limit.",
							 steps + 1, (unsigned long long) steps + 1));
}

static void
check_count(int64 count)
{
	if (count < 1)
		elog(ERROR, "cannot take %lld sequence values", (long long) count);
}

/* Locks the page, and returns the value that the server would return next. */
static pg_attribute_always_inline int64
lock_and_peek(SlSequence *seq)
{
	const SequenceAmState *state = &seq->state;
	int64 next;

	sl_buffer_lock(seq);
	if (unlikely(!seq->data->is_called))
		return seq->data->last_value;
	if (likely(!pg_add_s64_overflow(seq->data->last_value, state->increment,
									&next)) &&
		likely(next <= state->max) && likely(next >= state->min))
		return next;
	if (!state->cycle)
		report_limit(seq);
	return state->increment > 0 ? state->min : state->max;
}

static pg_attribute_always_inline void
take_and_unlock(SlSequence *seq, int64 count, SlMove move)
{
	seq->recent += Min(count, PG_INT32_MAX);
	sl_move(seq, move);
	sl_rely_on_page(seq);
	sl_buffer_unlock(seq);
}

static pg_noinline int64
take_consecutive(SlSequence *seq, int64 first, int64 count)
{
	take_and_unlock(
		seq, count,
		(SlMove){.last_value = sequence_am_step(&seq->state, first, count - 1),
				 .steps = count,
				 .least_ahead = QUIET_AHEAD_OF_VALUE,
				 .most_ahead = BUSY_AHEAD_OF_VALUE});
	return first;
}

pg_attribute_hot int64
sl_page_take(SequenceAmState *state)
{
	SlSequence *seq = sl_sequence_of(state);
	int64 next = lock_and_peek(seq);

	if (unlikely(!sl_move_one_quickly(seq, next)))
		return take_consecutive(seq, next, 1);
	sl_buffer_unlock(seq);
	seq->recent++;
	return next;
}

int64
sl_page_take_range(SequenceAmState *state, int64 count)
{
	SlSequence *seq = sl_sequence_of(state);
	int64 first;

	check_count(count);
	first = lock_and_peek(seq);
	check_range(seq, first, count);
	return take_consecutive(seq, first, count);
}

/* The first of from, from + increment, ... that the position has not passed */
static inline int64
first_free_from(SlSequence *seq, int64 from)
{
	uint64 increment = (uint64) seq->state.increment;
	int64 lowest;

	if (pg_add_s64_overflow(seq->data->last_value, seq->data->is_called,
							&lowest))
		report_limit(seq);
	if (from < lowest)
	{
		uint64 passed = ((uint64) lowest - (uint64) from - 1) % increment;

		if (pg_add_s64_overflow(lowest, (int64) (increment - 1 - passed),
								&from))
			report_limit(seq);
	}
	if (from > seq->state.max)
		report_limit(seq);
	return from;
}

/* The general case of sl_page_take_from, for a page that is locked */
static pg_attribute_hot pg_noinline int64
take_from_and_unlock(SlSequence *seq, int64 from, int64 count, int64 log_ahead)
{
	const SequenceAmState *state = &seq->state;
	uint64 increment = (uint64) state->increment;
	SlMove move = {.least_ahead = log_ahead, .most_ahead = log_ahead};
	uint64 distance;
	int64 first;

	first = first_free_from(seq, from);
	if (count > 1)
		check_range(seq, first, count);

	move.last_value = sequence_am_step(state, first, count - 1);
	distance = (uint64) move.last_value - (uint64) seq->data->last_value;
	if (distance > 0 && distance % increment == 0)
		move.steps = (int64) Min(distance / increment, SL_JUMP);
	else
		move.steps = SL_JUMP;
	take_and_unlock(seq, count, move);
	return first;
}

pg_attribute_hot int64
sl_page_take_from(SequenceAmState *state, int64 from, int64 count,
				  int64 log_ahead)
{
	SlSequence *seq = sl_sequence_of(state);
	int64 next;

	check_count(count);
	if (state->increment < 0 || log_ahead < 0)
		elog(ERROR, "take_from cannot go backwards");

	/*
	 * Mostly the position has passed "from", by whole increments that are a
	 * power of two, and the answer is simply its next value.
	 */
	sl_buffer_lock(seq);
	if (count > 1 || from > seq->data->last_value ||
		(state->increment & (state->increment - 1)) != 0 ||
		(((uint64) seq->data->last_value - (uint64) from) &
		 (state->increment - 1)) != 0 ||
		pg_add_s64_overflow(seq->data->last_value, state->increment, &next) ||
		next > state->max || !sl_move_one_quickly(seq, next))
		return take_from_and_unlock(seq, from, count, log_ahead);
	sl_buffer_unlock(seq);
	seq->recent++;
	return next;
}

static SlMove
block_move(int64 end, int64 steps)
{
	bool is_single = steps == 1 || steps == -1;

	return (SlMove){.last_value = end,
					.steps = steps,
					.block = true,
					.least_ahead = is_single ? QUIET_AHEAD_OF_VALUE :
											   QUIET_AHEAD_OF_BLOCK,
					.most_ahead = is_single ? BUSY_AHEAD_OF_VALUE :
											  sl_stamp_max_ahead(true)};
}

pg_attribute_hot int64
sl_page_take_block(SequenceAmState *state, int64 *count)
{
	SlSequence *seq = sl_sequence_of(state);
	int64 first;

	check_count(*count);
	first = lock_and_peek(seq);
	if (*count > 1)
	{
		uint64 share = sl_steps_left(state, first) / SL_RANGE_SHARE;

		*count = (int64) Min((uint64) *count, Max(share, 1));
	}

	seq->block_end = sequence_am_step(state, first, *count - 1);
	seq->block_size = *count;
	seq->block_storage = sl_locator_number(seq->locator);
	seq->before_block.last_value = seq->data->last_value;
	seq->before_block.is_called = seq->data->is_called;
	seq->before_block.log_cnt =
		sl_stamp_is_valid(seq) && sl_stamp_is_block(seq) ? seq->data->log_cnt :
														   0;
	take_and_unlock(seq, *count, block_move(seq->block_end, *count));
	return first;
}

/* Is our latest block the last thing that happened to the locked page? */
static bool
ends_with_block(const SlSequence *seq)
{
	return seq->block_storage == sl_locator_number(seq->locator) &&
		   seq->data->last_value == seq->block_end && sl_stamp_is_mine(seq);
}

bool
sl_page_block_is_last(SequenceAmState *state)
{
	SlSequence *seq = sl_sequence_of(state);
	bool is_last;

	sl_buffer_lock(seq);
	is_last = ends_with_block(seq);
	sl_buffer_unlock(seq);
	return is_last;
}

/*
 * Is the storage that we know still the sequence's?  Says no rather than wait
 * for somebody who has locked pg_class, as a backend that is exiting could not
 * even be cancelled.
 */
static bool
storage_is_current(const SlSequence *seq)
{
	bool current = false;

	if (!ConditionalLockRelationOid(RelationRelationId, AccessShareLock))
		return false;
	if (ConditionalLockRelationOid(ClassOidIndexId, AccessShareLock))
	{
		HeapTuple tuple =
			SearchSysCache1(RELOID, ObjectIdGetDatum(seq->state.relid));

		if (HeapTupleIsValid(tuple))
		{
			current = ((Form_pg_class) GETSTRUCT(tuple))->relfilenode ==
					  sl_locator_number(seq->locator);
			ReleaseSysCache(tuple);
		}
		UnlockRelationOid(ClassOidIndexId, AccessShareLock);
	}
	UnlockRelationOid(RelationRelationId, AccessShareLock);
	return current;
}

/*
 * Puts the locked page back as our latest block found it.  If another
 * backend's block ended there, it does again, so that backend can give back
 * too.
 */
static void
undo_block(SlSequence *seq)
{
	const FormData_pg_sequence_data *before = &seq->before_block;
	SlMove move = block_move(before->last_value, -seq->block_size);

	/*
	 * Nothing may be logged ahead of the start of the range, or across its
	 * end.
	 */
	if (!before->is_called ||
		sl_steps_left(&seq->state, before->last_value) == 0)
		move = (SlMove){.last_value = before->last_value,
						.steps = SL_JUMP,
						.uncalled = !before->is_called};
	move.block = before->log_cnt != 0;
	sl_move(seq, move);
	if (move.block)
		seq->data->log_cnt =
			sl_stamp_with_owner_of(seq->data->log_cnt, before->log_cnt);
	seq->block_storage = InvalidOid;
}

/* Gives back the end of our latest block, if the page still ends with it. */
static bool
return_to_page(SlSequence *seq, int64 count)
{
	bool given;

	sl_buffer_lock(seq);
	given = ends_with_block(seq) && count <= seq->block_size;
	if (given && count == seq->block_size)
		undo_block(seq);
	else if (given)
	{
		seq->block_end = sequence_am_step(&seq->state, seq->block_end, -count);
		seq->block_size -= count;
		sl_move(seq, block_move(seq->block_end, -count));
	}
	sl_buffer_unlock(seq);
	return given;
}

/*
 * The sequence may have been altered or dropped, or be locked by somebody who
 * is about to.  A temporary one is about to go if the backend is exiting.
 *
 * Ruling that out costs several times as much as giving back.  A running
 * statement that holds the lock, and has had no invalidation since it read the
 * sequence, knows the answer already, and says so in vouched_in.
 */
bool
sl_page_give_back(SequenceAmState *state, int64 count)
{
	SlSequence *seq = sl_sequence_of(state);
	bool given = false;

	check_count(count);
	if (LocalTransactionIdIsValid(MyLocalXid) && seq->vouched_in == MyLocalXid)
	{
		/* This is no sign that a further row will need the pin. */
		seq->visited = false;
		return return_to_page(seq, count);
	}

	if ((proc_exit_inprogress && seq->persistence == RELPERSISTENCE_TEMP) ||
		!ConditionalLockRelationOid(state->relid, RowExclusiveLock))
		return false;

	if (storage_is_current(seq))
	{
		given = return_to_page(seq, count);
		sl_buffer_unpin(seq);
	}
	UnlockRelationOid(state->relid, RowExclusiveLock);
	return given;
}
