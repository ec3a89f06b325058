/*-------------------------------------------------------------------------
 *
 * exposure.c
 *	  Who may have seen a value that was drawn for a conflicting row
 *
 * Whoever has seen a value may have stored it, and then it must not be issued
 * again.  Before a conflict is found, the row passes BEFORE triggers,
 * generated columns, policies and constraints.  The server's own functions
 * keep nothing, unless they are volatile, so a constraint such as CHECK (id >
 * 0) is harmless, but any other function may.
 *
 * That order mirrors ExecInsert in executor/nodeModifyTable.c.  On a new major
 * version, look there for anything else that is given the row before the
 * conflict is counted.
 *
 * Code that is not given the row can still ask for currval.  We cannot see
 * such a call, but the server tells us when it sets one up, which it does at
 * least once in each transaction that makes it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/typcache.h"

#include "features/upserts/exposure.h"
#include "features/upserts/upserts.h"
#include "lib/compat.h"

/* What a row passes on its way to a conflict */
typedef struct Exposure
{
	bool seen;			/* a trigger or function is given the value */
	bool runs_code;		/* something in the row's way could ask for currval */
	bool plan_examined; /* does runs_code account for the plan yet? */
} Exposure;

static LocalTransactionId currval_set_up_in = InvalidLocalTransactionId;

/* To be called when the server sets up a call of currval or lastval */
void
sl_note_currval_call(void)
{
	currval_set_up_in = MyLocalXid;
}

static bool
is_suspect(Oid function, void *context)
{
	return function >= FirstNormalObjectId || function == F_CURRVAL ||
		   function == F_LASTVAL || function == F_QUERY_TO_XML ||
		   function == F_SET_CONFIG || function == F_PG_NOTIFY;
}

static bool domain_runs_code(Oid type);

/* Does an expression run anything that could keep a value, or ask for one? */
static bool
runs_code(Node *node, void *context)
{
	if (node == NULL)
		return false;

	/*
	 * Of the functions that are not the server's, only ours have this format.
	 */
	if (!(IsA(node, FuncExpr) &&
		  ((FuncExpr *) node)->funcformat == COERCE_SQL_SYNTAX) &&
		check_functions_in_node(node, is_suspect, NULL))
		return true;
	return IsA(node, SubPlan) ||
		   (IsA(node, CoerceToDomain) && domain_runs_code(exprType(node))) ||
		   expression_tree_walker(node, runs_code, context);
}

static bool
domain_runs_code(Oid type)
{
	DomainConstraintRef *domain = palloc(sizeof(DomainConstraintRef));
	ListCell *cell;

	InitDomainConstraintRef(type, domain, CurrentMemoryContext, false);
	foreach(cell, domain->constraints)
	{
		if (runs_code(
				(Node *) ((DomainConstraintState *) lfirst(cell))->check_expr,
				NULL))
			return true;
	}
	return false;
}

static bool
plan_runs_code(PlanState *node, void *context)
{
	return runs_code((Node *) node->plan->targetlist, NULL) ||
		   runs_code((Node *) node->plan->qual, NULL) ||
		   (IsA(node, ValuesScanState) &&
			runs_code((Node *) ((ValuesScan *) node->plan)->values_lists,
					  NULL)) ||
		   planstate_tree_walker(node, plan_runs_code, context);
}

/* Takes account of an expression that is evaluated for the row. */
static void
examine(Exposure *exposure, Node *expr, const Bitmapset *columns)
{
	bool is_code = runs_code(expr, NULL);

	exposure->runs_code |= is_code;
	exposure->seen |= sl_mentions(expr, 0, columns) &&
					  (is_code || contain_volatile_functions(expr));
}

static void
examine_generated(Exposure *exposure, Relation rel, const Bitmapset *columns)
{
	TupleDesc descriptor = RelationGetDescr(rel);

	if (!sl_has_generated(rel))
		return;
	for (int attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		if (TupleDescAttr(descriptor, attnum - 1)->attgenerated)
			examine(exposure, build_column_default(rel, attnum), columns);
	}
}

/* Takes account of the table or partition that the row has gone to. */
static void
examine_table(Exposure *exposure, const ResultRelInfo *table,
			  const Bitmapset *columns)
{
	Relation rel = table->ri_RelationDesc;
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	const TriggerDesc *triggers = table->ri_TrigDesc;

	examine_generated(exposure, rel, columns);
	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		examine(exposure, stringToNode(constraints->check[i].ccbin), columns);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		exposure->runs_code |= !triggers->triggers[i].tgisinternal;
	exposure->seen |= triggers != NULL && triggers->trig_insert_before_row;
	if (rel->rd_rel->relispartition)
		examine(exposure, (Node *) RelationGetPartitionQual(rel), columns);

	for (int i = 0; i < table->ri_NumIndices; i++)
	{
		const IndexInfo *index = table->ri_IndexRelationInfo[i];

		if (sl_mentions(index->ii_Expressions, 0, columns) ||
			sl_mentions(index->ii_Predicate, 0, columns))
			exposure->seen |=
				runs_code((Node *) index->ii_Expressions, NULL) ||
				runs_code((Node *) index->ii_Predicate, NULL);
	}
}

/* Takes account of the table that the statement names. */
static void
examine_target(Exposure *exposure, ModifyTableState *node,
			   const SlConflict *conflict)
{
	Relation target = node->resultRelInfo->ri_RelationDesc;
	Oid type = TupleDescAttr(RelationGetDescr(target),
							 bms_singleton_member(conflict->columns) - 1)
				   ->atttypid;
	ListCell *cell;

	/* None of the types whose OIDs are fixed is a domain. */
	exposure->seen |= type >= FirstGenbkiObjectId &&
					  get_typtype(type) == TYPTYPE_DOMAIN &&
					  domain_runs_code(type);
	examine_generated(exposure, target, conflict->in_target);
	foreach(cell, node->resultRelInfo->ri_WithCheckOptions)
		examine(exposure, lfirst_node(WithCheckOption, cell)->qual,
				conflict->in_target);
}

/* The plan is not given the value, but may ask for currval. */
static void
examine_plan(Exposure *exposure, ModifyTableState *node)
{
	const ModifyTable *plan = (ModifyTable *) node->ps.plan;

	exposure->plan_examined = true;
	exposure->runs_code |= node->ps.state->es_plannedstmt->subplans != NIL ||
						   plan_runs_code(outerPlanState(node), NULL) ||
						   runs_code((Node *) list_make3(plan->onConflictSet,
														 plan->onConflictWhere,
														 plan->returningLists),
									 NULL);
}

/*
 * May anybody have kept the value of a row that has conflicted?  It must be
 * the whole of one column.  The findings are remembered for the node's later
 * rows.
 */
bool
sl_value_may_be_kept(ModifyTableState *node, SlConflict *conflict)
{
	Exposure *exposure = conflict->extra;

	if (exposure == NULL)
	{
		exposure = palloc0(sizeof(Exposure));
		examine_target(exposure, node, conflict);
		examine_table(exposure, conflict->table, conflict->in_table);
		conflict->extra = exposure;
	}
	if (conflict->copied || exposure->seen)
		return true;

	/* Few transactions ask for currval, and walking the plan is slow. */
	if (currval_set_up_in != MyLocalXid)
		return false;
	if (!exposure->plan_examined)
		examine_plan(exposure, node);
	return exposure->runs_code;
}
