/*-------------------------------------------------------------------------
 *
 * collisions.c
 *	  Which rows lie in a sequence's way, and whether to move it past them
 *
 * A row beyond the position need not mean that the sequence is behind by
 * mistake.  It may have been restarted at negative ids, or have wrapped, and
 * moving it past the old rows would then use it up.  So we compare the room
 * that it has, which is the number of values before its first collision, with
 * the room that it would have.  health and catch_up both decide here, so that
 * they agree.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "features/repair/collisions.h"

/* Rows lie close together if there is one among so many values. */
#define DENSE_WINDOW 100

/* The reading of one column */
typedef struct Reading
{
	SlSearch search; /* must come first */
	SlComparison *comparison;
	const SlColumn *column;
	SlEnds ends;
	int64 next; /* the sequence's, as of the rows that were read */
} Reading;

static int64
direction_of(const SlSequenceInfo *info)
{
	return info->options.increment > 0 ? 1 : -1;
}

/* Does a column hold any of the series?  Its store sees to a scoped one. */
static bool
read_or_skip(Reading *reading)
{
	return sl_holds_rows(reading->column) &&
		   reading->column->link != SL_SCOPED &&
		   sl_compare_column(reading->comparison, reading->column,
							 &reading->search, &reading->ends) &&
		   reading->ends.found;
}

static Reading
reading_of(SlComparison *comparison, const SlColumn *column, int64 first,
		   int64 last)
{
	const SlSequenceInfo *info = comparison->info;
	int64 step =
		comparison->exact ? info->options.increment : direction_of(info);

	/*
	 * A sequence that cycles is meant to repeat, unless an index forbids it.
	 */
	return (Reading){
		.search = {{first, last, step},
				   .may_scan = comparison->may_scan,
				   .unique_only = comparison->exact && info->options.cycle},
		.comparison = comparison,
		.column = column};
}

/* Begins the search at the position.  Returns false if no value is left. */
static bool
begin_at_position(Reading *reading)
{
	const SlSequenceInfo *info = reading->comparison->info;
	bool exact = reading->comparison->exact;

	if (!sl_info_next(info, exact, &reading->next))
		return false;
	reading->search.series.first = reading->next;
	if (!exact && info->position.is_called &&
		sl_is_beyond(direction_of(info), reading->next,
					 info->position.last_value))
		reading->search.series.first =
			info->position.last_value + direction_of(info);
	return true;
}

/*
 * Rows that the application is inserting meanwhile must not seem to lie in the
 * sequence's way.  Whatever a snapshot shows was drawn before it, so the
 * position is read anew after each snapshot.
 */
static void
follow_position(SlSearch *search)
{
	Reading *reading = (Reading *) search;
	SlSequenceInfo *info = reading->comparison->info;

	if (sl_peek_position(info->options.relid, false, &info->position))
		(void) begin_at_position(reading);
}

/* How many values come before the one that collides with a row */
static uint64
values_before(const SlSequenceInfo *info, int64 next, int64 row)
{
	if (!sl_is_beyond(direction_of(info), row, next))
		return 0;
	return (sl_distance(next, row) - 1) / sl_stride(info->options.increment) +
		   1;
}

/* Finds the rows between a sequence's position and its limit. */
SlAhead
sl_look_ahead(SlComparison *comparison)
{
	int64 direction = direction_of(comparison->info);
	int64 last = comparison->last;
	SlAhead ahead = {0};
	ListCell *cell;

	foreach(cell, comparison->columns)
	{
		Reading reading = reading_of(comparison, lfirst(cell), 0, last);
		uint64 room;

		reading.search.after_snapshot = follow_position;
		if (!begin_at_position(&reading) || !read_or_skip(&reading))
			continue;

		room = comparison->is_stuck ?
				   0 :
				   values_before(comparison->info, reading.next,
								 reading.ends.nearest);
		if (!ahead.ends.found || room < ahead.room)
		{
			ahead.room = room;
			ahead.ends.nearest = reading.ends.nearest;
			ahead.nearest_in = reading.column;
		}
		if (!ahead.ends.found || sl_is_beyond(direction, reading.ends.furthest,
											  ahead.ends.furthest))
		{
			ahead.ends.furthest = reading.ends.furthest;
			ahead.furthest_in = reading.column;
		}
		ahead.ends.found = true;
	}
	return ahead;
}

/* The first and the last row in a range, whichever column they are in */
static SlEnds
look_between(SlComparison *comparison, int64 first, int64 last)
{
	SlSeries all = {first, last, direction_of(comparison->info)};
	SlEnds ends = {0};
	ListCell *cell;

	foreach(cell, comparison->columns)
	{
		Reading reading = reading_of(comparison, lfirst(cell), first, last);

		if (read_or_skip(&reading))
		{
			(void) sl_note_value(&all, reading.ends.nearest, &ends);
			(void) sl_note_value(&all, reading.ends.furthest, &ends);
		}
	}
	return ends;
}

/*
 * Finds the rows up to the position, where a backend may hold unused values.
 */
SlEnds
sl_look_behind(SlComparison *comparison)
{
	const SlSequenceInfo *info = comparison->info;

	Assert(!comparison->exact);
	return look_between(comparison,
						direction_of(info) > 0 ? info->options.min :
												 info->options.max,
						info->position.last_value);
}

