/*-------------------------------------------------------------------------
 *
 * copy.c
 *	  Noticing that a COPY has not stored every row that was numbered
 *
 * COPY has no node that we could watch row by row, as inserts.c does.  So
 * whatever draws from a transactional method counts its rows, and at the end
 * the COPY fails if it has stored fewer.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "utils/lsyscache.h"

#include "core/dispatch/statement.h"
#include "features/gapless/copy.h"

/* An expression that counts how often another one is evaluated */
typedef struct CountingState
{
	ExprState state; /* must come first */
	ExprState *inner;
	SlCopyTally *tally;
} CountingState;

void
sl_report_gap(Oid sequence, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("this statement would leave a gap in sequence \"%s\"",
				   get_rel_name(sequence)),
			errdetail_internal("%s", detail));
}

/* Makes the innermost statement a COPY.  The struct must last as long. */
void
sl_copy_begin(SlCopy *copy)
{
	*copy = (SlCopy){CurrentMemoryContext};
	unconstify(SlStatement *, sl_statement)->copy = copy;
}

void
sl_copy_end(const SlCopy *copy, uint64 rows)
{
	ListCell *cell;

	foreach(cell, copy->tallies)
	{
		const SlCopyTally *tally = lfirst(cell);

		if (OidIsValid(tally->sequence) && tally->rows > rows)
			sl_report_gap(tally->sequence, SL_ROW_NOT_STORED);
	}
}

/*
 * Returns the tally of a trigger, which all partitions share, or a new one for
 * NULL.  Outside a COPY there is none.
 */
SlCopyTally *
sl_copy_tally(const char *trigger)
{
	SlCopy *copy = sl_statement ? sl_statement->copy : NULL;
	MemoryContext caller;
	SlCopyTally *tally;
	ListCell *cell;

	if (copy == NULL)
		return NULL;
	foreach(cell, copy->tallies)
	{
		tally = lfirst(cell);
		if (trigger != NULL && tally->name != NULL &&
			strcmp(tally->name, trigger) == 0)
			return tally;
	}
	caller = MemoryContextSwitchTo(copy->context);
	tally = palloc(sizeof(SlCopyTally));
	*tally = (SlCopyTally){trigger ? pstrdup(trigger) : NULL};
	copy->tallies = lappend(copy->tallies, tally);
	MemoryContextSwitchTo(caller);
	return tally;
}

static Datum
count_and_evaluate(ExprState *state, ExprContext *context, bool *isnull)
{
	CountingState *counting = (CountingState *) state;

	counting->tally->rows++;
	return ExecEvalExpr(counting->inner, context, isnull);
}

/*
 * Returns a stand-in for a default of the running COPY that draws from a
 * sequence.
 */
ExprState *
sl_count_evaluations(ExprState *state, Oid sequence)
{
	CountingState *counting = palloc(sizeof(CountingState));

	*counting = (CountingState){*state, state, sl_copy_tally(NULL)};
	counting->state.evalfunc = count_and_evaluate;
	counting->tally->sequence = sequence;
	return &counting->state;
}
