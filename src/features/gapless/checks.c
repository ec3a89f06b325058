/*-------------------------------------------------------------------------
 *
 * checks.c
 *	  Comparing the numbers in a sequence's tables with its counters
 *
 * Rows and counters commit together, but we read them one after the other.  So
 * a counter is compared as it was before the rows were read, to find numbers
 * that are missing, and as it is afterwards, to find it behind.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "features/gapless/checks.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/scopes.h"
#include "lib/catalog.h"

/* So many scopes get a row of their own in one report. */
#define MAX_REPORTED 10

typedef struct Tally
{
	SlSearch search; /* must come first */
	const SlColumn *column;
	HTAB *numbers;
} Tally;

static void
tally_table(SlSearch *search, Relation rel, int16 attnum)
{
	Tally *tally = (Tally *) search;
	SlLayout *layout =
		sl_layout_of(rel, get_attname(RelationGetRelid(rel), attnum, false),
					 tally->column->scope_columns);

	PushActiveSnapshot(GetLatestSnapshot());
	sl_numbers_scan(tally->numbers, rel, layout, GetActiveSnapshot());
	PopActiveSnapshot();
}

/*
 * Reads the columns with one kind of link.  Returns NULL unless it has read
 * all.
 */
static HTAB *
read_numbers(SlComparison *comparison, SlLink link)
{
	Tally tally = {
		{.may_scan = comparison->may_scan, .read_table = tally_table},
		.numbers = sl_numbers_create()};
	bool complete = true;
	ListCell *cell;

	foreach(cell, comparison->columns)
	{
		SlEnds unused = {0};

		tally.column = lfirst(cell);
		if (tally.column->link == link && sl_holds_rows(tally.column))
			complete &= sl_compare_column(comparison, tally.column,
										  &tally.search, &unused);
	}
	return complete ? tally.numbers : NULL;
}

/*
 * A scope without a counter is not behind: number_rows starts above its rows.
 */
static List *
find_lags(const SequenceAmState *options, HTAB *numbers)
{
	const SlNumbers *found;
	HASH_SEQ_STATUS all;
	List *lags = NIL;

	if (numbers == NULL)
		return NIL;
	hash_seq_init(&all, numbers);
	while ((found = hash_seq_search(&all)) != NULL)
	{
		SlCounterRow counter = sl_counter_read(options->relid, found->scope);
		int64 row = options->increment > 0 ? found->highest : found->lowest;

		if (counter.has_value &&
			sl_is_beyond(options->increment, row, counter.value) &&
			sl_distance(row, counter.value) >= sl_stride(options->increment) &&
			sl_is_beyond(options->increment, sl_limit_of(options), row))
		{
			SlLaggingScope *lag = palloc(sizeof(SlLaggingScope));

			*lag = (SlLaggingScope){found->scope, {counter.value, true}, row};
			lags = lappend(lags, lag);
		}
	}
	return lags;
}

/* Returns a list of SlLaggingScope. */
List *
sl_lagging_scopes(SlComparison *comparison)
{
	return find_lags(&comparison->info->options,
					 read_numbers(comparison, SL_SCOPED));
}

static void
note_counter(const SlCounterRow *row, void *counters)
{
	sl_numbers_add(counters, row->scope, row->value);
}

/*
 * Reports the scopes that hold fewer numbers than lie from their first to
 * their last.
 */
static void
report_holes(const SequenceAmCheckup *checkup, HTAB *numbers, HTAB *counters,
			 bool is_scoped)
{
	int64 step = checkup->options->increment;
	const SlNumbers *found;
	HASH_SEQ_STATUS all;
	int reported = 0;

	if (numbers == NULL)
		return;
	hash_seq_init(&all, numbers);
	while ((found = hash_seq_search(&all)) != NULL)
	{
		const SlNumbers *counter =
			hash_search(counters, &found->scope, HASH_FIND, NULL);
		int64 first = step > 0 ? found->lowest : found->highest;
		int64 last = step > 0 ? found->highest : found->lowest;
		uint64 steps;

		if (counter != NULL && sl_is_beyond(step, counter->highest, last))
			last = counter->highest;
		steps = sl_distance(first, last) / sl_stride(step);
		if (steps >= found->count && reported++ < MAX_REPORTED)
			checkup->report(
				checkup, "has_gaps",
				psprintf("%s lacks %llu of the numbers from %lld to %lld.",
						 is_scoped ? psprintf("Scope %s", quote_literal_cstr(
															  found->scope)) :
									 "It",
						 (unsigned long long) (steps - found->count + 1),
						 (long long) first, (long long) last),
				NULL);
	}
	if (reported > MAX_REPORTED)
		checkup->report(
			checkup, "has_gaps",
			psprintf("So do %d more scopes.", reported - MAX_REPORTED), NULL);
}

/*
 * health's checks for a sequence with counters.  Gaps are looked for on
 * request.
 */
void
sl_check_numbers(const SequenceAmCheckup *checkup, SlComparison *comparison)
{
	const SlSequenceInfo *info = comparison->info;
	HTAB *counters = sl_numbers_create();
	HTAB *own = sl_numbers_create();
	HTAB *numbers;
	List *lags;
	ListCell *cell;

	sl_counters_each(info->options.relid, note_counter, counters);
	numbers = read_numbers(comparison, SL_SCOPED);
	lags = find_lags(&info->options, numbers);
	foreach(cell, lags)
	{
		const SlLaggingScope *lag = lfirst(cell);

		if (foreach_current_index(cell) == MAX_REPORTED)
		{
			checkup->report(checkup, "behind_column",
							psprintf("So are %d more scopes.",
									 list_length(lags) - MAX_REPORTED),
							psprintf("SELECT * FROM seqlocal.catch_up(%u);",
									 get_rel_namespace(info->options.relid)));
			break;
		}
		checkup->report(
			checkup, "behind_column",
			psprintf("Scope %s is at %lld, but a row already holds %lld.",
					 quote_literal_cstr(lag->scope),
					 (long long) lag->position.last_value,
					 (long long) lag->row),
			psprintf("SELECT seqlocal.advance(%s, %lld, %s);",
					 quote_literal_cstr(checkup->sequence),
					 (long long) lag->row, quote_literal_cstr(lag->scope)));
	}
	if (!comparison->may_scan)
		return;

	report_holes(checkup, numbers, counters, true);
	if (info->position.is_called)
		sl_numbers_add(own, "", info->position.last_value);
	report_holes(checkup, read_numbers(comparison, SL_DIRECT), own, false);
}
