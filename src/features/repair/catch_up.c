/*-------------------------------------------------------------------------
 *
 * catch_up.c
 *	  Advancing sequences past the columns that they feed
 *
 * Moving a sequence cannot be rolled back, so everything is read before
 * anything moves.  A sequence that we cannot be sure about stays, with a
 * warning, and does not keep the others from moving.  collisions.c decides
 * where each should go, and catch_up.sql adds the warnings that take a text
 * search.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/acl.h"

#include "core/columns/replacing.h"
#include "core/dispatch/state.h"
#include "features/repair/advance.h"
#include "features/repair/collisions.h"
#include "lib/arguments.h"
#include "lib/catalog.h"

PG_FUNCTION_INFO_V1(seqlocal_catch_up_sequences);

typedef struct CatchUp
{
	bool dry_run;
	MemoryContext context;
	List *goals;

	/* For the present sequence */
	List *mentioned; /* the columns that have had a warning */
	bool in_doubt;	 /* might a column that was not read hold its values? */
} CatchUp;

static void
pass_over_column(CatchUp *job, Oid sequence, const SlColumn *column,
				 const char *reason)
{
	if (list_member_ptr(job->mentioned, column))
		return;
	job->mentioned = lappend(job->mentioned, unconstify(SlColumn *, column));
	ereport(WARNING,
			errmsg("passing over column %s of sequence %s",
				   sl_column_name(&column->column),
				   sl_relation_name(sequence)),
			errdetail_internal("%s", reason));
}

static void
skipped(SlComparison *comparison, const SlColumn *column, SlObstacle obstacle,
		const ErrorData *error)
{
	CatchUp *job = comparison->arg;
	Oid sequence = comparison->info->options.relid;

	column = sl_root_of(column);
	if (error == NULL &&
		(sl_is_incomparable(obstacle) || obstacle == SL_FOREIGN_OWNER))
		pass_over_column(job, sequence, column,
						 sl_describe_obstacle(obstacle));
	else if (!job->in_doubt)
	{
		sl_pass_over(sequence, sl_describe_unread(column, obstacle, error));
		job->in_doubt = true;
	}
}

static List *
trusted_columns(CatchUp *job, Oid sequence, const List *fed)
{
	List *columns = list_copy(fed);
	ListCell *cell;

	if (columns == NIL)
		ereport(NOTICE,
				errmsg("passing over sequence %s, which feeds no known column",
					   sl_relation_name(sequence)));
	foreach(cell, columns)
	{
		const SlColumn *column = lfirst(cell);

		if (sl_holds_rows(column) && !sl_column_is_trusted(column, sequence))
		{
			pass_over_column(job, sequence, column, SL_UNTRUSTED_OWNER);
			columns = foreach_delete_current(columns, cell);
		}
	}
	return columns;
}

/*
 * Rows between the sequence's steps may be a pooled allocator's, which it has
 * to pass, or another writer's, which it will never meet.  Passing them must
 * not cost it most of the room that it has in the second case.
 */
static bool
costs_too_much(const SlComparison *comparison, int64 row)
{
	SlComparison exact = *comparison;
	const SlSequenceInfo *info = comparison->info;
	int64 end = comparison->last;
	SlAhead ahead;

	if (sl_stride(info->options.increment) == 1)
		return false;
	exact.exact = true;
	if ((ahead = sl_look_ahead(&exact)).ends.found)
		return sl_distance(row, end) <
			   sl_distance(info->position.last_value, ahead.ends.nearest);
	return sl_distance(row, end) <
		   sl_distance(info->position.last_value, end) / 2;
}

static void
explain_stay(Oid sequence, const SlAhead *ahead)
{
	ereport(
		ahead->room == 0 ? WARNING : NOTICE,
		errmsg("leaving sequence %s behind column %s",
			   sl_relation_name(sequence),
			   sl_column_name(&ahead->furthest_in->column)),
		errdetail(
			"Its next collision is at %lld, and it would have no more room beyond %lld.",
			(long long) ahead->ends.nearest,
			(long long) ahead->ends.furthest));
}

