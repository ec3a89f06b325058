/*-------------------------------------------------------------------------
 *
 * plans.c
 *	  Making INSERT, UPDATE and MERGE report the ids that they store
 *
 * The executor tests a view's CHECK OPTION on each row once that is stored,
 * as the triggers have left it, and in whichever partition.  It does not test
 * a row that a conflict or a trigger has dropped.  So a query that writes a
 * sequence's column with anything but its default gets one more such test,
 * which always passes, and tells statements.c the id.  That needs no index,
 * and a query that uses the default runs as if we were not there.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"

#include "core/columns/defaults.h"
#include "core/columns/plain.h"
#include "core/routing/targets.h"
#include "features/repair/follow/follow.h"
#include "features/repair/follow/ties.h"

/* How a query fills a column; it may do both. */
#define STORES_EXPLICIT 1
#define MAY_DRAW 2

static int filling_by(const Query *query, Node *expr, Oid sequence);

static bool
calls_nextval(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, calls_nextval, context, 0);
	return IsA(node, NextValueExpr) ||
		   (IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_NEXTVAL) ||
		   expression_tree_walker(node, calls_nextval, context);
}

/* Follows a column to its source.  VALUES can say DEFAULT in some rows. */
static int
filling_from(const RangeTblEntry *source, int16 attnum, Oid sequence)
{
	int filling = 0;
	ListCell *cell;

	if (source->rtekind == RTE_SUBQUERY &&
		source->subquery->setOperations == NULL)
		return filling_by(
			source->subquery,
			(Node *) get_tle_by_resno(source->subquery->targetList, attnum)
				->expr,
			sequence);
	if (source->rtekind != RTE_VALUES)
		return STORES_EXPLICIT;
	foreach(cell, source->values_lists)
		filling |=
			filling_by(NULL, list_nth(lfirst(cell), attnum - 1), sequence);
	return filling;
}

/* Without a query, a column's value is taken to be explicit. */
static int
filling_by(const Query *query, Node *expr, Oid sequence)
{
	const Var *column;

	if (IsA(expr, NextValueExpr) ?
			((NextValueExpr *) expr)->seqid == sequence :
			sl_is_nextval_of(expr, sequence))
		return MAY_DRAW;

	column = (Var *) strip_implicit_coercions(expr);
	if (query != NULL && IsA(column, Var) && column->varlevelsup == 0 &&
		column->varattno > 0)
		return filling_from(rt_fetch(column->varno, query->rtable),
							column->varattno, sequence);

	/* A trigger may draw in place of a null. */
	if ((IsA(column, Const) && ((Const *) column)->constisnull) ||
		calls_nextval(expr, NULL))
		return STORES_EXPLICIT | MAY_DRAW;
	return STORES_EXPLICIT;
}

/* The rewriter has put the defaults into a list of targets. */
static inline int
filling_in(const Query *query, const List *targets, const SlTie *tie)
{
	ListCell *cell;

	foreach(cell, targets)
	{
		const TargetEntry *target = lfirst(cell);

		if (target->resno == tie->attnum && !target->resjunk)
			return filling_by(query, (Node *) target->expr, tie->sequence);
	}
	return 0;
}

static int
filling_of(const Query *query, const SlTie *tie)
{
	int filling = 0;
	ListCell *cell;

	if (query->commandType != CMD_MERGE)
		filling = filling_in(query, query->targetList, tie);
	if (query->onConflict != NULL)
		filling |= filling_in(query, query->onConflict->onConflictSet, tie);
	foreach(cell, query->mergeActionList)
		filling |=
			filling_in(query, lfirst_node(MergeAction, cell)->targetList, tie);
	return filling;
}

/* Another extension's executor need not run the test as the server's does. */
static void
require_followable(const SlTie *tie)
{
	if (!sl_table_is_plain(tie->relid))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"sequence \"%s\" cannot follow the ids that this statement stores in table \"%s\"",
				get_rel_name(tie->sequence), get_rel_name(tie->relid)),
			errdetail(SL_NOT_PLAIN_DETAIL),
			errhint(
				"Turn seqlocal.follow_explicit_ids off, and run seqlocal.catch_up afterwards."));
}

/*
 * Makes a query report each value that it stores in a column.  If it draws
 * too, the next row's draw must already pass over this row's id, so each row
 * counts as a statement of its own.
 */
static pg_noinline void
add_report(Query *query, Oid function, const SlTie *tie, bool at_once)
{
	WithCheckOption *option = makeNode(WithCheckOption);
	Oid type;
	int32 typmod;
	Oid collation;
	FuncExpr *call;

	get_atttypetypmodcoll(tie->relid, tie->attnum, &type, &typmod, &collation);
	call = makeFuncExpr(
		function, BOOLOID,
		list_make2(makeVar(query->resultRelation, TableOidAttributeNumber,
						   OIDOID, -1, InvalidOid, 0),
				   makeVar(query->resultRelation, tie->attnum, type, typmod,
						   collation, 0)),
		InvalidOid, InvalidOid, SL_ROUTED_FORMAT);
	if (at_once)
		sl_set_own_statement(call);
	option->kind = WCO_VIEW_CHECK;
	option->qual = (Node *) call;
	query->withCheckOptions = lappend(query->withCheckOptions, option);
}

/* "whole" is the statement, if it has several parts that write. */
static inline void
report_ids(Query *query, Query *whole)
{
	int16 reported = InvalidAttrNumber;
	ListCell *cell;

	if (query->resultRelation == 0 || query->commandType == CMD_DELETE)
		return;

	foreach(cell,
			sl_ties_of(rt_fetch(query->resultRelation, query->rtable)->relid))
	{
		const SlTie *tie = lfirst(cell);
		int filling = filling_of(query, tie);
		Oid function;

		if ((filling & STORES_EXPLICIT) && tie->attnum != reported &&
			OidIsValid(function = sl_target_oid(SL_STORED_ID)))
		{
			require_followable(tie);
			add_report(query, function, tie,
					   (filling & MAY_DRAW) ||
						   calls_nextval((Node *) whole, NULL));
			reported = tie->attnum;
		}
	}
}

/* To be called for each query that is about to be planned, and may edit it */
void
sl_follow_in_query(Query *query)
{
	ListCell *cell;

	report_ids(query, query->hasModifyingCTE ? query : NULL);
	if (!query->hasModifyingCTE)
		return;
	foreach(cell, query->cteList)
		report_ids((Query *) lfirst_node(CommonTableExpr, cell)->ctequery,
				   query);
}
