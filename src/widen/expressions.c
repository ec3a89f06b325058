/*-------------------------------------------------------------------------
 *
 * expressions.c
 *	  What widen needs to know about stored expressions
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "widen/plan.h"

/* Is this smallint or integer, or a domain over one? */
bool
sl_is_narrow_integer(Oid type)
{
	type = getBaseType(type);
	return type == INT2OID || type == INT4OID;
}

static bool
is_narrowing(const Node *node)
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

static bool
count_narrowings(Node *node, void *count)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, count_narrowings, count, 0);
	if (is_narrowing(node))
		++*(int *) count;
	return expression_tree_walker(node, count_narrowings, count);
}

/* How many casts from bigint to a smaller integer does a tree have? */
int
sl_count_narrowings(Node *tree)
{
	int count = 0;

	(void) count_narrowings(tree, &count);
	return count;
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
		if (exprType((Node *) entry->expr) == INT8OID && OidIsValid(type) &&
			sl_is_narrow_integer(type))
			count++;
	}
	return count;
}

static bool
has_container_constant(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_container_constant, NULL,
								 0);
	if (IsA(node, Const))
	{
		Oid type = ((Const *) node)->consttype;

		while (OidIsValid(get_element_type(type)))
			type = get_element_type(type);
		return type >= FirstNormalObjectId &&
			   get_typtype(type) != TYPTYPE_BASE &&
			   get_typtype(type) != TYPTYPE_ENUM;
	}
	return expression_tree_walker(node, has_container_constant, NULL);
}

/*
 * Could parsing the text of this tree call a user's function?  The parser
 * reads constants, and one of an array, row or range type may contain a
 * domain, whose constraints are checked there and then.
 */
bool
sl_parsing_runs_code(Node *tree)
{
	return has_container_constant(tree, NULL);
}
