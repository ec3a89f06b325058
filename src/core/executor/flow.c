/*-------------------------------------------------------------------------
 *
 * flow.c
 *	  Which columns of a written row a call's value goes to
 *
 * A call belongs to a row only if it is evaluated anew for that row, just
 * before it is written.  So we follow the row back through the nodes that pass
 * rows on one by one, and no others: below a sort or a join, values are drawn
 * for rows that come much later, or more than once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "core/executor/flow.h"
#include "lib/compat.h"

typedef struct Search
{
	PlanState *node;
	const Node *call;
} Search;

/* The node whose present row this one projects, or NULL */
static PlanState *
input_of(PlanState *node)
{
	const AppendState *append = (AppendState *) node;

	if (IsA(node, AppendState))
		return append->as_whichplan >= 0 && append->as_nasyncplans == 0 ?
				   append->appendplans[append->as_whichplan] :
				   NULL;
	if (IsA(node, SubqueryScanState))
		return ((SubqueryScanState *) node)->subplan;
	return IsA(node, ResultState) || IsA(node, LimitState) ?
			   outerPlanState(node) :
			   NULL;
}

/*
 * The expression that a Var of a node stands for in the present row, or NULL
 */
static Node *
expression_behind(PlanState *node, const Var *var)
{
	const ValuesScanState *values = (ValuesScanState *) node;
	const PlanState *input = input_of(node);

	if (var->varattno <= 0)
		return NULL;
	if (IsA(node, ValuesScanState) && values->curr_idx >= 0 &&
		values->curr_idx < values->array_len)
		return list_nth(values->exprlists[values->curr_idx],
						var->varattno - 1);
	if (input == NULL || var->varattno > list_length(input->plan->targetlist))
		return NULL;
	return (Node *) list_nth_node(TargetEntry, input->plan->targetlist,
								  var->varattno - 1)
		->expr;
}

static bool
depends_on_call(Node *expr, Search *search)
{
	if (expr == NULL || expr == search->call)
		return expr != NULL;
	if (IsA(expr, Var) && search->node != NULL)
	{
		Search below = {input_of(search->node), search->call};

		return depends_on_call(expression_behind(search->node, (Var *) expr),
							   &below);
	}
	return expression_tree_walker(expr, depends_on_call, search);
}

static Bitmapset *
columns_in(const List *targetlist, Search search)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach(cell, targetlist)
	{
		const TargetEntry *entry = lfirst(cell);

		if (!entry->resjunk && depends_on_call((Node *) entry->expr, &search))
			columns = bms_add_member(columns, entry->resno);
	}
	return columns;
}

/* The action of a MERGE that writes a call's value, or NULL */
const MergeAction *
sl_action_of_call(ModifyTableState *node, const Node *call)
{
	ListCell *actions;
	ListCell *cell;

	foreach(actions, ((ModifyTable *) node->ps.plan)->mergeActionLists)
	{
		foreach(cell, lfirst(actions))
		{
			const MergeAction *action = lfirst(cell);

			if (columns_in(action->targetList, (Search){NULL, call}) != NULL)
				return action;
		}
	}
	return NULL;
}

/*
 * The columns that depend on a call.  An update numbers them by their places
 * in its SET list.
 */
Bitmapset *
sl_columns_of_call(ModifyTableState *node, const Node *call)
{
	PlanState *source = outerPlanState(node);
	const MergeAction *action = sl_action_of_call(node, call);

	if (action != NULL)
		return columns_in(action->targetList, (Search){NULL, call});
	if (node->operation == CMD_INSERT || node->operation == CMD_UPDATE)
		return columns_in(source->plan->targetlist, (Search){source, call});
	return NULL;
}

/*
 * The row that a node's source has made last, before any trigger has changed
 * it, or NULL if we cannot tell.  sl_keep_rows must have been called for it.
 */
TupleTableSlot *
sl_row_of_source(ModifyTableState *node)
{
	for (PlanState *source = outerPlanState(node); source != NULL;
		 source = input_of(source))
	{
		if (source->ps_ProjInfo != NULL)
			return source->ps_ResultTupleSlot;
		if (IsA(source, ValuesScanState))
			return ((ScanState *) source)->ss_ScanTupleSlot;
	}
	return NULL;
}

/*
 * Passes over the server's own casts.  A domain's checks are the caller's to
 * see to.
 */
static Node *
without_casts(Node *expr)
{
	for (;;)
	{
		const FuncExpr *cast = (FuncExpr *) expr;

		if (IsA(expr, FuncExpr) && cast->funcid < FirstNormalObjectId &&
			(cast->funcformat == COERCE_IMPLICIT_CAST ||
			 cast->funcformat == COERCE_EXPLICIT_CAST))
			expr = linitial(cast->args);
		else if (IsA(expr, RelabelType))
			expr = (Node *) ((RelabelType *) expr)->arg;
		else if (IsA(expr, CoerceViaIO) &&
				 exprType(expr) < FirstNormalObjectId)
			expr = (Node *) ((CoerceViaIO *) expr)->arg;
		else if (IsA(expr, CoerceToDomain))
			expr = (Node *) ((CoerceToDomain *) expr)->arg;
		else
			return expr;
	}
}

/* Is this the only Var of a node that shows its column? */
static bool
is_only_use(const Plan *plan, const Var *var)
{
	ListCell *cell;

	foreach(cell, pull_var_clause(
					  (Node *) list_make2(plan->targetlist, plan->qual), 0))
	{
		const Var *other = lfirst(cell);

		if (other != var &&
			(other->varattno == var->varattno || other->varattno == 0))
			return false;
	}
	return true;
}

/*
 * Does a call's value go to this column of an INSERT as it is, and nowhere
 * else?
 */
bool
sl_is_whole_column(ModifyTableState *node, const Node *call, int column)
{
	PlanState *source = outerPlanState(node);
	Node *expr = (Node *) list_nth_node(TargetEntry, source->plan->targetlist,
										column - 1)
					 ->expr;

	while (expr != NULL && (expr = without_casts(expr)) != call)
	{
		if (!IsA(expr, Var) || source == NULL ||
			(input_of(source) == NULL && !IsA(source, ValuesScanState)) ||
			!is_only_use(source->plan, (Var *) expr))
			return false;
		expr = expression_behind(source, (Var *) expr);
		source = input_of(source);
	}
	return expr != NULL;
}
