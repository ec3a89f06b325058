/*-------------------------------------------------------------------------
 *
 * verify.c
 *	  Looking for the numbers of a transaction in the rows
 *
 * This is what keeps the promise.  Whatever a statement or a trigger has done
 * with a number, the transaction commits only if exactly one row of its scope
 * holds it.  All else in this folder that watches rows is there to let
 * ordinary statements pass this check, and a mistake in it shows here.
 *
 * A number that was taken back may be in one row at most.  Otherwise, wrongly
 * taking it back again and again would store it many times, unchecked.
 * Nor may it be missing below a row, since it would not be issued again then.
 *
 * Each run of numbers is one range of an index.  A table without the index is
 * scanned once, for all runs together.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "port/pg_bitutils.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/columns/series.h"
#include "features/gapless/rows.h"
#include "features/gapless/tables.h"
#include "features/gapless/verify.h"
#include "lib/compat.h"

/* Which numbers of a run have been found */
typedef struct Tally
{
	uint64 found;
	uint64 span; /* up to the furthest that was found */

	/* A bit for each number.  Most runs are short, and need no "more". */
	uint64 first_bits;
	uint8 *more;
	uint32 bytes;
	bool is_bound;
} Tally;

/* The check of one sequence's runs, which are in the order of their scopes */
typedef struct Check
{
	SlBinding *binding;
	const SequenceAmRun *runs;
	Tally *tallies;
	int64 count;
	int64 present;
	bool must_pass;
	bool has_failed;
	Snapshot snapshot;
	List *unindexed; /* of SlBoundColumn */
	MemoryContext context;
} Check;

static int64
number_at(const SequenceAmRun *run, uint64 place)
{
	return (int64) ((uint64) run->first + place * (uint64) run->increment);
}

static bool
has_bit(const Tally *tally, uint64 place)
{
	if (place < 64)
		return (tally->first_bits >> place & 1) != 0;
	return place / 8 < tally->bytes &&
		   (tally->more[place / 8] >> place % 8 & 1) != 0;
}

/* The bits grow with the rows that are found, so a bare reserve costs none. */
static void
set_bit(const Check *check, Tally *tally, uint64 place)
{
	if (place < 64)
	{
		tally->first_bits |= UINT64CONST(1) << place;
		return;
	}
	if (place / 8 >= tally->bytes)
	{
		Size bytes = pg_nextpower2_64(place / 8 + 1);
		uint8 *more = MemoryContextAllocZero(check->context, bytes);

		if (tally->more != NULL)
		{
			memcpy(more, tally->more, tally->bytes);
			pfree(tally->more);
		}
		tally->more = more;
		tally->bytes = bytes;
	}
	tally->more[place / 8] |= 1 << place % 8;
}

static void
report_repeat(const Check *check, const SequenceAmRun *run,
			  const SlBoundColumn *bound, int64 number)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("number %lld of %s is in more than one row", (long long) number,
			   sl_describe_scope(run->relid, run->scope)),
		errdetail(
			"This transaction drew it. One of the rows is in table \"%s\".",
			get_rel_name(bound->relid)),
		!check->binding->has_followed ?
			errhint(
				"If rows are ahead of the sequence, grant UPDATE on it to the table's owner, so that it follows them.") :
			errhint(
				"Draw a number for each row. A table that only keeps copies must not have the sequence in its default."));
}

static void
report_missing(const SequenceAmRun *run, const Tally *tally)
{
	uint64 place = 0;

	while (has_bit(tally, place))
		place++;
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("number %lld of %s is in no row",
			   (long long) number_at(run, place),
			   sl_describe_scope(run->relid, run->scope)),
		errdetail(
			"This transaction drew it, and to commit would leave a gap."),
		errhint(
			"Store each number in the transaction that draws it, and keep its row and scope. seqlocal.add_numbering numbers only the rows that are stored, and seqlocal.advance skips numbers on purpose."));
}

/* Takes account of a row of a run's scope. */
static void
count_row(Check *check, int64 index, const SlBoundColumn *bound, int64 number)
{
	const SequenceAmRun *run = &check->runs[index];
	Tally *tally = &check->tallies[index];
	uint64 distance = sl_distance(run->first, number);
	uint64 place = distance / sl_stride(run->increment);

	if (sl_is_beyond(run->increment, run->first, number) ||
		distance % sl_stride(run->increment) != 0 || place >= run->drawn)
		return;
	if (has_bit(tally, place))
	{
		if (check->must_pass)
			report_repeat(check, run, bound, number);
		check->has_failed = true;
		return;
	}
	set_bit(check, tally, place);
	tally->found++;
	tally->span = Max(tally->span, place + 1);
}

