/*-------------------------------------------------------------------------
 *
 * move.h
 *	  Storing and logging a sequence's position
 *
 * A crash must not bring back a value that was committed.  So each position
 * that we store is covered by a WAL record, which may be an earlier one that
 * logged ahead.  But recovery starts at the last checkpoint's redo pointer and
 * sees no record before it.  An earlier record will therefore do only if it
 * follows the redo pointer, or if that checkpoint has yet to write the page.
 *
 * To be sure of that, we first mark the buffer dirty and only then read the
 * redo pointer.  A checkpoint that begins after the reading finds the buffer
 * dirty, and must wait for our lock before it can write the page.
 *
 * Both steps cost an atomic operation, and both can be skipped as long as the
 * buffer has stayed dirty.  The server writes and cleans a buffer only under
 * its lock, so that cannot change while we hold it.  Whoever dirtied it saw
 * that the page's record followed the redo pointer of that moment, or else
 * wrote a record.  No checkpoint that began since can have written the page,
 * or it would be clean, and none can pass it by.  So the one in progress, if
 * any, will write our change, and until it completes, recovery starts before
 * the page's record.
 *
 * That relies on everybody who dirties the page to check as we do, or to leave
 * nothing logged ahead, as the server does and as we do where WAL is skipped.
 * In case some tool does neither, we take both steps again whenever we pin the
 * buffer, so in each statement.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_MOVE_H
#define SEQLOCAL_MOVE_H

#include "core/page/durability.h"
#include "core/page/stamp.h"

/*
 * A block, or logging ahead for a busy sequence, takes at most this share of
 * what is left of the range.
 */
#define SL_RANGE_SHARE 1000

/* For SlMove.steps, if the position does not move by whole increments */
#define SL_JUMP PG_INT64_MAX

typedef struct SlMove
{
	int64 last_value;
	int64 steps; /* past the old last_value; negative if before it */
	bool uncalled;
	bool block; /* does this backend's block end there? */

	/* If a record is needed, it logs ahead by this much, depending on use. */
	int64 least_ahead;
	int64 most_ahead;

	int64 logged_count; /* the log_cnt that recovery is to leave */
} SlMove;

extern int64 sl_log_move(SlSequence *seq, SlMove move);

/* How many increments fit between a value and the limit it is heading for */
static inline uint64
sl_steps_left(const SequenceAmState *state, int64 value)
{
	if (state->increment > 0)
		return ((uint64) state->max - (uint64) value) /
			   (uint64) state->increment;
	return ((uint64) value - (uint64) state->min) / -(uint64) state->increment;
}

static inline bool
sl_needs_wal(const SlSequence *seq)
{
	return seq->persistence == RELPERSISTENCE_PERMANENT &&
		   seq->skips_wal_in != MyLocalXid;
}

/* Notes that we depend on the page's latest record, whoever wrote it. */
static inline void
sl_rely_on_page(SlSequence *seq)
{
	XLogRecPtr lsn = PageGetLSN(seq->page);

	if (unlikely(lsn != seq->lsn) && sl_needs_wal(seq))
	{
		seq->lsn = lsn;
		sl_durability_require(lsn);
	}
}

/* Marks the buffer dirty, and says whether recovery would see its record. */
static inline bool
sl_dirty_and_check_redo(SlSequence *seq)
{
	MarkBufferDirty(seq->buffer);
	return PageGetLSN(seq->page) > GetRedoRecPtr();
}

/*
 * The common case of sl_move and sl_rely_on_page, for one step, kept short
 * because other backends wait for the lock meanwhile.  Returns false unless a
 * record that we rely on already covers the step.  The caller must then go on
 * to sl_move.
 */
static pg_attribute_always_inline bool
sl_move_one_quickly(SlSequence *seq, int64 last_value)
{
	if (unlikely(!seq->redo_checked || !sl_buffer_is_dirty(seq->buffer)))
		seq->redo_checked = sl_dirty_and_check_redo(seq);
	if (unlikely(!seq->redo_checked) ||
		unlikely(PageGetLSN(seq->page) != seq->lsn) ||
		unlikely(!sl_stamp_use_one(seq)))
		return false;
	Assert(seq->data->is_called);
	seq->data->last_value = last_value;
	return true;
}

/*
 * Stores a position on the locked page, with a stamp, and logs it unless the
 * page's latest record is known to cover it.
 *
 * Without a valid stamp we do not know that of any position, so even a move
 * that stays put or goes back is logged.  Nothing is ever logged ahead of the
 * limit, or of a position that is not yet called, so a move that cycles or
 * starts there always gets its record too.
 */
static pg_attribute_always_inline void
sl_move(SlSequence *seq, SlMove move)
{
	int64 ahead =
		sl_stamp_is_valid(seq) ? sl_stamp_ahead(seq) - move.steps : -1;
	bool must_log = ahead < 0;

	Assert(move.last_value >= seq->state.min &&
		   move.last_value <= seq->state.max);
	Assert(sl_holds_lock(seq->state.relid, RowExclusiveLock, true));

	if (unlikely(!seq->redo_checked || !sl_buffer_is_dirty(seq->buffer)))
	{
		must_log |= !sl_dirty_and_check_redo(seq);
		seq->redo_checked = true;
	}

	if (!sl_needs_wal(seq))
		ahead = 0;
	else if (unlikely(must_log))
		ahead = sl_log_move(seq, move);

	seq->data->last_value = move.last_value;
	seq->data->is_called = !move.uncalled;
	seq->data->log_cnt = sl_stamp_make(
		seq, move.block, Min(ahead, sl_stamp_max_ahead(move.block)));
}

#endif /* SEQLOCAL_MOVE_H */
