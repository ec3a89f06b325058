/*-------------------------------------------------------------------------
 *
 * position.c
 *	  Reading and setting a sequence's position without drawing
 *
 * Callers hold RowExclusiveLock on the sequence, or a stronger lock.  None of
 * this tells other backends that their blocks are void: see dispatch/epoch.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/page/move.h"
#include "core/page/position.h"

static SlPosition
lock_and_read(SlSequence *seq)
{
	sl_buffer_lock(seq);
	return (SlPosition){seq->data->last_value, seq->data->is_called};
}

SlPosition
sl_position_read(SlSequence *seq)
{
	SlPosition position = lock_and_read(seq);

	sl_buffer_unlock(seq);
	return position;
}

/*
 * Makes the locked page's position final, so that only setval can lower it.
 * Two other things could, and storing the position again prevents both.
 *
 * If a block ends there, its backend could give the tail back.  The new stamp
 * names no backend.
 *
 * If the page has no valid stamp, a crash could.  The server draws without WAL
 * for as long as log_cnt lasts, even if SET LOGGED or CREATE DATABASE copied
 * that count from other storage, or a page image has since replaced the record
 * that it stood for.  We cannot tell, so sl_move logs the position.
 */
static void
seal_and_unlock(SlSequence *seq)
{
	if (!sl_stamp_is_valid(seq) || sl_stamp_is_block(seq))
		sl_move(seq, (SlMove){.last_value = seq->data->last_value,
							  .uncalled = !seq->data->is_called});
	sl_rely_on_page(seq);
	sl_buffer_unlock(seq);
}

void
sl_position_set(SlSequence *seq, SlPosition position)
{
	sl_buffer_lock(seq);
	sl_move(seq, (SlMove){.last_value = position.last_value,
						  .steps = SL_JUMP,
						  .uncalled = !position.is_called});
	seal_and_unlock(seq);
}

/* Stores and logs exactly this on the locked page, log_cnt included. */
void
sl_position_write(SlSequence *seq, SlPosition position, int64 log_cnt)
{
	MarkBufferDirty(seq->buffer);
	if (sl_needs_wal(seq))
		(void) sl_log_move(seq, (SlMove){.last_value = position.last_value,
										 .uncalled = !position.is_called,
										 .logged_count = log_cnt});
	seq->data->last_value = position.last_value;
	seq->data->is_called = position.is_called;
	seq->data->log_cnt = log_cnt;
	sl_rely_on_page(seq);
}

/* Returns the position, having made it final.  seq->lsn then covers it. */
SlPosition
sl_position_seal(SlSequence *seq)
{
	SlPosition position = lock_and_read(seq);

	seal_and_unlock(seq);
	return position;
}

/*
 * Changes a copy of a position by as few increments as put the next value
 * beyond the given one, which must not be past the limit.  Returns whether
 * that took any change.
 */
bool
sl_position_beyond(const SequenceAmState *options, int64 value,
				   SlPosition *position)
{
	int64 increment = options->increment;
	uint64 distance = (uint64) value - (uint64) position->last_value;
	uint64 steps = increment > 0 ? distance / (uint64) increment :
								   -distance / -(uint64) increment;

	if ((increment > 0 ? value < position->last_value :
						 value > position->last_value) ||
		(steps == 0 && position->is_called))
		return false;
	*position = (SlPosition){
		sequence_am_step(options, position->last_value, (int64) steps), true};
	return true;
}

/*
 * Does that to the position itself, and makes it final.  A caller that will
 * soon move it again can have some steps logged ahead, as a draw does.
 */
bool
sl_position_advance(SlSequence *seq, int64 value, int64 log_ahead,
					SlPosition *before, SlPosition *after)
{
	bool moved;

	*after = *before = lock_and_read(seq);
	moved = sl_position_beyond(&seq->state, value, after);
	if (moved)
	{
		uint64 steps = sl_steps_left(&seq->state, before->last_value) -
					   sl_steps_left(&seq->state, after->last_value);

		sl_move(seq, (SlMove){.last_value = after->last_value,
							  .steps = before->is_called &&
											   steps <= (uint64) log_ahead ?
										   (int64) steps :
										   SL_JUMP,
							  .least_ahead = log_ahead});
	}
	seal_and_unlock(seq);
	return moved;
}
