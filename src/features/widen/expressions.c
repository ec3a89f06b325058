/*-------------------------------------------------------------------------
 *
 * expressions.c
 *	  What widen needs to know about stored expressions
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/acl.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"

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

/* Has a role every privilege that the caller has? */
static bool
is_trusted(Oid role)
{
	if (role == ROLE_PG_DATABASE_OWNER)
		role = GetSysCacheOid1(DATABASEOID, Anum_pg_database_datdba,
							   ObjectIdGetDatum(MyDatabaseId));
	return has_privs_of_role(role, GetUserId());
}

/*
 * Reading a constant of an array, row or range type checks the constraints of
 * any domain in it.  And whoever owns a harmless type, or its schema, could
 * give its name to such a type before we come to parse it.
 */
static bool
input_may_run_code(Oid type)
{
	Oid schema;

	if (type < FirstNormalObjectId)
		return false;
	if (OidIsValid(get_element_type(type)))
		return input_may_run_code(get_element_type(type));
	if (get_typtype(type) != TYPTYPE_BASE && get_typtype(type) != TYPTYPE_ENUM)
		return true;
	schema = GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace,
							 ObjectIdGetDatum(type));
	return !is_trusted(sl_type_owner(type)) ||
		   !is_trusted(GetSysCacheOid1(NAMESPACEOID,
									   Anum_pg_namespace_nspowner,
									   ObjectIdGetDatum(schema)));
}

static bool
has_unsafe_constant(Node *node, void *context)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, has_unsafe_constant, NULL, 0);
	if (IsA(node, Const))
		return input_may_run_code(((Const *) node)->consttype);
	return expression_tree_walker(node, has_unsafe_constant, NULL);
}

/* Could parsing the text of this tree call another role's function? */
bool
sl_parsing_runs_code(Node *tree)
{
	return has_unsafe_constant(tree, NULL);
}

static bool
is_user_function(Oid function, void *context)
{
	return function >= FirstNormalObjectId;
}

static bool
calls_user_function(Node *node, void *context)
{
	return node != NULL &&
		   (check_functions_in_node(node, is_user_function, NULL) ||
			expression_tree_walker(node, calls_user_function, NULL));
}

/* Could folding the constants of this tree call another role's function? */
bool
sl_simplifying_runs_code(Node *tree)
{
	return calls_user_function(tree, NULL);
}
