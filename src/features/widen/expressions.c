/*-------------------------------------------------------------------------
 *
 * expressions.c
 *	  What widen needs to know about stored expressions
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "features/widen/expressions.h"

/* Is this smallint or integer, or a domain over one? */
bool
sl_is_narrow_integer(Oid type)
{
	type = getBaseType(type);
	return type == INT2OID || type == INT4OID;
}

/* Does this node make a smaller integer of a bigint? */
bool
sl_is_narrowing(const Node *node)
{
	return IsA(node, FuncExpr) &&
		   (((const FuncExpr *) node)->funcid == F_INT4_INT8 ||
			((const FuncExpr *) node)->funcid == F_INT2_INT8);
}

/* An expression, less the casts among integer types that are applied last */
Node *
sl_without_narrowing(Node *expr)
{
	for (;;)
	{
		Node *operand;

		if (IsA(expr, CoerceToDomain))
			operand = (Node *) ((CoerceToDomain *) expr)->arg;
		else if (IsA(expr, FuncExpr) &&
				 (((FuncExpr *) expr)->funcformat == COERCE_IMPLICIT_CAST ||
				  ((FuncExpr *) expr)->funcformat == COERCE_EXPLICIT_CAST))
			operand = linitial(((FuncExpr *) expr)->args);
		else
			return expr;

		if (exprType(operand) != INT8OID &&
			!sl_is_narrow_integer(exprType(operand)))
			return expr;
		expr = operand;
	}
}

/*
 * How many bigints does the body of a SQL function return as smaller integers?
 * The server adds those casts only when the function is called.
 */
int
sl_count_narrowed_results(Oid function, Node *body)
{
	Oid type;
	TupleDesc row;
	int count = 0;
	ListCell *cell;

	while (body != NULL && IsA(body, List))
		body = llast((List *) body);
	if (body == NULL)
		return 0;

	(void) get_func_result_type(function, &type, &row);
	foreach(cell, castNode(Query, body)->commandType == CMD_SELECT ?
					  ((Query *) body)->targetList :
					  ((Query *) body)->returningList)
	{
		TargetEntry *entry = lfirst(cell);
		int position = foreach_current_index(cell);

		if (entry->resjunk || (row != NULL && position >= row->natts))
			break;
		if (row != NULL)
			type = TupleDescAttr(row, position)->atttypid;
		if (exprType((Node *) entry->expr) == INT8ARRAYOID)
			count += type == INT4ARRAYOID || type == INT2ARRAYOID;
		else if (exprType((Node *) entry->expr) == INT8OID &&
				 OidIsValid(type) && sl_is_narrow_integer(type))
			count++;
	}
	return count;
}

static bool
find_written(Node *node, void *relids)
{
	const RangeTblEntry *entry = (RangeTblEntry *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, find_written, relids,
								 QTW_EXAMINE_RTES_BEFORE);
	if (!IsA(node, RangeTblEntry))
		return expression_tree_walker(node, find_written, relids);
	if (entry->rtekind == RTE_RELATION && entry->rellockmode > AccessShareLock)
		*(List **) relids = lappend_oid(*(List **) relids, entry->relid);
	return false;
}

/* The relations in which a tree changes or locks rows */
List *
sl_written_relations(Node *tree)
{
	List *relids = NIL;

	(void) find_written(tree, &relids);
	return relids;
}
