/*-------------------------------------------------------------------------
 *
 * plan.c
 *	  Rewriting the sequence calls in plans and planned expressions
 *
 * The server's sequence functions bypass every function hook, so calls of them
 * are replaced in whatever the server is about to execute.  Stored views,
 * rules and defaults are never changed.
 *
 * We work on the planner's output.  By then it has inlined SQL functions and
 * filled in default arguments, and it has made the plan that it would have
 * made without us.  A call that is known to concern a builtin sequence is left
 * alone.  The plan depends on that sequence, so it is made again if the
 * sequence gets a method.  Until then the server draws, which is always safe.
 *
 * This runs for every statement planned, so it is kept lean.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "port/pg_bitutils.h"
#include "utils/inval.h"

#include "core/dispatch/lookup.h"
#include "core/routing/plan.h"
#include "core/routing/targets.h"

/* A storm of invalidations must not keep us from finishing. */
#define MAX_PASSES 3

typedef struct Rewrite
{
	bool writes_rows;
	const Plan *top; /* NULL for an expression without a plan */

	bool found_call;   /* has it met any call of a sequence function? */
	bool changed;	   /* has it routed any? */
	bool has_identity; /* the current expression has a NextValueExpr */

	/* What the plan now depends on */
	uint32 targets; /* a bit for each SlTarget */
	List *relids;
} Rewrite;

/*
 * Returns the function to call in place of the server's, or InvalidOid to keep
 * that.  relid is InvalidOid for a call that is routed whatever its sequence.
 */
static pg_attribute_always_inline Oid
replacement(SlTarget target, Oid relid, Rewrite *rewrite)
{
	Oid function;

	/*
	 * Another session may have switched the sequence's method, which we learn
	 * only by accepting invalidations.  A statement that writes has just done
	 * so, in locking its table.  Any other may have locked nothing since its
	 * transaction began, so we do it here, once for each plan.
	 */
	if (unlikely(!rewrite->writes_rows) && !rewrite->found_call)
		AcceptInvalidationMessages();
	rewrite->found_call = true;

	if ((OidIsValid(relid) ? !sl_is_labelled(relid) :
							 !sl_extension_installed()) ||
		IsBinaryUpgrade)
		return InvalidOid;

	function = sl_target_oid(target);
	rewrite->targets |= 1 << target;
	rewrite->changed |= OidIsValid(function);
	return function;
}

/* The nodes of a call that replaces an identity column's default */
typedef struct IdentityCall
{
	FuncExpr call;
	Const sequence;
	Const internal;
} IdentityCall;

static const IdentityCall identity_call = {
	{.xpr.type = T_FuncExpr, .funcformat = SL_ROUTED_FORMAT, .location = -1},
	{.xpr.type = T_Const,
	 .consttype = REGCLASSOID,
	 .consttypmod = -1,
	 .constlen = sizeof(Oid),
	 .constbyval = true,
	 .location = -1},
	{.xpr.type = T_Const,
	 .consttype = INTERNALOID,
	 .consttypmod = -1,
	 .constlen = sizeof(Datum),
	 .constisnull = true,
	 .constbyval = true,
	 .location = -1},
};

/*
 * Returns a call of ours to replace an identity column's default, or the
 * default itself.  The call's second argument is of type internal, which no
 * SQL expression can supply.
 */
static pg_attribute_hot Expr *
route_identity(NextValueExpr *identity, Rewrite *rewrite)
{
	Oid function = replacement(identity->typeId == INT2OID ? SL_IDENTITY2 :
							   identity->typeId == INT4OID ? SL_IDENTITY4 :
															 SL_IDENTITY8,
							   identity->seqid, rewrite);
	IdentityCall *nodes;

	/*
	 * The plan must be made again if the sequence's method changes.  The
	 * planner records that dependency only for a regclass constant, and an
	 * identity default has none.
	 */
	rewrite->relids = lappend_oid(rewrite->relids, identity->seqid);
	if (!OidIsValid(function))
		return (Expr *) identity;

	/* The server's constructors would cost as much as the draw saves. */
	nodes = palloc(sizeof(IdentityCall));
	*nodes = identity_call;
	nodes->sequence.constvalue = ObjectIdGetDatum(identity->seqid);
	nodes->call.funcid = function;
	nodes->call.funcresulttype = identity->typeId;
	nodes->call.args = list_make2(&nodes->sequence, &nodes->internal);
	return (Expr *) &nodes->call;
}

/*
 * Might PL/pgSQL take the plan's only expression, and evaluate it again and
 * again without the executor?  No hook tells us when it does.
 *
 * This mirrors the shape of plan that exec_save_simple_expr expects, in
 * PL/pgSQL's pl_exec.c.  On a new major version, compare that and the tests
 * that exec_simple_check_plan makes.  A needless yes costs only speed.
 */
