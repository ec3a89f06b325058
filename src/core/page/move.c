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

#include "access/xlog.h"
#include "access/xloginsert.h"

#include "core/page/move.h"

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
 * Logs a position at or beyond the move's, and returns how many increments
 * beyond.  The caller must then make the move, and raise no error until it
 * has.
 *
 * A query on the sequence reads its tuple without the buffer's lock, so the
 * position to log is put into a copy.  Only wal_consistency_checking needs it
 * on the page, as it compares the page with what recovery makes of the record.
 */
int64
sl_log_move(SlSequence *seq, SlMove move)
{
	Page page = seq->page;
	ItemId item = PageGetItemId(page, FirstOffsetNumber);
	char *tuple = (char *) PageGetItem(page, item);
	Size header_size = (char *) seq->data - tuple;
	Size data_size = ItemIdGetLength(item) - header_size;
	xl_seq_rec record = sl_sequence_record(seq->locator);
	FormData_pg_sequence_data logged = {.log_cnt = move.logged_count,
										.is_called = !move.uncalled};
	uint64 left = sl_steps_left(&seq->state, move.last_value);
	uint64 earned = recent_use(seq) / TAKEN_PER_LOGGED;
	uint64 ahead = Min(Min(earned, left / SL_RANGE_SHARE), move.most_ahead);
	XLogRecPtr lsn;

	Assert(data_size <= sizeof(logged));
	ahead = Min(Max(ahead, move.least_ahead), left);
	logged.last_value =
		sequence_am_step(&seq->state, move.last_value, (int64) ahead);

	START_CRIT_SECTION();
	if (wal_consistency_checking[RM_SEQ_ID])
		memcpy(seq->data, &logged, data_size);

	XLogBeginInsert();
	XLogRegisterBuffer(0, seq->buffer, REGBUF_WILL_INIT);
	XLogRegisterData((char *) &record, sizeof(record));
	XLogRegisterData(tuple, header_size);
	XLogRegisterData((char *) &logged, data_size);
	lsn = XLogInsert(RM_SEQ_ID, XLOG_SEQ_LOG);
	PageSetLSN(page, lsn);
	END_CRIT_SECTION();

	return (int64) ahead;
}