/* Finds a column that has rows beyond the limit, or returns NULL. */
const SlColumn *
sl_look_past_limit(SlComparison *comparison)
{
	int64 direction = direction_of(comparison->info);
	int64 own = sl_limit_of(&comparison->info->options);
	ListCell *cell;

	foreach(cell, comparison->columns)
	{
		const SlColumn *fed = lfirst(cell);
		int64 end = direction > 0 ? Min(own, fed->column.max) :
									Max(own, fed->column.min);
		Reading reading;

		if (!sl_is_beyond(direction, end, comparison->last))
			continue;
		reading =
			reading_of(comparison, fed, comparison->last + direction, end);
		reading.search.series.step = direction;
		if (read_or_skip(&reading))
			return fed;
	}
	return NULL;
}

/*
 * Do the rows lie close together all the way to a foreign key's limit, and go
 * on beyond it?  Staying before that would let hardly an insert succeed.  We
 * look at the beginning, in the middle, and on both sides of the limit.
 */
static bool
is_overrun(SlComparison *comparison, const SlLimit *limit)
{
	const SlSequenceInfo *info = comparison->info;
	int64 direction = direction_of(info);
	int64 position = info->position.last_value;
	uint64 length = sl_distance(position, limit->last);
	uint64 window = Min(Max(length / 1000, 2), DENSE_WINDOW);
	SlComparison any = *comparison;
	int64 beyond;

	any.exact = false;
	if (limit->column == NULL || limit->column->link != SL_FOREIGN_KEY ||
		pg_add_s64_overflow(limit->last, direction * (int64) window,
							&beyond) ||
		sl_look_past_limit(comparison) == NULL ||
		!look_between(&any, limit->last + direction, beyond).found)
		return false;
	window = Min(window, length);
	for (int part = 0; part <= 2; part++)
	{
		int64 from =
			(int64) (position + direction * ((length - window) / 2 * part));

		if (!look_between(&any, from, from + direction * (int64) window).found)
			return false;
	}
	return true;
}

/*
 * Sets how far a sequence may be moved, and returns the limit that lies there,
 * if any.  Its old ids are no such limit, since we can see those.
 */
const SlLimit *
sl_bound_comparison(SlComparison *comparison, const List *limits)
{
	const SlSequenceInfo *info = comparison->info;
	List *binding = sl_limits_on_moves(limits, info->options.relid);
	const SlLimit *limit;
	int64 step = info->options.increment;
	int64 next;
	bool has_next = sl_info_next(info, true, &next);
	ListCell *cell;

	foreach(cell, binding)
	{
		limit = lfirst(cell);
		if (limit->kind == SL_OLD_IDS)
			binding = foreach_delete_current(binding, cell);
		else if (has_next && sl_refuses(limit, step, next) &&
				 sl_is_beyond(step, sl_limit_of(&info->options), limit->until))
			comparison->is_stuck = true;
	}
	for (;;)
	{
		limit = sl_limit_ahead(binding, info);
		comparison->last = limit ? limit->last : sl_limit_of(&info->options);
		if (limit == NULL || !is_overrun(comparison, limit))
			break;
		binding = list_delete_ptr(binding, unconstify(SlLimit *, limit));
	}
	return limit;
}

/* The room between one row and a later one, or the limit if that is NULL */
static uint64
room_after(const SlComparison *comparison, int64 row, const int64 *later)
{
	const SlSequenceInfo *info = comparison->info;
	int64 last = comparison->last;
	uint64 used;
	uint64 all;
	int64 next;

	if (!sl_info_next(info, comparison->exact, &next) ||
		sl_is_beyond(direction_of(info), next, last))
		return 0;
	used = values_before(info, next, row);
	all = sl_distance(next, last) / sl_stride(info->options.increment);
	if (later != NULL)
		all = Max(values_before(info, next, *later), 1) - 1;
	return all > used ? all - used : 0;
}

/*
 * Given the rows ahead of a sequence, finds one beyond which it would have
 * more room than it has.  Returns false if the sequence is best left where it
 * is.
 *
 * That row is the furthest, unless a stray one lies near the limit, as the id
 * of a placeholder may.  So we try the furthest in the first half too, though
 * not for a sequence that was sent to the other side of zero to avoid the
 * rows.
 */
bool
sl_find_better_place(SlComparison *comparison, const SlAhead *ahead,
					 int64 *row)
{
	const SlSequenceInfo *info = comparison->info;
	int64 step =
		comparison->exact ? info->options.increment : direction_of(info);
	uint64 best = room_after(comparison, ahead->ends.furthest, NULL);
	uint64 span = sl_distance(ahead->ends.nearest, ahead->ends.furthest);
	int64 middle =
		ahead->ends.nearest + (int64) (span / sl_stride(step) / 2) * step;

	*row = ahead->ends.furthest;
	if (span > 0 && !sl_is_beyond(step, 0, info->position.last_value) &&
		best < span / sl_stride(info->options.increment) / 2)
	{
		SlEnds near = look_between(comparison, ahead->ends.nearest, middle);
		SlEnds far =
			look_between(comparison, middle + step, ahead->ends.furthest);
		uint64 between =
			near.found && far.found ?
				room_after(comparison, near.furthest, &far.nearest) :
				0;

		/* Only a sequence that has no other place goes in among the rows. */
		if (between / 1000 > Max(best, ahead->room))
		{
			*row = near.furthest;
			return true;
		}
	}
	return best > ahead->room;
}

/*
 * What to give seqlocal.advance so that a whole increment stays free beyond a
 * row.  A pooled allocator takes each value for the end of a block of ids. For
 * a method that corrects positions, advance sees to that itself, and one
 * without gaps has no blocks.  The result is not beyond "last".
 */
int64
sl_value_to_pass(const SlSequenceInfo *info, int64 row, int64 last)
{
	if (sl_corrects_positions(info->routine) || info->routine->transactional)
		return row;
	row = sl_end_of_step(&info->options, row);
	return sl_is_beyond(direction_of(info), row, last) ? last : row;
}