static void
explain_limit(SlComparison *comparison, const SlLimit *limit)
{
	const SequenceAmState *options = &comparison->info->options;
	const SlColumn *column = sl_look_past_limit(comparison);

	if (column != NULL)
		ereport(
			WARNING,
			errmsg("column %s has rows beyond a limit of sequence %s",
				   sl_column_name(&sl_root_of(column)->column),
				   sl_relation_name(options->relid)),
			errdetail(
				"The range of %s ends at %lld, and the sequence is not moved past that.",
				sl_limit_name(limit, options->increment),
				(long long) limit->last));
}

/*
 * Finds the value to advance a sequence to, if any.  One that is far enough
 * may still have to be advanced, without moving: a backend may hold values
 * that imported rows lie among.
 */
static bool
find_goal(SlComparison *comparison, int64 *value)
{
	const CatchUp *job = comparison->arg;
	const SlSequenceInfo *info = comparison->info;
	SlAhead ahead = sl_look_ahead(comparison);
	SlEnds behind = {0};
	int64 row;

	if (job->in_doubt)
		return false;
	if (ahead.ends.found)
	{
		if (sl_find_better_place(comparison, &ahead, &row) &&
			!costs_too_much(comparison, row))
		{
			*value = sl_value_to_pass(info, row, comparison->last);
			return true;
		}
		explain_stay(info->options.relid, &ahead);
	}
	if (info->position.is_called && !info->routine->transactional &&
		(info->options.cache > 1 || info->routine->inexact_last_value))
		behind = sl_look_behind(comparison);
	*value = behind.furthest;
	return behind.found;
}

static void
add_goal(CatchUp *job, Oid sequence, int64 value)
{
	MemoryContext caller = MemoryContextSwitchTo(job->context);

	job->goals = sl_add_goal(job->goals, sequence, value);
	MemoryContextSwitchTo(caller);
}

static void
plan_sequence(Oid relid, void *arg)
{
	CatchUp *job = arg;
	SlSequenceInfo info;
	SlComparison comparison = {
		.info = &info, .may_scan = true, .skipped = skipped, .arg = job};
	const List *columns;
	const SlColumn *replaced;
	const SlLimit *limit;
	int64 value;

	job->mentioned = NIL;
	job->in_doubt = false;
	if (pg_class_aclcheck(relid, GetUserId(), ACL_UPDATE) != ACLCHECK_OK)
	{
		sl_pass_over(relid, "The current role lacks UPDATE on it.");
		return;
	}
	if (!job->dry_run)
		sl_release(relid);
	if (!sl_info_read(&info, relid, SL_POSITION))
		return;

	columns = sl_columns_fed_by(relid);
	comparison.columns = trusted_columns(job, relid, columns);

	/* A method that may skip no value cannot serve a pooled allocator. */
	comparison.exact = info.routine->transactional;
	if (!info.has_position)
	{
		sl_pass_over(relid, SL_UNLOGGED_POSITION);
		return;
	}
	if ((replaced = sl_replaced_column(columns, relid)) != NULL)
	{
		sl_pass_over(relid,
					 sl_describe_unread(replaced, SL_IS_REPLACED, NULL));
		return;
	}
	limit = sl_bound_comparison(&comparison, sl_limits_of(&info, columns));
	if (limit != NULL)
		explain_limit(&comparison, limit);
	if (find_goal(&comparison, &value) && !job->in_doubt)
		add_goal(job, relid, value);
}

static void
plan_failed(Oid relid, const ErrorData *error, void *arg)
{
	sl_pass_over(relid, psprintf("Reading it failed: %s.", error->message));
}

/* Takes a schema, or null for all, and whether this is a dry run. */
Datum
seqlocal_catch_up_sequences(PG_FUNCTION_ARGS)
{
	CatchUp job = {.dry_run = PG_ARGISNULL(1) || PG_GETARG_BOOL(1),
				   .context = CurrentMemoryContext};

	sl_for_each_sequence(
		sl_sequences_to_tend(sl_schema_argument(fcinfo, 0), false),
		plan_sequence, plan_failed, &job);
	if (job.dry_run)
		sl_preview_all(fcinfo, job.goals);
	else
		sl_advance_all(fcinfo, job.goals);
	PG_RETURN_VOID();
}
