/*-------------------------------------------------------------------------
 *
 * fate.c
 *	  What has become of a row that a number was drawn for
 *
 * This mirrors executor/nodeModifyTable.c.  On a new major version, compare
 * the slots in which ExecUpdate and ExecOnConflictUpdate keep a row, where
 * they, ExecInsert and MERGE count it, and when they recheck it with
 * EvalPlanQual.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "executor/instrument.h"
#include "executor/tuptable.h"
#include "utils/rel.h"

#include "features/gapless/fate.h"

/* Might a table's trigger, or its foreign server, drop a row? */
static bool
may_drop(const ResultRelInfo *table, CmdType command)
{
	const TriggerDesc *triggers = table->ri_TrigDesc;

	return table->ri_FdwRoutine != NULL ||
		   (triggers != NULL &&
			(command == CMD_INSERT ? triggers->trig_insert_before_row ||
										 triggers->trig_insert_instead_row :
									 triggers->trig_update_before_row ||
										 triggers->trig_update_instead_row ||
										 triggers->trig_delete_before_row));
}

/* Might that have happened to the last row, in whichever table it went to? */
static bool
may_have_dropped(const ModifyTableState *node)
{
	ListCell *cell;

	foreach(cell, node->ps.state->es_tuple_routing_result_relations)
	{
		if (may_drop(lfirst(cell), CMD_INSERT))
			return true;
	}
	for (int i = 0;
		 node->mt_partition_tuple_routing != NULL && i < node->mt_nrels; i++)
	{
		if (may_drop(&node->resultRelInfo[i], CMD_INSERT))
			return true;
	}
	return (node->operation != CMD_UPDATE &&
			may_drop(node->rootResultRelInfo, CMD_INSERT)) ||
		   (node->operation != CMD_INSERT &&
			may_drop(&node->resultRelInfo[node->mt_lastResultIndex],
					 CMD_UPDATE));
}

/*
 * Might a row that a node is given not be written?  An UPDATE or MERGE may
 * find that somebody else has changed the row meanwhile, and a partition may
 * have triggers.
 */
bool
sl_may_lose_rows(const ModifyTableState *node)
{
	return node->operation != CMD_INSERT || sl_has_on_conflict(node) ||
		   node->mt_partition_tuple_routing != NULL ||
		   may_drop(node->rootResultRelInfo, CMD_INSERT);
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
 * Returns a number that changes whenever the node rechecks a row that somebody
 * else has changed.  The first recheck builds a plan, and each later one
 * rescans that, which counts as a loop if it has instrumentation that is
 * running.
 */
static double
count_rechecks(ModifyTableState *node)
{
	PlanState *plan = node->mt_epqstate.recheckplanstate;

	if (plan == NULL)
		return 0;
	if (plan->instrument == NULL)
		plan->instrument = MemoryContextAllocZero(plan->state->es_query_cxt,
												  sizeof(*plan->instrument));
	plan->instrument->running = true;
	return plan->instrument->nloops + 1;
}

SlProgress
sl_progress_of(ModifyTableState *node, CmdType command)
{
	return (SlProgress){
		command, node->ps.state->es_processed,
		(command != CMD_UPDATE ? node->mt_merge_inserted : 0) +
			(command != CMD_INSERT ? node->mt_merge_updated : 0),
		count_rechecks(node)};
}

/*
 * A node in a WITH clause does not count its rows, but a stored row has an
 * address.  If we cannot tell, the answer is yes: a view's trigger stores rows
 * elsewhere, a foreign table may store them later, and an updated row may have
 * moved to another partition.
 */
static bool
was_written(ModifyTableState *node, SlRowPlace known, SlProgress then,
			SlProgress now)
{
	ResultRelInfo *updated = &node->resultRelInfo[node->mt_lastResultIndex];
	SlRowPlace row = {updated, updated->ri_newTupleSlot};
	bool is_counted = node->canSetTag && now.processed != then.processed;

	/* MERGE counts an action even if a trigger has dropped its row. */
	if (node->operation == CMD_MERGE)
		return now.actions != then.actions && (is_counted || !node->canSetTag);
	if (is_counted)
		return true;
	if (known.slot != NULL)
		row = known;
	else if (node->operation == CMD_INSERT)
		row = sl_locate_row(node);
	else if (node->canSetTag)
		return updated->ri_RelationDesc->rd_rel->relkind == RELKIND_VIEW;
	else if (node->mt_partition_tuple_routing != NULL || row.slot == NULL)
		return true;

	if (row.table->ri_FdwRoutine != NULL)
		return !node->canSetTag || row.table->ri_BatchSize > 1;
	return row.table->ri_RelationDesc->rd_rel->relkind == RELKIND_VIEW ||
		   (!node->canSetTag &&
			(row.slot == NULL || ItemPointerIsValid(&row.slot->tts_tid)));
}

/*
 * What has become of a row that did not conflict, since a value was drawn for
 * it.  A recheck makes the row anew, and comes before any trigger.
 */
SlRowFate
sl_fate_of_row(ModifyTableState *node, SlRowPlace known, SlProgress then)
{
	SlProgress now = sl_progress_of(node, then.command);

	if (now.rechecks != then.rechecks)
		return SL_ROW_UNUSED;
	if (was_written(node, known, then, now))
		return SL_ROW_WRITTEN;
	return node->operation == CMD_INSERT || known.slot != NULL ||
				   may_have_dropped(node) ?
			   SL_ROW_DROPPED :
			   SL_ROW_UNUSED;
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
