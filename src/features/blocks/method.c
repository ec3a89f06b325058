/*-------------------------------------------------------------------------
 *
 * method.c
 *	  The seqlocal access method
 *
 * Each backend serves values from a block of its own, taken from the
 * sequence's page.  The unused tail of a block that has grown old, or is ended
 * by a reset, goes back to the page if it can, and is lost otherwise.
 *
 * With statement order, a statement uses the tail in hand only if the page
 * still ends with that block.  Otherwise somebody has drawn a later value or
 * set the position, and the tail is lost.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/timestamp.h"

#include "features/blocks/sizing.h"
#include "sequenceam.h"

#define NO_BLOCK 0

typedef struct LocalSequence
{
	SequenceAmState seq;

	int64 next;			  /* the tail's first value, if it has one */
	int64 tail;			  /* how many values of the block are unused */
	bool served;		  /* might the value before "next" be taken back? */
	TimestampTz taken_at; /* NO_BLOCK unless our last values came from one */

	/* Serving a value only lowers "tail"; tally() catches up. */
	int64 tallied_tail;
	SlUsage usage;
} LocalSequence;

PG_FUNCTION_INFO_V1(seqlocal_handler);

static const SequenceAmServices *services;

/* Adds the values that have been served since the last call to the usage. */
static void
tally(LocalSequence *local)
{
	uint64 served = local->tallied_tail - local->tail;

	local->tallied_tail = local->tail;
	local->usage.used += served;
	local->usage.recent += served;
}

/* Empties the block, counting its tail as lost or as returned. */
static void
drop_tail(LocalSequence *local, SequenceAmCounter fate)
{
	tally(local);
	services->count(&local->seq, fate, local->tail);
	if (fate == SEQUENCE_AM_LOST)
		local->usage.lost += local->tail;
	local->tail = local->tallied_tail = 0;
	local->served = false;
}

/*
 * Returns the tail to the page, if nobody has touched the page since we took
 * the block.  No interrupt is served between the page's change and
 * drop_tail's, so an error cannot leave us holding values that we have given
 * back.
 */
static void
try_to_give_back(LocalSequence *local)
{
	if (local->tail > 0 && services->give_back(&local->seq, local->tail))
		drop_tail(local, SEQUENCE_AM_RETURNED);
}

/*
 * Ends a block before it is used up.  Whatever cut it short may do the same to
 * the next one, so blocks start small again.
 */
static void
retire(LocalSequence *local)
{
	try_to_give_back(local);
	drop_tail(local, SEQUENCE_AM_LOST);
	local->usage.recent = 0;
}

/* Makes values that have just been taken from the page the current block. */
static void
install(LocalSequence *local, int64 first, int64 count, TimestampTz taken_at)
{
	local->next = first;
	local->tail = local->tallied_tail = count;
	local->taken_at = taken_at;
	services->count(&local->seq, SEQUENCE_AM_REFILLS, 1);
}

/* Uses up "count" values, which the tail must have, and returns the first. */
static inline int64
serve(LocalSequence *local, int64 count)
{
	int64 first = local->next;

	local->next = sequence_am_step(&local->seq, first, count);
	local->tail -= count;
	return first;
}

static pg_attribute_hot pg_noinline int64
refill_and_serve(LocalSequence *local)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 size = 1;
	int64 first;

	tally(local);
	if (local->seq.may_cache)
		size = sl_block_size(&local->usage, local->seq.cache, now);
	first = services->take_block(&local->seq, &size);
	install(local, first, size, now);
	return serve(local, 1);
}

/*
 * Before a statement's first draw, drops a tail that it must not use: one that
 * has grown old or, with statement order, one that somebody has drawn past.
 */
static pg_attribute_hot void
local_begin(SequenceAmState *state)
{
	LocalSequence *local = (LocalSequence *) state;

	tally(local);
	sl_note_statement(&local->usage);

	/*
	 * Looking at the page costs a buffer lock.  Without a tail there is
	 * nothing to drop, and the answer serves only to size the next block.  If
	 * statements keep drawing the same number of values, that size is known
	 * already, so we do not look.
	 */
	if (local->taken_at != NO_BLOCK && sl_keeps_statement_order() &&
		(local->tail > 0 || !sl_batches_repeat(&local->usage)) &&
		!services->block_is_last(state))
	{
		drop_tail(local, SEQUENCE_AM_LOST);
		sl_note_contention(&local->usage);
	}

	if (local->tail > 0 && sl_expired(local->taken_at, GetCurrentTimestamp()))
		retire(local);
}

static pg_attribute_hot int64
local_nextval(SequenceAmState *state)
{
	LocalSequence *local = (LocalSequence *) state;

	if (likely(local->tail > 0))
		return serve(local, 1);
	return refill_and_serve(local);
}

/* Serves consecutive values: from the tail if it is long enough, else anew. */
static int64
local_reserve(SequenceAmState *state, int64 count)
{
	LocalSequence *local = (LocalSequence *) state;
	int64 first;

	if (local->tail >= count)
		return serve(local, count);

	/*
	 * Taking the range may fail, as at the sequence's limit.  So a tail that
	 * cannot be given back is dropped only afterwards.
	 */
	try_to_give_back(local);
	first = services->take_range(state, count);
	drop_tail(local, SEQUENCE_AM_LOST);
	install(local, first, count, NO_BLOCK);
	return serve(local, count);
}

/*
 * Puts the last value back on the tail.  With statement order, a tail is lost
 * as soon as somebody else draws, so a lone value goes to the page if it can.
 */
static bool
local_take_back(SequenceAmState *state, const char *scope, int64 value)
{
	LocalSequence *local = (LocalSequence *) state;

	if (local->taken_at == NO_BLOCK || !local->served ||
		local->next != sequence_am_step(state, value, 1))
		return false;

	tally(local);
	if (local->tail == 0 && (sl_keeps_statement_order() || !state->may_cache))
	{
		if (!services->give_back(state, 1))
			return false;
	}
	else
	{
		local->next = value;
		local->tallied_tail = ++local->tail;
	}
	local->served = false;
	sl_note_take_back(&local->usage);
	return true;
}

static int64
local_nextval_for_now(SequenceAmState *state)
{
	int64 value = local_nextval(state);

	((LocalSequence *) state)->served = true;
	return value;
}

/* The position has been set, so the tail can be neither used nor returned. */
static void
local_setval(SequenceAmState *state, int64 value, bool is_called)
{
	drop_tail((LocalSequence *) state, SEQUENCE_AM_LOST);
}

static void
local_reset(SequenceAmState *state, SequenceAmReset reason)
{
	LocalSequence *local = (LocalSequence *) state;

	if (reason != SEQUENCE_AM_DROPPED)
		retire(local);
	local->taken_at = NO_BLOCK;
}

Datum
seqlocal_handler(PG_FUNCTION_ARGS)
{
	static const SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(LocalSequence),
		.begin = local_begin,
		.nextval = local_nextval,
		.setval = local_setval,
		.reset = local_reset,
		.reserve = local_reserve,
		.on_page = true,
		.inexact_last_value = true,
		.sparse_low_bits = true,
		.check = sl_check_block_limit,
		.take_back = local_take_back,
		.nextval_for_now = local_nextval_for_now,
	};

	services = (const SequenceAmServices *) PG_GETARG_POINTER(0);
	PG_RETURN_POINTER(&routine);
}
