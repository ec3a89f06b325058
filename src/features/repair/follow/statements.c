/*-------------------------------------------------------------------------
 *
 * statements.c
 *	  Collecting the ids that a running statement reports
 *
 * plans.c has made the statement call us for each row that it stores.  The ids
 * are followed at the end of the statement, before its AFTER triggers, or
 * whenever there is a batch of them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "core/columns/replacing.h"
#include "core/columns/width.h"
#include "core/executor/nodes.h"
#include "core/routing/targets.h"
#include "features/repair/follow/follow.h"
#include "features/repair/follow/moves.h"
#include "lib/catalog.h"

PG_FUNCTION_INFO_V1(seqlocal_routed_id);

/*
 * The ids that one call site has been given.  It lives in the query's memory.
 */
typedef struct Batch
{
	List *ties; /* all of one column */
	MemoryContext query;
	List *updaters; /* the query's nodes that may update this table */
	SlIds ids;
	bool is_listed;
	dlist_node link; /* in sl_unfollowed */
	MemoryContextCallback cleanup;
} Batch;

dlist_head sl_unfollowed = DLIST_STATIC_INIT(sl_unfollowed);

static void
unlist_batch(void *arg)
{
	Batch *batch = arg;

	if (batch->is_listed)
		dlist_delete(&batch->link);
	batch->is_listed = false;
}

/* A partition can have a sequence of its own, beside its parent's. */
static void
follow_batch(Batch *batch, bool is_final)
{
	ListCell *cell;

	for_each_from(cell, batch->ties, 1)
	{
		SlIds copy = sl_make_ids();

		for (int i = batch->ids.refused; i < batch->ids.count; i++)
			sl_add_id(&copy, batch->ids.values[i]);
		sl_follow_ids(lfirst(cell), &copy, true);
	}
	sl_follow_ids(linitial(batch->ties), &batch->ids, is_final);
	if (batch->ids.count == 0)
		unlist_batch(batch);
}

/*
 * Follows the ids of one query, and returns how many are left.  Others may be
 * of a query that has failed, and no longer has its locks, or of an outer one
 * that has gone parallel.
 */
static int64
follow_query(const QueryDesc *query, bool is_final)
{
	int64 left = 0;
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &sl_unfollowed)
	{
		Batch *batch = dlist_container(Batch, link, iter.cur);

		if (batch->query != query->estate->es_query_cxt)
			continue;
		follow_batch(batch, is_final);
		left += batch->ids.count;
	}
	return left;
}

/* One partition's ids may fill the way to a limit for another's. */
void
sl_follow_pending(const QueryDesc *query)
{
	int64 before = PG_INT64_MAX;
	int64 left;

	while ((left = follow_query(query, false)) > 0 && left < before)
		before = left;
	if (left > 0)
		(void) follow_query(query, true);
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
		if (!((SlInsertTrigger *) lfirst(cell))->is_before)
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

		/* A row may have come from a partition that has the same sequence. */
		if (source != tie->relid)
		{
			if (!old.table->ri_RelationDesc->rd_rel->relispartition ||
				list_length(batch->ties) > 1)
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
	batch->ids = sl_make_ids();
	batch->cleanup = (MemoryContextCallback){unlist_batch, batch};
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

	if (!batch->is_listed)
		dlist_push_tail(&sl_unfollowed, &batch->link);
	batch->is_listed = true;
	sl_add_id(&batch->ids, id);
	if (sl_is_own_statement(fcinfo) || sl_has_batch(&batch->ids))
		follow_batch(batch, sl_is_own_statement(fcinfo));
	PG_RETURN_BOOL(true);
}
