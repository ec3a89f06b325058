/*-------------------------------------------------------------------------
 *
 * nodes.c
 *	  What the running plan nodes that write rows are doing
 *
 * This mirrors executor/nodeModifyTable.c.  On a new major version, compare
 * the slots in which ExecInsert, ExecUpdate and ExecOnConflictUpdate keep a
 * row, and where they count it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "executor/execPartition.h"
#include "utils/rel.h"

#include "dispatch/flow.h"
#include "dispatch/nodes.h"
#include "dispatch/statement.h"

/* The nodes of the innermost query, those of its WITH clause included */
List *
sl_running_nodes(bool outer_queries_too)
{
	List *nodes = NIL;

	for (const ErrorContextCallback *frame = error_context_stack;
		 frame != NULL; frame = frame->previous)
	{
		const QueryDesc *query = frame->arg;

		if (frame->callback != sl_query_frame)
			continue;
		if (IsA(query->planstate, ModifyTableState))
			nodes = lappend(nodes, query->planstate);
		nodes = list_concat(nodes, query->estate->es_auxmodifytables);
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

/* Might a trigger have dropped the present row?  A partition may have one. */
bool
sl_triggers_may_drop(const ModifyTableState *node)
{
	const TriggerDesc *triggers =
		node->resultRelInfo[node->mt_lastResultIndex].ri_TrigDesc;

	return node->mt_partition_tuple_routing != NULL ||
		   (triggers != NULL && ((node->operation != CMD_UPDATE &&
								  (triggers->trig_insert_before_row ||
								   triggers->trig_insert_instead_row)) ||
								 (node->operation != CMD_INSERT &&
								  (triggers->trig_update_before_row ||
								   triggers->trig_update_instead_row))));
}

/*
 * Might a row that a node is given not be written?  An UPDATE or MERGE may
 * find that somebody else has changed the row meanwhile.
 */
bool
sl_may_lose_rows(const ModifyTableState *node)
{
	return node->operation != CMD_INSERT || sl_has_on_conflict(node) ||
		   sl_triggers_may_drop(node);
}

static bool
holds_existing_row(const ResultRelInfo *table)
{
	return table->ri_onConflict != NULL &&
		   !TupIsNull(table->ri_onConflict->oc_Existing);
}

/* Is the node working on a row that its present one has conflicted with? */
bool
sl_is_in_do_update(const ModifyTableState *node)
{
	ListCell *cell;

	foreach(cell, node->ps.state->es_tuple_routing_result_relations)
	{
		if (holds_existing_row(lfirst(cell)))
			return true;
	}
	return holds_existing_row(node->resultRelInfo);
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

/* Finds an INSERT's last row, unless a trigger has told us where it is. */
SlRowPlace
sl_locate_row(ModifyTableState *node, SlRowPlace known)
{
	ResultRelInfo *table = node->rootResultRelInfo;
	TupleTableSlot *slot;

	if (known.slot != NULL)
		return known;

	slot = TTS_EMPTY(table->ri_newTupleSlot) ? sl_source_slot(node) :
											   table->ri_newTupleSlot;
	if (node->mt_partition_tuple_routing != NULL)
	{
		swap_partition_slots(node->ps.state);
		table =
			ExecFindPartition(node, table, node->mt_partition_tuple_routing,
							  slot, node->ps.state);
		swap_partition_slots(node->ps.state);
		if (table->ri_PartitionTupleSlot != NULL)
			slot = table->ri_PartitionTupleSlot;
	}
	return (SlRowPlace){table, slot};
}

/*
 * Has the last row been written?  "processed" is the query's count of rows
 * before it.  A node in a WITH clause does not count its rows, but a stored
 * row has an address.  If we cannot tell, the answer is yes: a foreign table
 * may store rows later, and a row may have moved to another partition.
 */
bool
sl_row_was_written(ModifyTableState *node, SlRowPlace known, uint64 processed)
{
	ResultRelInfo *updated = &node->resultRelInfo[node->mt_lastResultIndex];
	SlRowPlace row = {updated, updated->ri_newTupleSlot};

	if (node->canSetTag && node->ps.state->es_processed != processed)
		return true;
	if (node->operation == CMD_INSERT || known.slot != NULL)
		row = sl_locate_row(node, known);
	else if (node->canSetTag || node->operation == CMD_MERGE ||
			 node->mt_partition_tuple_routing != NULL || row.slot == NULL)
		return !node->canSetTag;

	return row.table->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION ||
		   (!node->canSetTag && ItemPointerIsValid(&row.slot->tts_tid));
}

/* Each table that a statement writes has its own copy of its triggers. */
static bool
has_trigger(const ResultRelInfo *table, const Trigger *trigger)
{
	for (int i = 0;
		 table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers;
		 i++)
	{
		if (&table->ri_TrigDesc->triggers[i] == trigger)
			return true;
	}
	return false;
}

/* Returns NULL unless this node is the one that has fired the trigger. */
ResultRelInfo *
sl_table_with_trigger(ModifyTableState *node, const Trigger *trigger)
{
	ListCell *cell;

	for (int i = 0; i < node->mt_nrels; i++)
	{
		if (has_trigger(&node->resultRelInfo[i], trigger))
			return &node->resultRelInfo[i];
	}
	foreach(cell, node->ps.state->es_tuple_routing_result_relations)
	{
		ResultRelInfo *table = lfirst(cell);

		if (table->ri_RootResultRelInfo == node->rootResultRelInfo &&
			has_trigger(table, trigger))
			return table;
	}
	return has_trigger(node->rootResultRelInfo, trigger) ?
			   node->rootResultRelInfo :
			   NULL;
}

/* Will another trigger get the chance to drop a row after this one? */
bool
sl_has_later_trigger(const ResultRelInfo *table, const Trigger *trigger)
{
	while (++trigger <
		   table->ri_TrigDesc->triggers + table->ri_TrigDesc->numtriggers)
	{
		if (TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW,
								 TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT))
			return true;
	}
	return false;
}
