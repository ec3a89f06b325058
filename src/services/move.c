/*-------------------------------------------------------------------------
 *
 * move.c
 *	  The WAL record for a sequence's position
 *
 * We write the server's own record, so recovery and standbys need to know
 * nothing about us.  move.h decides when one is needed.
 *
 * A crash skips the values that were logged ahead.  A backend therefore earns
 * the right to log further ahead by taking many values in a short time.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xloginsert.h"

#include "services/move.h"
#include "services/page.h"

/* Values taken lately for each one that may be logged ahead */
#define TAKEN_PER_LOGGED 4

/* The count of values taken lately halves this often. */
#define FADE_INTERVAL USECS_PER_SEC

static uint64
recent_use(SlSequence *seq)
{
	TimestampTz now = GetCurrentTimestamp();

	if (now < seq->faded || now - seq->faded >= FADE_INTERVAL)
	{
		bool long_ago =
			now < seq->faded || now - seq->faded >= 2 * FADE_INTERVAL;

		seq->recent = long_ago ? 0 : seq->recent / 2;
		seq->faded = now;
	}
	return seq->recent;
}

/*
 * Logs a position at or beyond last_value, and returns how many increments
 * beyond.  The page is left showing that position, so the caller must store
 * the true one before it unlocks the page, and raise no error until then.
 */
int64
sl_log_move(SlSequence *seq, int64 last_value, int64 least_ahead,
			int64 most_ahead)
{
	Page page = BufferGetPage(seq->buffer);
	ItemId item = PageGetItemId(page, FirstOffsetNumber);
	xl_seq_rec record = sl_sequence_record(seq->locator);
	uint64 left = sl_steps_left(&seq->state, last_value);
	uint64 earned = recent_use(seq) / TAKEN_PER_LOGGED;
	uint64 ahead = Min(Min(earned, left / SL_RANGE_SHARE), most_ahead);
	XLogRecPtr lsn;

	ahead = Min(Max(ahead, least_ahead), left);

	START_CRIT_SECTION();
	seq->data->last_value =
		sequence_am_step(&seq->state, last_value, (int64) ahead);
	seq->data->log_cnt = 0;

	XLogBeginInsert();
	XLogRegisterBuffer(0, seq->buffer, REGBUF_WILL_INIT);
	XLogRegisterData((char *) &record, sizeof(record));
	XLogRegisterData((char *) PageGetItem(page, item), ItemIdGetLength(item));
	lsn = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
	PageSetLSN(page, lsn);
	END_CRIT_SECTION();

	return (int64) ahead;
}