static void
probe_table(SlBoundColumn *bound, Relation rel, const Datum *values, void *arg)
{
	Check *check = arg;
	const SequenceAmRun *run = &check->runs[check->present];
	SlRows rows;

	if (!sl_has_number_index(bound, rel))
	{
		MemoryContext caller = MemoryContextSwitchTo(check->context);

		check->unindexed = list_append_unique_ptr(check->unindexed, bound);
		MemoryContextSwitchTo(caller);
		return;
	}

	/* An index that has just been built must not have rows counted twice. */
	if (list_member_ptr(check->unindexed, bound))
		return;
	sl_rows_in_scope(&rows, bound, rel, check->snapshot, values, run->first,
					 number_at(run, run->drawn - 1));
	while (sl_next_row(&rows))
		count_row(check, check->present, bound, rows.number);
	sl_end_rows(&rows);
}

/* The first run of a scope, or of a later one */
static int64
find_runs(const Check *check, const char *scope)
{
	int64 low = 0;
	int64 high = check->count;

	while (low < high)
	{
		int64 middle = low + (high - low) / 2;

		if (sl_compare_scopes(check->runs[middle].scope, scope) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void
scan_table(Check *check, SlBoundColumn *bound)
{
	Relation rel = try_relation_open(bound->relid, AccessShareLock);
	SlRows rows;

	if (rel == NULL)
		return;
	if (sl_describe_bound(bound) != NULL)
	{
		sl_warn_of_scan(check->binding->sequence, bound);
		sl_all_rows(&rows, bound, rel, check->snapshot);
		while (sl_next_row(&rows))
		{
			for (int64 i = find_runs(check, rows.scope);
				 i < check->count &&
				 sl_compare_scopes(check->runs[i].scope, rows.scope) == 0;
				 i++)
				count_row(check, i, bound, rows.number);
		}
		sl_end_rows(&rows);
	}
	relation_close(rel, AccessShareLock);
}

static void
check_sequence(Check *check)
{
	MemoryContext scratch;
	ListCell *cell;

	if (check->binding->roots == NIL)
		return;
	check->tallies = palloc_extended(check->count * sizeof(Tally),
									 MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	check->snapshot = RegisterSnapshot(GetLatestSnapshot());
	scratch = AllocSetContextCreate(check->context, "seqlocal check",
									ALLOCSET_DEFAULT_SIZES);
	MemoryContextSwitchTo(scratch);
	for (check->present = 0; check->present < check->count; check->present++)
	{
		const char *scope = check->runs[check->present].scope;

		/* If all columns have scopes, a number of nextval has no place. */
		check->tallies[check->present].is_bound =
			sl_visit_tables(check->binding, scope, false, probe_table,
							check) ||
			(scope == NULL && check->binding->has_followed);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(check->context);
	MemoryContextDelete(scratch);
	foreach(cell, check->unindexed)
		scan_table(check, lfirst(cell));
	UnregisterSnapshot(check->snapshot);

	for (int64 i = 0; i < check->count; i++)
	{
		const Tally *tally = &check->tallies[i];

		if (!tally->is_bound ||
			tally->found == Max(tally->span, check->runs[i].kept))
			continue;
		if (check->must_pass)
			report_missing(&check->runs[i], tally);
		check->has_failed = true;
	}
}

static int
compare_runs(const void *first, const void *second)
{
	const SequenceAmRun *a = first;
	const SequenceAmRun *b = second;

	if (a->relid != b->relid)
		return a->relid < b->relid ? -1 : 1;
	return sl_compare_scopes(a->scope, b->scope);
}

/* The service of that name; see sequenceam.h. */
bool
sl_check_runs(SequenceAmRun *runs, int64 count, bool must_pass)
{
	bool passes = true;

	/* We or others may have tied another table to a sequence meanwhile. */
	CommandCounterIncrement();
	AcceptInvalidationMessages();
	qsort(runs, count, sizeof(SequenceAmRun), compare_runs);
	for (int64 done = 0; done < count;)
	{
		Check check = {sl_binding_of(runs[done].relid), &runs[done],
					   .must_pass = must_pass,
					   .context = CurrentMemoryContext};

		while (done + check.count < count &&
			   check.runs[check.count].relid == check.runs[0].relid)
			check.count++;
		check_sequence(&check);
		passes &= !check.has_failed;
		done += check.count;
	}
	return passes;
}
