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
#include "catalog/pg_trigger.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/partcache.h"
#include "utils/typcache.h"

#include "core/executor/exposure.h"
#include "lib/compat.h"

/* Which Vars to look for.  A whole row counts as every column. */
typedef struct Mention
{
	int varno; /* or 0 for any */
	const Bitmapset *columns;
} Mention;

static LocalTransactionId currval_set_up_in = InvalidLocalTransactionId;

/* To be called when the server sets up a call of currval or lastval */
void
sl_note_currval_call(void)
{
	currval_set_up_in = MyLocalXid;
}

bool
sl_currval_may_be_called(void)
{
	return currval_set_up_in == MyLocalXid;
}

static bool
mentions_walker(Node *node, Mention *mention)
{
	const Var *var = (Var *) node;

	if (node != NULL && IsA(node, Var))
		return (mention->varno == 0 || var->varno == mention->varno) &&
			   (var->varattno == 0 ||
				(var->varattno > 0 &&
				 bms_is_member(var->varattno, mention->columns)));
	return expression_tree_walker(node, mentions_walker, mention);
}

static bool
mentions(void *tree, int varno, const Bitmapset *columns)
{
	return mentions_walker(tree, &(Mention){varno, columns});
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
examine(SlWitnesses *witnesses, Node *expr, const Bitmapset *columns)
{
	bool is_code = runs_code(expr, NULL);

	witnesses->runs_code |= is_code;
	witnesses->seen |= mentions(expr, 0, columns) &&
					   (is_code || contain_volatile_functions(expr));
}

/* Finds the columns in a table, and adds the generated ones that use them. */
static Bitmapset *
columns_in(Relation rel, Relation target, SlWitnesses *witnesses)
{
	TupleDesc descriptor = RelationGetDescr(rel);
	Bitmapset *columns = NULL;
	int attnum = -1;

	while ((attnum = bms_next_member(witnesses->columns, attnum)) >= 0)
	{
		Form_pg_attribute attribute =
			TupleDescAttr(RelationGetDescr(target), attnum - 1);

		columns =
			bms_add_member(columns, get_attnum(RelationGetRelid(rel),
											   NameStr(attribute->attname)));
		witnesses->seen |=
			get_typtype(attribute->atttypid) == TYPTYPE_DOMAIN &&
			domain_runs_code(attribute->atttypid);
	}
	for (attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		Node *expr = TupleDescAttr(descriptor, attnum - 1)->attgenerated ?
						 build_column_default(rel, attnum) :
						 NULL;

		examine(witnesses, expr, columns);
		if (mentions(expr, 0, columns))
			columns = bms_add_member(columns, attnum);
	}
	return columns;
}

static void
examine_indexes(SlWitnesses *witnesses, const Bitmapset *columns)
{
	const ResultRelInfo *table = witnesses->table;

	for (int i = 0; i < table->ri_NumIndices; i++)
	{
		const IndexInfo *index = table->ri_IndexRelationInfo[i];
		Oid oid = RelationGetRelid(table->ri_IndexRelationDescs[i]);
		bool involved = mentions(index->ii_Expressions, 0, columns) ||
						mentions(index->ii_Predicate, 0, columns);

		witnesses->seen |=
			involved && runs_code((Node *) list_make2(index->ii_Expressions,
													  index->ii_Predicate),
								  NULL);
		for (int key = 0; key < index->ii_NumIndexKeyAttrs; key++)
			involved |=
				bms_is_member(index->ii_IndexAttrNumbers[key], columns);

		/* Without a list, every such index is an arbiter. */
		if (involved && index->ii_ReadyForInserts &&
			(index->ii_Unique || index->ii_ExclusionOps != NULL) &&
			(table->ri_onConflictArbiterIndexes == NIL ||
			 list_member_oid(table->ri_onConflictArbiterIndexes, oid)))
			witnesses->arbiters = lappend_oid(witnesses->arbiters, oid);
	}
}

/*
 * Returns the columns that hold the value, as the target numbers them.  A
 * partition may generate a column in its own way.
 */
static Bitmapset *
examine_table(SlWitnesses *witnesses, Relation target)
{
	Relation rel = witnesses->table->ri_RelationDesc;
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;
	const TriggerDesc *triggers = witnesses->table->ri_TrigDesc;
	Bitmapset *columns = columns_in(rel, target, witnesses);
	Bitmapset *in_target = NULL;
	int attnum = -1;

	for (int i = 0; constraints != NULL && i < constraints->num_check; i++)
		examine(witnesses, stringToNode(constraints->check[i].ccbin), columns);
	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
		witnesses->runs_code |= !triggers->triggers[i].tgisinternal;
	witnesses->seen |= triggers != NULL && triggers->trig_insert_before_row;
	examine(witnesses, (Node *) RelationGetPartitionQual(rel), columns);
	examine_indexes(witnesses, columns);

	while ((attnum = bms_next_member(columns, attnum)) >= 0)
		in_target = bms_add_member(
			in_target,
			get_attnum(RelationGetRelid(target),
					   get_attname(RelationGetRelid(rel), attnum, false)));
	return in_target;
}

/* Fills in the rest, given the table and the columns. */
void
sl_find_witnesses(ModifyTableState *node, SlWitnesses *witnesses)
{
	const ModifyTable *plan = (ModifyTable *) node->ps.plan;
	const PlannedStmt *stmt = node->ps.state->es_plannedstmt;
	Relation target = node->rootResultRelInfo->ri_RelationDesc;
	Bitmapset *columns = columns_in(target, target, witnesses);
	List *actions = list_make2(plan->onConflictSet, plan->onConflictWhere);
	ListCell *cell;

	/* The planner makes EXCLUDED the inner row. */
	witnesses->copied =
		mentions(actions, INNER_VAR,
				 bms_union(columns, examine_table(witnesses, target)));
	witnesses->runs_code |=
		stmt->subplans != NIL || plan_runs_code(outerPlanState(node), NULL) ||
		runs_code((Node *) lappend(actions, plan->returningLists), NULL);
	foreach(cell, node->resultRelInfo->ri_WithCheckOptions)
		examine(witnesses, lfirst_node(WithCheckOption, cell)->qual, columns);
}
