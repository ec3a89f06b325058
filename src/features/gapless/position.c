/*-------------------------------------------------------------------------
 *
 * position.c
 *	  The counter of nextval, which is also on the sequence's page
 *
 * A scope's counter is just its row; see counter_rows.c.  The sequence's own
 * has a row too, but its position must also be on the page, for last_value,
 * for dumps and for the server's own nextval.  And the page knows nothing of
 * transactions.
 *
 * So we store a position on the page just before the commit, with an "undo
 * marker" in log_cnt that says how far back the position was before.  The row
 * gets the same value.  If the two agree later, the transaction has committed.
 * If not, it has failed at the last moment, and the marker gives the true
 * position.  Markers are logged with the page, and nothing is logged ahead.
 *
 * Whoever else moves the position overwrites the marker.  We then take the
 * page as it is, which never repeats a number.  Commands that the library sees
 * leave a new marker, so a page without one has been moved by the server's
 * own code, and may hide a gap.  If that happens while we are drawing, our
 * numbers may have been issued twice, and we must not commit.
 *
 * A dump reads the page later than the rows, so there the page may be ahead. A
 * restore's setval leaves a marker that lets a copied row overrule the page.
 * So a command that moves the page updates the row too.
 *
 * Locking: callers hold RowExclusiveLock on the sequence.  To write the page
 * they also hold the row of its own counter, or a lock that keeps draws out.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "core/page/buffer.h"
#include "features/gapless/binding.h"
#include "features/gapless/position.h"

/* A marker is the lowest bigint plus these, which the server never writes. */
#define MAX_STEPS ((INT64CONST(1) << 32) - 1)
#define ROW_AGREED (INT64CONST(1) << 32) /* before those steps */
#define WAS_UNCALLED (INT64CONST(1) << 33)
#define RESTORED (INT64CONST(1) << 34)

static bool
has_marker(const FormData_pg_sequence_data *page)
{
	return page->log_cnt < PG_INT64_MIN + 2 * RESTORED;
}

static bool
has_flag(const FormData_pg_sequence_data *page, int64 flag)
{
	return has_marker(page) && (page->log_cnt & flag) != 0;
}

/* The tuple may end before the struct's padding does. */
static FormData_pg_sequence_data
read_page(SlSequence *seq)
{
	FormData_pg_sequence_data page;

	sl_buffer_lock(seq);
	page = (FormData_pg_sequence_data){
		seq->data->last_value, seq->data->log_cnt, seq->data->is_called};
	sl_buffer_unlock(seq);
	return page;
}

static bool
shows(SlCounterRow row, SlPosition position)
{
	return row.has_value && position.is_called &&
		   row.value == position.last_value;
}

/*
 * The true position, given the page and the row as of the same time or later
 */
static SlPosition
resolve(const SequenceAmState *options, const FormData_pg_sequence_data *page,
		SlCounterRow row)
{
	SlPosition position = {page->last_value, page->is_called};
	int64 marker = has_marker(page) ? page->log_cnt - PG_INT64_MIN : 0;
	SlPosition before = {
		sequence_am_step(options, page->last_value, -(marker & MAX_STEPS)),
		page->is_called && !(marker & WAS_UNCALLED)};
	SlPosition beyond;

	/* If somebody has changed the row, a gap is better than a repeat. */
	if (marker & ROW_AGREED ? shows(row, before) :
							  !row.is_unknown && !shows(row, position))
		position = before;

	/* A row that logical replication has copied comes without its page. */
	beyond = position;
	if (row.has_value && row.is_copy && row.value >= options->min &&
		row.value <= options->max &&
		((marker & RESTORED) ||
		 sl_position_beyond(options, row.value, &beyond)))
		return (SlPosition){row.value, true};
	return position;
}

/* Returns the position that the last commit has left, and waits for nobody. */
SlPosition
sl_committed_position(SlSequence *seq)
{
	FormData_pg_sequence_data page = read_page(seq);

	return resolve(&seq->state, &page,
				   sl_counter_read(seq->state.relid, NULL));
}

/*
 * Returns the true position, and rewrites the undo marker in log_cnt to match
 * the counter's row.
 */
static SlPosition
take_over(SlSequence *seq, SlCounterRow row)
{
	FormData_pg_sequence_data page;
	SlPosition position;

	sl_buffer_lock(seq);
	page = (FormData_pg_sequence_data){
		seq->data->last_value, seq->data->log_cnt, seq->data->is_called};
	position = resolve(&seq->state, &page, row);
	if (!has_marker(&page) ||
		shows(row, position) != has_flag(&page, ROW_AGREED))
		sl_position_write(seq, position,
						  PG_INT64_MIN +
							  (shows(row, position) ? ROW_AGREED : 0));
	sl_buffer_unlock(seq);

	if (has_flag(&page, RESTORED) && page.is_called &&
		position.last_value != page.last_value)
		ereport(
			WARNING,
			errmsg(
				"sequence \"%s\" goes on from its restored counter, %lld, and not from %lld",
				get_rel_name(seq->state.relid),
				(long long) position.last_value, (long long) page.last_value),
			errdetail(
				"The numbers in between were drawn while the dump was made, or by the server's own nextval."),
			errhint(
				"If no column is tied to the sequence, but some row holds one of them, use seqlocal.advance."));

	if (!has_marker(&page) && page.is_called && !shows(row, position))
		ereport(
			WARNING,
			errmsg(
				"sequence \"%s\" has been moved to %lld behind its access method's back",
				get_rel_name(seq->state.relid),
				(long long) position.last_value),
			errdetail(
				"The server's own nextval or setval has been used on it, so its numbers may have a gap."),
			errhint("seqlocal.health(scan => true) finds gaps."));
	return position;
}

