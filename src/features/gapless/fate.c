/*-------------------------------------------------------------------------
 *
 * fate.c
 *	  Whether an UPDATE or MERGE has written the row that it drew for
 *
 * This mirrors executor/nodeModifyTable.c.  On a new major version, compare
 * the slot in which ExecUpdate keeps a row, where it and MERGE count one, and
 * when they recheck it with EvalPlanQual.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "executor/tuptable.h"
#include "utils/rel.h"

#include "features/gapless/fate.h"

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
 * A recheck makes the row anew.  A node in a WITH clause does not count its
 * rows, but a stored row has an address.  If we cannot tell, the answer is
 * yes: a view's trigger stores rows elsewhere, and an updated row may have
 * moved to another partition.
 */
bool
sl_row_was_written(ModifyTableState *node, SlProgress then)
{
	SlProgress now = sl_progress_of(node, then.command);
	const ResultRelInfo *table =
		&node->resultRelInfo[node->mt_lastResultIndex];

	if (now.rechecks != then.rechecks)
		return false;
	if (node->operation == CMD_MERGE)
		return now.actions != then.actions;
	if (table->ri_RelationDesc->rd_rel->relkind != RELKIND_RELATION)
		return true;
	if (node->canSetTag)
		return now.processed != then.processed;
	return node->mt_partition_tuple_routing != NULL ||
		   table->ri_newTupleSlot == NULL ||
		   ItemPointerIsValid(&table->ri_newTupleSlot->tts_tid);
}
