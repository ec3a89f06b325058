/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  Routing the arguments of CALL and EXECUTE
 *
 * The server evaluates these without making a plan.  CALL's are analyzed
 * already, and can simply be replaced.  EXECUTE's are analyzed as it runs, and
 * no raw node can carry an analyzed expression.  So we keep the routed
 * expression here, and put in its place a call that evaluates it.
 *
 * analyze_and_route mirrors the analysis of an argument in EvaluateParams, in
 * commands/prepare.c, and find_execute mirrors the places where the grammar
 * allows EXECUTE.  Compare both on a new major version.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "commands/prepare.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_collate.h"
#include "parser/parse_expr.h"
#include "utils/lsyscache.h"

#include "core/dispatch/registry.h"
#include "core/routing/arguments.h"
#include "core/routing/plan.h"
#include "core/routing/targets.h"
#include "lib/compat.h"

PG_FUNCTION_INFO_V1(seqlocal_routed_argument);

/* The innermost EXECUTE's routed arguments; NULL once evaluated */
static List *pending = NIL;

/* Runs a CALL, with the sequence calls in its arguments routed. */
void
sl_route_call(SlUtility *call)
{
	CallStmt *stmt = (CallStmt *) call->pstmt->utilityStmt;

	if (contain_mutable_functions((Node *) stmt->funcexpr->args) &&
		sl_extension_installed())
	{
		ListCell *cell;

		stmt = sl_utility_edit(call);
		foreach(cell, stmt->funcexpr->args)
		{
			Expr *routed = sl_routed_copy(lfirst(cell));

			if (routed != NULL)
				lfirst(cell) = routed;
		}
	}
	sl_utility_run(call);
}

/* EXECUTE can stand inside EXPLAIN, CREATE TABLE AS, or both. */
static ExecuteStmt *
find_execute(Node *node)
{
	while (node != NULL && !IsA(node, ExecuteStmt))
	{
		if (IsA(node, ExplainStmt))
			node = ((ExplainStmt *) node)->query;
		else if (IsA(node, CreateTableAsStmt))
			node = ((CreateTableAsStmt *) node)->query;
		else if (IsA(node, Query))
			node = ((Query *) node)->utilityStmt;
		else
			node = NULL;
	}
	return (ExecuteStmt *) node;
}

/* Is this raw expression a constant, with or without casts? */
static bool
is_literal(Node *raw)
{
	while (IsA(raw, TypeCast))
		raw = ((TypeCast *) raw)->arg;
	return IsA(raw, A_Const);
}

static bool
all_literals(List *raw_arguments)
{
	ListCell *cell;

	foreach(cell, raw_arguments)
	{
		if (!is_literal(lfirst(cell)))
			return false;
	}
	return true;
}

/*
 * Returns an argument of EXECUTE in analyzed and routed form, or NULL to leave
 * it to the server.
 *
 * The server will convert the stand-in to the parameter's type, and so check a
 * domain's constraints once.  It would check them on the stand-in's NULL too,
 * so an argument that is of a domain itself is left to the server.
 */
static Expr *
analyze_and_route(ParseState *pstate, Node *raw)
{
	Node *expr = transformExpr(pstate, copyObjectImpl(raw),
							   EXPR_KIND_EXECUTE_PARAMETER);
	char kind = get_typtype(exprType(expr));

	if (kind == TYPTYPE_DOMAIN || kind == TYPTYPE_PSEUDO)
		return NULL;
	assign_expr_collations(pstate, expr);
	return sl_routed_copy((Expr *) expr);
}

/*
 * Builds the raw call routed_argument(index, NULL::type).  The NULL
 * serves only to give the call its result type.
 */
static Node *
make_stand_in(int index, Oid type, int location)
{
	A_Const *number = makeNode(A_Const);
	A_Const *null = makeNode(A_Const);
	TypeCast *placeholder = makeNode(TypeCast);

	number->val.ival.type = T_Integer;
	number->val.ival.ival = index;
	null->isnull = true;
	placeholder->arg = (Node *) null;
	placeholder->typeName = makeTypeNameFromOid(type, -1);
	number->location = null->location = placeholder->location = -1;

	return (Node *) makeFuncCall(
		list_make2(makeString(get_namespace_name(sl_target_schema())),
				   makeString("routed_argument")),
		list_make2(number, placeholder), COERCE_EXPLICIT_CALL, location);
}

/*
 * Puts a stand-in in place of each argument that has a call to route.  Returns
 * the routed expressions, in the order of the stand-ins' indexes.
 */
static List *
replace_arguments(SlUtility *call)
{
	ExecuteStmt *stmt = find_execute(sl_utility_edit(call));
	ParseState *pstate = sl_utility_parse_state(call);
	List *routed = NIL;
	ListCell *cell;

	foreach(cell, stmt->params)
	{
		Expr *expr = analyze_and_route(pstate, lfirst(cell));

		if (expr == NULL)
			continue;
		lfirst(cell) =
			make_stand_in(list_length(routed), exprType((Node *) expr),
						  exprLocation(lfirst(cell)));
		routed = lappend(routed, expr);
	}
	free_parsestate(pstate);
	return routed;
}

/* The stand-in is called by its name, which takes USAGE on its schema. */
bool
sl_may_use_schema(Oid role)
{
	Oid schema = sl_target_schema();

	return OidIsValid(schema) &&
		   object_aclcheck(NamespaceRelationId, schema, role, ACL_USAGE) ==
			   ACLCHECK_OK;
}

/* Handles any statement that may contain an EXECUTE. */
void
sl_route_execute(const SlUtility *original)
{
	SlUtility copy = *original;
	SlUtility *call = &copy;
	ExecuteStmt *stmt = find_execute(call->pstmt->utilityStmt);
	PreparedStatement *prepared = NULL;
	List *outer = pending;

	if (stmt != NULL && !all_literals(stmt->params) &&
		sl_extension_installed() && OidIsValid(sl_target_oid(SL_ARGUMENT)) &&
		sl_may_use_schema(GetUserId()))
		prepared = FetchPreparedStatement(stmt->name, false);
	if (prepared == NULL ||
		prepared->plansource->num_params != list_length(stmt->params))
	{
		sl_utility_run(call);
		return;
	}

	PG_TRY();
	{
		pending = replace_arguments(call);
		sl_utility_run(call);
	}
	PG_FINALLY();
	{
		pending = outer;
	}
	PG_END_TRY();
}

/*
 * The stand-in: evaluates one of the pending expressions.  Anybody can call it
 * by name, so it serves each expression only once, and only as its own type.
 */
Datum
seqlocal_routed_argument(PG_FUNCTION_ARGS)
{
	int index = PG_ARGISNULL(0) ? -1 : PG_GETARG_INT32(0);
	Expr *expr = NULL;

	if (index >= 0 && index < list_length(pending))
		expr = list_nth(pending, index);
	if (expr == NULL ||
		exprType((Node *) expr) != get_fn_expr_rettype(fcinfo->flinfo))
		sl_refuse_direct_call(fcinfo);

	lfirst(list_nth_cell(pending, index)) = NULL;
	return ExecEvalExpr(ExecInitExpr(expr, NULL),
						CreateStandaloneExprContext(), &fcinfo->isnull);
}