/* Likewise, for a sequence whose own counter has just been locked */
SlPosition
sl_take_over_position(Oid relid, SlCounterRow row)
{
	SlSequence seq = {0};

	if (!sl_sequence_read(&seq, relid))
		elog(ERROR, "could not read sequence %u", relid);
	return take_over(&seq, row);
}

/*
 * Writes a position to a counter that is locked, or returns false if the table
 * is missing.  The row may have been inserted by the current command, which
 * cannot update it.
 */
bool
sl_write_position(Oid relid, const char *scope, SlPosition position)
{
	bool has_table;

	CommandCounterIncrement();

	/* The sequence may have been dropped since. */
	if (get_rel_name(relid) == NULL)
		return true;
	PushActiveSnapshot(GetTransactionSnapshot());
	has_table = sl_counter_write(
		relid, (SlCounterRow){scope, position.is_called, position.last_value});
	PopActiveSnapshot();
	return has_table;
}

void
sl_store_position(Oid relid, SequenceAmPosition position,
				  SequenceAmPosition otherwise)
{
	SlSequence seq = {0};
	uint64 distance =
		(uint64) position.last_value - (uint64) otherwise.last_value;
	uint64 steps;
	int64 agreed = ROW_AGREED;
	bool is_ours;

	if (!sl_sequence_read(&seq, relid))
		return;
	steps = seq.state.increment > 0 ?
				distance / (uint64) seq.state.increment :
				-distance / -(uint64) seq.state.increment;

	/*
	 * A marker cannot go back over a leap to some far row.  It goes back as
	 * far as it can, and from there the rows lead on again.
	 */
	if (steps > MAX_STEPS && sl_binding_of(relid)->has_followed)
	{
		steps = MAX_STEPS;
		agreed = 0;
		otherwise.is_called = true;
	}
	if (steps > MAX_STEPS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("too many values of sequence \"%s\" in one transaction",
					   get_rel_name(relid)));

	sl_buffer_lock(&seq);
	if ((is_ours = has_marker(seq.data)))
		sl_position_write(&seq, position,
						  PG_INT64_MIN + (seq.data->log_cnt & agreed) +
							  (int64) steps +
							  (otherwise.is_called ? 0 : WAS_UNCALLED));
	sl_buffer_unlock(&seq);

	if (!is_ours)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"sequence \"%s\" has been moved while this transaction was drawing from it",
				get_rel_name(relid)),
			errdetail(
				"The server's own nextval or setval has been used on it, and may have issued the same numbers."),
			errhint(
				"Load seqlocal in every session, and draw only by routed calls."));
}

/* Has a method with counters been the last to move a sequence? */
bool
sl_position_has_marker(Oid relid)
{
	SlSequence seq = {0};
	FormData_pg_sequence_data page;

	if (!sl_sequence_read(&seq, relid))
		return false;
	page = read_page(&seq);
	return has_marker(&page);
}

/* Has nothing moved a sequence since a restore has set it? */
bool
sl_position_is_restored(SlSequence *seq)
{
	FormData_pg_sequence_data page = read_page(seq);

	return has_flag(&page, RESTORED);
}

/*
 * Brings the sequence's own row up to date after a command that keeps draws
 * out.  A missing row stays so, since a restore or a subscription may be about
 * to load it.
 */
void
sl_refresh_counter(Oid relid)
{
	SlCounterRow row = sl_counter_read(relid, NULL);
	SlSequence seq = {0};
	SlPosition position;

	if (!row.has_value || !sl_sequence_read(&seq, relid))
		return;
	position = take_over(&seq, row);
	if (!shows(row, position))
		(void) sl_write_position(relid, NULL, position);
}

/*
 * Puts the true position on the page, before a command copies it from there.
 */
void
sl_settle_position(Oid relid)
{
	SlSequence seq = {0};
	SlPosition position;

	if (!sl_sequence_read(&seq, relid))
		return;
	position = take_over(&seq, sl_counter_read(relid, NULL));
	sl_buffer_lock(&seq);
	if (has_marker(seq.data))
		sl_position_write(&seq, position, PG_INT64_MIN);
	sl_buffer_unlock(&seq);
}

/*
 * Makes the position that a command has just stored the true one.  Returns
 * false if the command has left the page as it was.
 */
bool
sl_adopt_position(Oid relid, bool restored, SlPosition *position)
{
	SlSequence seq = {0};
	bool moved;

	if (!sl_sequence_read(&seq, relid))
		return false;
	sl_buffer_lock(&seq);
	*position = (SlPosition){seq.data->last_value, seq.data->is_called};
	if ((moved = !has_marker(seq.data)))
		sl_position_write(&seq, *position,
						  PG_INT64_MIN + (restored ? RESTORED : 0));
	sl_buffer_unlock(&seq);
	return moved;
}
