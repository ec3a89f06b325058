/*-------------------------------------------------------------------------
 *
 * copy.c
 *	  Noticing that a COPY has not stored every row that was numbered
 *
 * COPY has no node that we could watch row by row, as watch.c does.  So
 * whatever draws from a transactional method counts its rows, and at the end
 * the COPY fails if it has stored fewer.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "core/dispatch/registry.h"
#include "core/dispatch/statement.h"
#include "features/gapless/copy.h"
#include "features/gapless/gapless.h"
#include "features/gapless/watch.h"

/* A COPY that is running */
typedef struct Copy
{
	const SlStatement *statement;
	MemoryContext context;
	List *tallies;
} Copy;

/* An expression that counts how often another one is evaluated */
typedef struct CountingState
{
	ExprState state; /* must come first */
	ExprState *inner;
	SlCopyTally *tally;
} CountingState;

static Copy *innermost = NULL;

/* Runs any COPY, and fails if it has stored fewer rows than were numbered. */
void
sl_gapless_check_copy(const SlUtility *original,
					  void (*run)(const SlUtility *call))
{
	SlUtility call = *original;
	QueryCompletion completion = {0};
	Copy copy = {sl_statement, CurrentMemoryContext};
	Copy *outer = innermost;
	ListCell *cell;

	if (call.completion == NULL)
		call.completion = &completion;
	PG_TRY();
	{
		innermost = &copy;
		run(&call);
	}
	PG_FINALLY();
	{
		innermost = outer;
	}
	PG_END_TRY();

	foreach(cell, copy.tallies)
	{
		const SlCopyTally *tally = lfirst(cell);

		if (OidIsValid(tally->sequence) &&
			tally->rows > call.completion->nprocessed)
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
	Copy *copy = innermost;
	MemoryContext caller;
	SlCopyTally *tally;
	ListCell *cell;

	if (copy == NULL || copy->statement != sl_statement)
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

static bool
find_transactional(Node *node, Oid *sequence)
{
	const FuncExpr *call = (FuncExpr *) node;

	/* Of the server's own functions, none that draws is left after routing. */
	if (node != NULL && IsA(node, FuncExpr) &&
		call->funcid >= FirstNormalObjectId && call->args != NIL &&
		IsA(linitial(call->args), Const))
	{
		const Const *first = linitial(call->args);
		const SequenceAmRoutine *routine = NULL;

		*sequence = DatumGetObjectId(first->constvalue);
		if (first->consttype == REGCLASSOID && !first->constisnull)
			routine = sl_method_routine(sl_sequence_method(*sequence));
		if (routine != NULL && routine->transactional)
			return true;
	}
	return expression_tree_walker(node, find_transactional, sequence);
}

/* A sequence of a routed expression that may skip no value, or InvalidOid */
static Oid
transactional_sequence_in(Node *expr)
{
	Oid sequence;

	return find_transactional(expr, &sequence) ? sequence : InvalidOid;
}

static bool
needs_counting(Node *expr)
{
	return OidIsValid(transactional_sequence_in(expr));
}

/*
 * Has a default of the running COPY count its evaluations, if it needs that.
 */
static ExprState *
count_evaluations(ExprState *state, Node *expr)
{
	Oid sequence = transactional_sequence_in(expr);
	CountingState *counting;

	if (!OidIsValid(sequence))
		return state;
	counting = palloc(sizeof(CountingState));
	*counting = (CountingState){*state, state, sl_copy_tally(NULL)};
	counting->state.evalfunc = count_and_evaluate;
	counting->tally->sequence = sequence;
	return &counting->state;
}

/* A rollback would not undo the server's own draws. */
static void
refuse_if_transactional(const CopyStmt *stmt, List *defaults)
{
	Oid sequence = transactional_sequence_in((Node *) defaults);

	if (OidIsValid(sequence))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"this COPY cannot draw from sequence \"%s\" without risking a gap",
				get_rel_name(sequence)),
			stmt->whereClause ?
				errhint(
					"Leave out the WHERE clause, or use INSERT ... SELECT.") :
				errhint("List seqlocal first in shared_preload_libraries."));
}

const SlCopyHook sl_gapless_copy_hook = {
	.watches = needs_counting,
	.wrap = count_evaluations,
	.unrouted = refuse_if_transactional,
};