static bool
is_simple_expression(const Plan *plan)
{
	return plan != NULL && IsA(plan, Result) && plan->lefttree == NULL &&
		   list_length(plan->targetlist) == 1;
}

/*
 * Points a call of nextval or setval at our function, if it needs that.
 *
 * A setval must reach other backends' blocks even if this backend has yet to
 * hear that the sequence has a method.  So it is routed for a builtin sequence
 * too, except where it is part of the application's ordinary writes.
 */
static pg_attribute_hot void
route_call(FuncExpr *call, SlTarget target, Rewrite *rewrite)
{
	const Const *sequence = linitial(call->args);
	Oid relid = InvalidOid;
	Oid function;

	if (IsA(sequence, Const) && (target == SL_NEXTVAL || rewrite->writes_rows))
		relid = DatumGetObjectId(sequence->constvalue);
	function = replacement(target, relid, rewrite);
	if (OidIsValid(function))
	{
		call->funcid = function;
		call->funcformat = SL_ROUTED_FORMAT;
		if (is_simple_expression(rewrite->top))
			sl_set_own_statement(call);
	}
}

static inline bool
is_leaf(const Node *node)
{
	return node == NULL || IsA(node, Var) || IsA(node, Const);
}

/*
 * Edits in place, as the planner has copied every call and target entry.  A
 * NextValueExpr that is not a whole target entry is left for a second pass.
 */
static pg_attribute_hot bool
route_calls(Node *node, Rewrite *rewrite)
{
	if (node != NULL && IsA(node, TargetEntry))
	{
		TargetEntry *entry = (TargetEntry *) node;

		node = (Node *) entry->expr;
		if (node != NULL && IsA(node, NextValueExpr))
		{
			entry->expr = route_identity((NextValueExpr *) node, rewrite);
			return false;
		}
	}
	if (is_leaf(node))
		return false;

	if (IsA(node, NextValueExpr))
		rewrite->has_identity = true;
	else if (IsA(node, FuncExpr))
	{
		FuncExpr *call = (FuncExpr *) node;
		SlTarget target = sl_target_for(call->funcid);

		if (target != SL_NO_TARGET)
		{
			route_call(call, target, rewrite);
			if (target == SL_NEXTVAL && IsA(linitial(call->args), Const))
				return false;
		}
	}
	return expression_tree_walker(node, route_calls, rewrite);
}

/*
 * The second pass.  A NextValueExpr must give way to another kind of node,
 * which takes a mutator.  That copies the tree, so it runs only if needed.
 */
static Node *
route_identities(Node *node, Rewrite *rewrite)
{
	if (node != NULL && IsA(node, NextValueExpr))
		return (Node *) route_identity((NextValueExpr *) node, rewrite);
	return expression_tree_mutator(node, route_identities, rewrite);
}

/* Routes an expression or a list of them.  Returns it, or an edited copy. */
static pg_attribute_hot void *
route_tree(void *tree, Rewrite *rewrite)
{
	rewrite->has_identity = false;
	if (IsA(tree, List))
	{
		ListCell *cell;

		/* Most are lists, and the server's walker is slow to get to this. */
		foreach(cell, (List *) tree)
		{
			const TargetEntry *entry = lfirst(cell);

			if (entry == NULL || !IsA(entry, TargetEntry) ||
				!is_leaf((Node *) entry->expr))
				(void) route_calls(lfirst(cell), rewrite);
		}
	}
	else
		(void) route_calls(tree, rewrite);
	return rewrite->has_identity ? route_identities(tree, rewrite) : tree;
}

#define ROUTE(field)                                                          \
	do                                                                        \
	{                                                                         \
		if (unlikely((field) != NULL))                                        \
			(field) = route_tree(field, rewrite);                             \
	} while (0)

static void route_branch(Plan *plan, Rewrite *rewrite);

static void
route_nodes(List *plans, Rewrite *rewrite)
{
	ListCell *cell;

	foreach(cell, plans)
	{
		if (lfirst(cell) != NULL)
			route_branch(lfirst(cell), rewrite);
	}
}

static pg_attribute_always_inline void
route_modify_table(ModifyTable *plan, Rewrite *rewrite)
{
	List **join_conditions = sl_merge_join_conditions(plan);

	ROUTE(plan->withCheckOptionLists);
	ROUTE(plan->returningLists);
	ROUTE(plan->onConflictSet);
	ROUTE(plan->onConflictWhere);
	ROUTE(plan->mergeActionLists);
	if (join_conditions != NULL)
		ROUTE(*join_conditions);
}

/*
 * Routes the fields that a plan node has by its type, and its children other
 * than lefttree and righttree.  The two types that make up a single-row INSERT
 * are left to route_node.
 *
 * The server has no walker for a plan's expressions, so the two functions
 * mirror the list of fields in set_plan_refs, in optimizer/plan/setrefs.c.  On
 * a new major version, look there and in nodes/plannodes.h for new nodes and
 * fields.  A call in a field that is missing here stays with the server, which
 * is safe.
 *
 * Index and TID conditions, hash and merge clauses, cache keys and pruning
 * steps are passed over, as they are never volatile.
 */
