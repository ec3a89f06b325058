/*-------------------------------------------------------------------------
 *
 * statements.c
 *	  Learning of the ids that INSERT, UPDATE and MERGE store
 *
 * The executor tests a view's CHECK OPTION on each row once that is stored,
 * as the triggers have left it, and in whichever partition.  It does not test
 * a row that a conflict or a trigger has dropped.  So a query that writes a
 * sequence's column with anything but its default gets one more such test,
 * which always passes, and tells us the id.  That needs no index, and a query
 * that uses the default runs as if we were not there.
 *
 * The ids are collected, and followed at the end of the statement, before its
 * AFTER triggers, or whenever there is a batch of them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "core/columns/defaults.h"
#include "core/columns/replacing.h"
#include "core/columns/width.h"
#include "core/executor/nodes.h"
#include "core/routing/targets.h"
#include "features/repair/follow/follow.h"
#include "features/repair/follow/moves.h"
#include "lib/catalog.h"

PG_FUNCTION_INFO_V1(seqlocal_routed_id);

/* How a query fills a column; it may do both. */
#define STORES_EXPLICIT 1
#define MAY_DRAW 2

/* The ids that one call site has been given.  It lives in the query's memory.
 */
typedef struct Batch
{
	List *ties; /* all of one column */
	MemoryContext query;
	List *updaters; /* the query's nodes that may update this table */
	int64 *ids;
	int count;
	int capacity;
	dlist_node link; /* in sl_unfollowed, if count is above zero */
	MemoryContextCallback cleanup;
} Batch;

dlist_head sl_unfollowed = DLIST_STATIC_INIT(sl_unfollowed);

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

static int filling_by(const Query *query, Node *expr, Oid sequence);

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

static void
empty_batch(void *arg)
{
	Batch *batch = arg;

	if (batch->count > 0)
		dlist_delete(&batch->link);
	batch->count = 0;
}

/* A partition can have a sequence of its own, beside its parent's. */
static void
follow_batch(Batch *batch)
{
	int count = batch->count;
	ListCell *cell;

	empty_batch(batch);
	foreach(cell, batch->ties)
	{
		int64 *ids = batch->ids;

		if (lnext(batch->ties, cell) != NULL)
			ids = memcpy(palloc(count * sizeof(int64)), ids,
						 count * sizeof(int64));
		sl_follow_ids(lfirst(cell), ids, count);
	}
}

/*
 * Follows the ids of one query.  Others may be of a query that has failed, and
 * no longer has its locks, or of an outer one that has gone parallel.
 */
void
sl_follow_pending(const QueryDesc *query)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &sl_unfollowed)
	{
		Batch *batch = dlist_container(Batch, link, iter.cur);

		if (batch->query == query->estate->es_query_cxt)
			follow_batch(batch);
	}
}

/* The nodes of the running statement that may update rows of a table */
static List *
updaters_of(Oid relid)
{
	List *nodes = sl_running_nodes(false);
	ListCell *cell;

	foreach(cell, nodes)
	{
		ModifyTableState *node = lfirst(cell);
		Oid target =
			RelationGetRelid(node->rootResultRelInfo->ri_RelationDesc);

		if ((node->operation == CMD_INSERT && !sl_has_on_conflict(node)) ||
			node->operation == CMD_DELETE ||
			(target != relid &&
			 !list_member_oid(sl_lineage_of(relid), target)))
			nodes = foreach_delete_current(nodes, cell);
	}
	return nodes;
}

/*
 * Might an UPDATE be a trigger's, which scrambles an id that has just been
 * drawn?  Following that would make the next one larger still.
 */
static bool
may_scramble(Oid relid, const List *updaters)
{
	ListCell *cell;

	if (updaters == NIL ||
		((ModifyTableState *) linitial(updaters))->operation != CMD_UPDATE ||
		DatumGetInt32(DirectFunctionCall1(pg_trigger_depth, 0)) == 0)
		return false;
	foreach(cell, sl_insert_triggers(relid))
	{
		if (!((SlTrigger *) lfirst(cell))->is_before)
			return true;
	}
	return false;
}

/*
 * Did the present row have this id before it was updated?  Many applications
 * write every column, and an old row's id says nothing about a sequence that
 * has been restarted since.
 */
static bool
is_unchanged(const Batch *batch, const SlTie *tie, int64 id)
{
	ListCell *cell;

	foreach(cell, batch->updaters)
	{
		SlRowPlace old = sl_locate_old_row(lfirst(cell), tie->relid);
		int16 attnum = tie->attnum;
		Oid source;
		bool isnull;
		Datum datum;
		int64 before;

		if (old.slot == NULL)
			continue;
		source = RelationGetRelid(old.table->ri_RelationDesc);

		/* A row may have moved from another partition. */
		if (source != tie->relid)
		{
			if (!old.table->ri_RelationDesc->rd_rel->relispartition)
				continue;
			attnum =
				get_attnum(source, get_attname(tie->relid, attnum, false));
		}
		datum = slot_getattr(old.slot, attnum, &isnull);
		if (!isnull && sl_value_to_id(datum, tie->type, 1, &before) &&
			before == id)
			return true;
	}
	return false;
}

/*
 * The executor sets the test up anew for each table that gets rows, and gives
 * the column its number there.
 */
static Batch *
new_batch(FunctionCallInfo fcinfo)
{
	const FuncExpr *call = (FuncExpr *) fcinfo->flinfo->fn_expr;
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	Batch *batch = palloc0(sizeof(Batch));

	if (call == NULL || !IsA(call, FuncExpr) ||
		call->funcformat != SL_ROUTED_FORMAT || !IsA(lsecond(call->args), Var))
		sl_refuse_direct_call(fcinfo);
	batch->updaters = updaters_of(PG_GETARG_OID(0));
	if (!may_scramble(PG_GETARG_OID(0), batch->updaters))
		batch->ties = sl_copy_ties(PG_GETARG_OID(0),
								   ((Var *) lsecond(call->args))->varattno);
	batch->query = CurrentMemoryContext;
	batch->capacity = 1;
	batch->ids = palloc(sizeof(int64));
	batch->cleanup = (MemoryContextCallback){empty_batch, batch};
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &batch->cleanup);
	MemoryContextSwitchTo(caller);
	return batch;
}

/* Takes a row's table and its id. */
Datum
seqlocal_routed_id(PG_FUNCTION_ARGS)
{
	Batch *batch = fcinfo->flinfo->fn_extra;
	const SlTie *tie;
	int64 id;

	if (batch == NULL)
		batch = fcinfo->flinfo->fn_extra = new_batch(fcinfo);
	if (batch->ties == NIL || PG_ARGISNULL(1))
		PG_RETURN_BOOL(true);
	tie = linitial(batch->ties);
	if (!sl_value_to_id(PG_GETARG_DATUM(1), tie->type, 1, &id) ||
		is_unchanged(batch, tie, id))
		PG_RETURN_BOOL(true);

	if (batch->count == batch->capacity)
	{
		batch->ids = repalloc(batch->ids, 2 * batch->count * sizeof(int64));
		batch->capacity *= 2;
	}
	if (batch->count == 0)
		dlist_push_tail(&sl_unfollowed, &batch->link);
	batch->ids[batch->count++] = id;
	if (batch->count == SL_ID_BATCH || sl_is_own_statement(fcinfo))
		follow_batch(batch);
	PG_RETURN_BOOL(true);
}
