/*-------------------------------------------------------------------------
 *
 * nodes.c
 *	  The running plan nodes that write rows, and where their rows are
 *
 * We look at a row when the node asks for the next one.  By then the executor
 * has freed its per-tuple memory, which is where a trigger's version of the
 * row lies.  A heap slot has made its own copy, but any other kind still
 * points there.  So the values of no slot are read unless it is a heap slot,
 * or has been made to take a copy in time.
 *
 * This mirrors executor/nodeModifyTable.c.  On a new major version, compare
 * the slots that ExecInitInsertProjection, ExecGetInsertNewTuple and
 * ExecInsert use for a row.  sl_keep_rows does the work of the first, less its
 * check that the planner's row type is the table's.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/execPartition.h"
#include "utils/rel.h"

#include "core/dispatch/statement.h"
#include "core/executor/nodes.h"
#include "lib/compat.h"

/* For sl_keep_row_of_trigger */
typedef struct KeptRow
{
	MemoryContextCallback callback;
	TupleTableSlot *slot;
	LocalTransactionId transaction;
	SubTransactionId subtransaction;
} KeptRow;

/* An extension that takes a table over has its own kind of node. */
static List *
add_if_servers(List *nodes, PlanState *node)
{
	return IsA(node, ModifyTableState) ? lappend(nodes, node) : nodes;
}

/* The nodes of the innermost query, those of its WITH clause included */
List *
sl_running_nodes(bool outer_queries_too)
{
	List *nodes = NIL;
	ListCell *cell;

	for (const ErrorContextCallback *frame = error_context_stack;
		 frame != NULL; frame = frame->previous)
	{
		const QueryDesc *query = frame->arg;

		if (frame->callback != sl_query_frame)
			continue;
		nodes = add_if_servers(nodes, query->planstate);
		foreach(cell, query->estate->es_auxmodifytables)
			nodes = add_if_servers(nodes, lfirst(cell));
		if (!outer_queries_too)
			break;
	}
	return nodes;
}

bool
sl_has_on_conflict(const ModifyTableState *node)
{
	return ((ModifyTable *) node->ps.plan)->onConflictAction !=
		   ONCONFLICT_NONE;
}

/*
 * Routing a row to a default partition fills that partition's slot anew.  We
 * need what is there, generated columns and address included, so for a moment
 * the partitions get a slot that is not in use between rows.
 */
static void
swap_partition_slots(EState *estate)
{
	ListCell *cell;

	foreach(cell, estate->es_tuple_routing_result_relations)
	{
		ResultRelInfo *table = lfirst(cell);
		TupleTableSlot *own = table->ri_PartitionTupleSlot;

		if (own == NULL)
			continue;
		table->ri_PartitionTupleSlot = ExecGetTriggerOldSlot(estate, table);
		table->ri_TrigOldSlot = own;
	}
}

/*
 * Has a partitioned table's rows go through a slot that owns its values, as an
 * ordinary table's do.  The executor would choose a virtual one, or the
 * source's own.  To be called while the source is making a row.
 */
void
sl_keep_rows(ModifyTableState *node)
{
	ResultRelInfo *target = node->resultRelInfo;
	TupleDesc columns = RelationGetDescr(target->ri_RelationDesc);
	MemoryContext caller;

	/* If the source has junk columns, the executor must project them away. */
	if (node->operation != CMD_INSERT ||
		node->mt_partition_tuple_routing == NULL ||
		(target->ri_newTupleSlot &&
		 TTS_IS_BUFFERTUPLE(target->ri_newTupleSlot)) ||
		list_length(outerPlan(node->ps.plan)->targetlist) != columns->natts)
		return;
	caller = MemoryContextSwitchTo(node->ps.state->es_query_cxt);
	target->ri_newTupleSlot = ExecInitExtraTupleSlot(node->ps.state, columns,
													 &TTSOpsBufferHeapTuple);
	target->ri_projectNewInfoValid = true;
	MemoryContextSwitchTo(caller);
}

/*
 * After an error, the memory may outlive the transaction, and with it the
 * slot's descriptor.  Nobody wants the row then.
 */
static void
copy_row_into_slot(void *arg)
{
	const KeptRow *row = arg;

	if (row->transaction == MyLocalXid &&
		SubTransactionIsActive(row->subtransaction) && !TTS_EMPTY(row->slot))
		ExecMaterializeSlot(row->slot);
}

/*
 * Like sl_keep_rows, for a row that a trigger has been given, when it is too
 * late to choose the slot.  Later triggers may yet replace the row.  So the
 * slot takes its copy at the last moment, as their memory is about to be
 * freed.
 */
void
sl_keep_row_of_trigger(ModifyTableState *node, TupleTableSlot *slot)
{
	MemoryContext memory = GetPerTupleMemoryContext(node->ps.state);
	KeptRow *row;

	if (TTS_IS_BUFFERTUPLE(slot))
		return;
	row = MemoryContextAlloc(memory, sizeof(KeptRow));
	*row = (KeptRow){{copy_row_into_slot, row},
					 slot,
					 MyLocalXid,
					 GetCurrentSubTransactionId()};
	MemoryContextRegisterResetCallback(memory, &row->callback);
}

/* Returns a slot if its values are safe to read between rows, or else NULL. */
static TupleTableSlot *
if_readable(TupleTableSlot *slot)
{
	return !TupIsNull(slot) && TTS_IS_BUFFERTUPLE(slot) ? slot : NULL;
}

/*
 * Finds an INSERT's last row, if sl_keep_rows has been called for it.  The
 * slot is NULL if the row is gone, and the table may then be its partition's
 * parent.
 */
SlRowPlace
sl_locate_row(ModifyTableState *node)
{
	ResultRelInfo *table = node->resultRelInfo;
	TupleTableSlot *slot = if_readable(table->ri_newTupleSlot);

	if (slot != NULL && node->mt_partition_tuple_routing != NULL)
	{
		swap_partition_slots(node->ps.state);
		table =
			ExecFindPartition(node, table, node->mt_partition_tuple_routing,
							  slot, node->ps.state);
		swap_partition_slots(node->ps.state);
		if (table->ri_PartitionTupleSlot != NULL)
			slot = if_readable(table->ri_PartitionTupleSlot);
	}
	return (SlRowPlace){table, slot};
}

/*
 * Finds the row that a node's present one replaces in a table, if it is an
 * update.  For an INSERT of MERGE, that may be an earlier row's.
 *
 * This mirrors where ExecModifyTable and ExecOnConflictUpdate keep that row,
 * in executor/nodeModifyTable.c.
 */
SlRowPlace
sl_locate_old_row(ModifyTableState *node, Oid relid)
{
	ResultRelInfo *table = node->resultRelInfo + node->mt_lastResultIndex;
	TupleTableSlot *slot = table->ri_oldTupleSlot;
	ListCell *cell;

	if (node->operation == CMD_INSERT)
	{
		foreach(cell, node->ps.state->es_tuple_routing_result_relations)
		{
			ResultRelInfo *partition = lfirst(cell);

			if (partition->ri_RootResultRelInfo == node->rootResultRelInfo &&
				RelationGetRelid(partition->ri_RelationDesc) == relid)
				table = partition;
		}
		slot = table->ri_onConflict ? table->ri_onConflict->oc_Existing : NULL;
	}

	/* A foreign table's slot may point to memory that has been freed. */
	if (TupIsNull(slot) || !TTS_IS_BUFFERTUPLE(slot))
		slot = NULL;
	return (SlRowPlace){.table = table, .slot = slot};
}
