/*-------------------------------------------------------------------------
 *
 * comparison.c
 *	  Reading a sequence's columns, past those that cannot be read
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "core/columns/comparison.h"
#include "lib/attempt.h"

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
 * Like sl_read_column, but tells the comparison's caller why not, and returns
 * false.
 */
bool
sl_compare_column(SlComparison *comparison, const SlColumn *column,
				  SlSearch *search, SlEnds *ends)
{
	Attempt attempt = {column, search, ends};
	const ErrorData *error = sl_catch(read_column, &attempt, SL_ANY_ERROR);

	if (error == NULL && attempt.obstacle == SL_NO_OBSTACLE)
		return true;

	/* Nothing is missed of a table that has been dropped meanwhile. */
	if (get_rel_name(column->column.relid) != NULL)
		comparison->skipped(comparison, column, attempt.obstacle, error);
	return false;
}
