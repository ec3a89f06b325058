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

#include "utils/lsyscache.h"

#include "features/repair/collisions.h"
#include "lib/attempt.h"

/* The reading of one column */
typedef struct Reading
{
	SlSearch search; /* must come first */
	SlSurvey *survey;
	const SlColumn *column;
	SlEnds ends;
	int64 next; /* the sequence's, as of the rows that were read */
} Reading;

static int64
direction_of(const SlSubject *subject)
{
	return subject->options.increment > 0 ? 1 : -1;
}

typedef struct Attempt
{
	const SlColumn *column;
	SlSearch *search;
	SlEnds *ends;
	SlObstacle obstacle;
} Attempt;

static void
read_column(void *arg)
{
	Attempt *attempt = arg;

	attempt->obstacle =
		sl_read_column(attempt->column, attempt->search, attempt->ends);
}

/*
 * Like sl_read_column, but tells the survey's caller why not, and returns
 * false.
 */
bool
sl_survey_column(SlSurvey *survey, const SlColumn *column, SlSearch *search,
				 SlEnds *ends)
{
	Attempt attempt = {column, search, ends};
	const ErrorData *error = sl_catch(read_column, &attempt, SL_ANY_ERROR);

	if (error == NULL && attempt.obstacle == SL_NO_OBSTACLE)
		return true;

	/* Nothing is missed of a table that has been dropped meanwhile. */
	if (get_rel_name(column->column.relid) != NULL)
		survey->skipped(survey, column, attempt.obstacle, error);
	return false;
}

/* Does a column hold any of the series?  ledger.c sees to the scoped ones. */
static bool
read_or_skip(Reading *reading)
{
	return sl_holds_rows(reading->column) &&
		   reading->column->link != SL_SCOPED &&
		   sl_survey_column(reading->survey, reading->column, &reading->search,
							&reading->ends) &&
		   reading->ends.found;
}

/* The last value that both the sequence and one of the columns can hold */
static int64
last_storable(const SlSurvey *survey)
{
	int64 direction = direction_of(survey->subject);
	int64 limit = sl_limit_of(&survey->subject->options);
	int64 last = 0;
	ListCell *cell;

	foreach(cell, survey->columns)
	{
		const SlColumn *fed = lfirst(cell);
		int64 end = direction > 0 ? fed->column.max : fed->column.min;

		if (fed->link == SL_DIRECT && sl_is_beyond(direction, end, last))
			last = end;
	}
	return sl_is_beyond(direction, last, limit) ? limit : last;
}

static Reading
reading_of(SlSurvey *survey, const SlColumn *column, int64 first, int64 last)
{
	const SlSubject *subject = survey->subject;
	int64 step =
		survey->exact ? subject->options.increment : direction_of(subject);

	/*
	 * A sequence that cycles is meant to repeat, unless an index forbids it.
	 */
	return (Reading){
		.search = {{first, last, step},
				   .may_scan = survey->may_scan,
				   .unique_only = survey->exact && subject->options.cycle},
		.survey = survey,
		.column = column};
}

/* Begins the search at the position.  Returns false if no value is left. */
static bool
begin_at_position(Reading *reading)
{
	const SlSubject *subject = reading->survey->subject;
	bool exact = reading->survey->exact;

	if (!sl_subject_next(subject, exact, &reading->next))
		return false;
	reading->search.series.first = reading->next;
	if (!exact && subject->position.is_called &&
		sl_is_beyond(direction_of(subject), reading->next,
					 subject->position.last_value))
		reading->search.series.first =
			subject->position.last_value + direction_of(subject);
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
	SlSubject *subject = reading->survey->subject;

	if (sl_peek_position(subject->options.relid, false, &subject->position))
		(void) begin_at_position(reading);
}

/* How many values come before the one that collides with a row */
static uint64
values_before(const SlSubject *subject, int64 next, int64 row)
{
	if (!sl_is_beyond(direction_of(subject), row, next))
		return 0;
	return (sl_distance(next, row) - 1) /
			   sl_stride(subject->options.increment) +
		   1;
}

/* Finds the rows between a sequence's position and its limit. */
SlAhead
sl_look_ahead(SlSurvey *survey)
{
	int64 direction = direction_of(survey->subject);
	int64 last = last_storable(survey);
	SlAhead ahead = {0};
	ListCell *cell;

	foreach(cell, survey->columns)
	{
		Reading reading = reading_of(survey, lfirst(cell), 0, last);
		uint64 room;

		reading.search.after_snapshot = follow_position;
		if (!begin_at_position(&reading) || !read_or_skip(&reading))
			continue;

		room =
			values_before(survey->subject, reading.next, reading.ends.nearest);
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
look_between(SlSurvey *survey, int64 first, int64 last)
{
	SlSeries all = {first, last, direction_of(survey->subject)};
	SlEnds ends = {0};
	ListCell *cell;

	foreach(cell, survey->columns)
	{
		Reading reading = reading_of(survey, lfirst(cell), first, last);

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
sl_look_behind(SlSurvey *survey)
{
	const SlSubject *subject = survey->subject;

	Assert(!survey->exact);
	return look_between(survey,
						direction_of(subject) > 0 ? subject->options.min :
													subject->options.max,
						subject->position.last_value);
}

/* The room between one row and a later one, or the limit if that is NULL */
static uint64
room_after(const SlSurvey *survey, int64 row, const int64 *later)
{
	const SlSubject *subject = survey->subject;
	int64 last = last_storable(survey);
	uint64 used;
	uint64 all;
	int64 next;

	if (!sl_subject_next(subject, survey->exact, &next) ||
		sl_is_beyond(direction_of(subject), next, last))
		return 0;
	used = values_before(subject, next, row);
	all = sl_distance(next, last) / sl_stride(subject->options.increment);
	if (later != NULL)
		all = Max(values_before(subject, next, *later), 1) - 1;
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
sl_find_better_place(SlSurvey *survey, const SlAhead *ahead, int64 *row)
{
	const SlSubject *subject = survey->subject;
	int64 step =
		survey->exact ? subject->options.increment : direction_of(subject);
	uint64 best = room_after(survey, ahead->ends.furthest, NULL);
	uint64 span = sl_distance(ahead->ends.nearest, ahead->ends.furthest);
	int64 middle =
		ahead->ends.nearest + (int64) (span / sl_stride(step) / 2) * step;

	*row = ahead->ends.furthest;
	if (span > 0 && !sl_is_beyond(step, 0, subject->position.last_value) &&
		best < span / sl_stride(subject->options.increment) / 2)
	{
		SlEnds near = look_between(survey, ahead->ends.nearest, middle);
		SlEnds far = look_between(survey, middle + step, ahead->ends.furthest);
		uint64 between = near.found && far.found ?
							 room_after(survey, near.furthest, &far.nearest) :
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
 * without gaps has no blocks.
 */
int64
sl_value_to_pass(const SlSubject *subject, int64 row)
{
	if (sl_corrects_positions(subject->routine) ||
		subject->routine->transactional)
		return row;
	return sl_end_of_step(&subject->options, row);
}