static pg_attribute_hot pg_noinline void
route_fields(Plan *plan, Rewrite *rewrite)
{
	switch (nodeTag(plan))
	{
		case T_Append:
			route_nodes(((Append *) plan)->appendplans, rewrite);
			break;
		case T_MergeAppend:
			route_nodes(((MergeAppend *) plan)->mergeplans, rewrite);
			break;
		case T_SubqueryScan:
			route_branch(((SubqueryScan *) plan)->subplan, rewrite);
			break;
		case T_SampleScan:
			ROUTE(((SampleScan *) plan)->tablesample);
			break;
		case T_FunctionScan:
			ROUTE(((FunctionScan *) plan)->functions);
			break;
		case T_ValuesScan:
			ROUTE(((ValuesScan *) plan)->values_lists);
			break;
		case T_TableFuncScan:
			ROUTE(((TableFuncScan *) plan)->tablefunc);
			break;
		case T_ForeignScan:
			ROUTE(((ForeignScan *) plan)->fdw_exprs);
			ROUTE(((ForeignScan *) plan)->fdw_recheck_quals);
			break;
		case T_CustomScan:
			ROUTE(((CustomScan *) plan)->custom_exprs);
			route_nodes(((CustomScan *) plan)->custom_plans, rewrite);
			break;
		case T_NestLoop:
		case T_MergeJoin:
		case T_HashJoin:
			ROUTE(((Join *) plan)->joinqual);
			break;
		case T_WindowAgg:
			ROUTE(((WindowAgg *) plan)->startOffset);
			ROUTE(((WindowAgg *) plan)->endOffset);
			ROUTE(((WindowAgg *) plan)->runCondition);
			break;
		case T_Limit:
			ROUTE(((Limit *) plan)->limitOffset);
			ROUTE(((Limit *) plan)->limitCount);
			break;
		default:
			break;
	}
}

/*
 * Routes a node and all below it.  Most plans are one chain of left children.
 */
static pg_attribute_always_inline void
route_node(Plan *plan, Rewrite *rewrite)
{
	for (; plan != NULL; plan = plan->lefttree)
	{
		if (plan->targetlist != NIL)
			plan->targetlist = route_tree(plan->targetlist, rewrite);
		ROUTE(plan->qual);
		if (IsA(plan, ModifyTable))
			route_modify_table((ModifyTable *) plan, rewrite);
		else if (IsA(plan, Result))
			ROUTE(((Result *) plan)->resconstantqual);
		else
			route_fields(plan, rewrite);
		if (unlikely(plan->righttree != NULL))
			route_branch(plan->righttree, rewrite);
	}
}

static void
route_branch(Plan *plan, Rewrite *rewrite)
{
	check_stack_depth();
	route_node(plan, rewrite);
}

/* Routes a finished plan in place, and records what it now depends on. */
pg_attribute_hot void
sl_route_plan(PlannedStmt *stmt)
{
	Rewrite rewrite = {.writes_rows = stmt->commandType != CMD_SELECT ||
									  stmt->hasModifyingCTE,
					   .top = stmt->planTree,
					   .relids = stmt->relationOids};
	uint64 invalidations;
	int passes = 0;

	/*
	 * Looking up one sequence may accept an invalidation which says that
	 * another, whose call we have just left alone, has got a method.  That
	 * would invalidate a cached plan, but this one is not in the cache yet,
	 * and would stay unrouted.  So go over it again if any entry was
	 * invalidated meanwhile.
	 */
	do
	{
		invalidations = sl_entry_invalidations;
		route_node(stmt->planTree, &rewrite);
		if (unlikely(stmt->subplans != NIL))
			route_nodes(stmt->subplans, &rewrite);
	} while (invalidations != sl_entry_invalidations && ++passes < MAX_PASSES);

	stmt->relationOids = rewrite.relids;
	for (uint32 left = rewrite.targets; left != 0; left &= left - 1)
		stmt->invalItems =
			lappend(stmt->invalItems,
					sl_target_dependency(pg_rightmost_one_pos32(left)));
}

/* Takes expression_planner's output, and returns whether it changed it. */
bool
sl_route_expression(Expr **expr)
{
	Rewrite rewrite = {0};

	*expr = route_tree(*expr, &rewrite);
	return rewrite.changed;
}

/*
 * Returns a planned and routed copy of an expression, or NULL if there is
 * nothing to route.  Even a stable function may have a default argument that
 * calls a sequence function.
 */
Expr *
sl_routed_copy(Expr *expr)
{
	if (!contain_mutable_functions((Node *) expr))
		return NULL;
	expr = expression_planner(expr);
	return sl_route_expression(&expr) ? expr : NULL;
}
