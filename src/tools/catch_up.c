/*-------------------------------------------------------------------------
 *
 * catch_up.c
 *	  Advancing sequences past the columns that they feed
 *
 * Moving a sequence cannot be rolled back, so everything is read before
 * anything moves.  catch_up.sql adds the warnings that take a text search.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"

#include "catalog/rows.h"
#include "checks.h"
#include "tools/advance.h"
#include "tools/reader.h"
#include "tools/subject.h"

PG_FUNCTION_INFO_V1(seqlocal_catch_up_sequences);

static void
pass_over(Oid sequence, const SlColumn *column, const char *reason)
{
	ereport(WARNING,
			errmsg("passing over column %s of sequence %s",
				   sl_column_name(&column->column),
				   sl_relation_name(sequence)),
			errdetail_internal("%s", reason));
}

/* Finds the furthest value in a sequence's columns. */
static SlEnds
read_columns(const SequenceAmState *options)
{
	bool ascending = options->increment > 0;
	SlSearch search = {{ascending ? PG_INT64_MIN : PG_INT64_MAX,
						ascending ? PG_INT64_MAX : PG_INT64_MIN,
						ascending ? 1 : -1},
					   .may_scan = true};
	List *columns = sl_columns_fed_by(options->relid);
	List *passed_over = NIL;
	SlEnds ends = {0};
	ListCell *cell;

	if (columns == NIL)
		ereport(NOTICE,
				errmsg("passing over sequence %s, which feeds no known column",
					   sl_relation_name(options->relid)));
	foreach(cell, columns)
	{
		const SlColumn *column = lfirst(cell);
		SlColumn *root = unconstify(SlColumn *, sl_root_of(column));
		SlObstacle obstacle;

		if (!sl_holds_rows(column))
			continue;
		if (!sl_column_is_trusted(column, options->relid))
		{
			pass_over(options->relid, column, SL_UNTRUSTED_OWNER);
			continue;
		}
		obstacle = sl_read_column(column, &search, &ends);
		if (obstacle == SL_NO_OBSTACLE || list_member_ptr(passed_over, root))
			continue;
		if (!sl_is_incomparable(obstacle) && obstacle != SL_FOREIGN_OWNER)
			sl_report_unreadable(root, obstacle);
		pass_over(options->relid, root, sl_describe_obstacle(obstacle));
		passed_over = lappend(passed_over, root);
	}
	return ends;
}

/*
 * Sequences that are already far enough are advanced too, without moving: a
 * backend may hold a block that imported rows lie in.
 */
Datum
seqlocal_catch_up_sequences(PG_FUNCTION_ARGS)
{
	List *goals = NIL;
	ListCell *cell;

	sl_refuse_nulls(fcinfo, 1);
	foreach(cell, sl_sequences_in(sl_schema_argument(fcinfo, 0)))
	{
		SequenceAmState options;
		SlEnds ends;

		CHECK_FOR_INTERRUPTS();
		if (OidIsValid(sl_read_options(lfirst_oid(cell), &options)) &&
			(ends = read_columns(&options)).found)
			goals = sl_add_goal(goals, options.relid, ends.furthest);
	}
	sl_advance_all(fcinfo, goals);
	PG_RETURN_VOID();
}
