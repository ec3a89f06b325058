/*-------------------------------------------------------------------------
 *
 * at_commit.c
 *	  Numbering a row that is stored already
 *
 * With at_commit, issue_number is a deferred trigger, so a transaction holds
 * its scopes only while it commits.  The trigger fires for each version of a
 * row that meets the condition and has no number.  Only the latest one gets
 * it.
 *
 * We update the row as a replication worker would, without a query.  Its row
 * triggers fire, its constraints are checked, and its generated columns are
 * computed.  A query would need privileges that an inserting role may lack, or
 * else would run the user's triggers as another role, under this one's
 * search_path.  This mirrors create_edata_for_relation and finish_edata, in
 * replication/logical/worker.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "utils/snapmgr.h"

#include "features/gapless/at_commit.h"
#include "lib/compat.h"

/*
 * A trigger that dropped the number would have this one fire again, for ever.
 */
static void
require_number(const SlNumbering *numbering, Relation rel, TupleTableSlot *row)
{
	int64 number;

	if (!sl_number_of(numbering->layout, row, &number))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("a trigger of table \"%s\" has removed the number of a row",
				   RelationGetRelationName(rel)),
			errhint(
				"Let its UPDATE triggers pass a change of column \"%s\" from NULL.",
				NameStr(numbering->layout->number.attname)));
}

static void
update_row(const SlNumbering *numbering, Relation rel, TupleTableSlot *old,
		   HeapTuple tuple)
{
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ResultRelInfo *table = makeNode(ResultRelInfo);
	TupleTableSlot *row = table_slot_create(rel, &estate->es_tupleTable);
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	EPQState recheck;

	entry->rtekind = RTE_RELATION;
	entry->relid = RelationGetRelid(rel);
	entry->relkind = rel->rd_rel->relkind;
	entry->rellockmode = RowExclusiveLock;
	sl_init_update(estate, &recheck, entry,
				   bms_make_singleton(numbering->layout->number.attnum -
									  FirstLowInvalidHeapAttributeNumber));
	InitResultRelInfo(table, rel, 1, NULL, 0);
	estate->es_opened_result_relations = list_make1(table);
	estate->es_snapshot = GetActiveSnapshot();
	estate->es_output_cid = GetCurrentCommandId(true);
	ExecOpenIndices(table, false);

	AfterTriggerBeginQuery();
	ExecForceStoreHeapTuple(tuple, row, false);
	ExecSimpleRelationUpdate(table, estate, &recheck, old, row);
	require_number(numbering, rel, row);
	AfterTriggerEndQuery(estate);

	EvalPlanQualEnd(&recheck);
	ExecResetTupleTable(estate->es_tupleTable, false);
	ExecCloseResultRelations(estate);
	ExecCloseRangeTableRelations(estate);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}

void
sl_number_stored_row(SlNumbering *numbering, const TriggerData *call)
{
	Relation rel = call->tg_relation;
	TupleTableSlot *row = sl_new_row(call);
	HeapTuple tuple;
	int64 number;

	if (sl_number_of(numbering->layout, row, &number) ||
		!table_tuple_satisfies_snapshot(rel, row, SnapshotSelf))
		return;
	number =
		sl_draw_for_row(numbering, sl_scope_to_draw_in(numbering, call, row));
	tuple = sl_with_number(numbering, rel, sl_new_tuple(call), number);

	CommandCounterIncrement();
	PushCopiedSnapshot(GetTransactionSnapshot());
	UpdateActiveSnapshotCommandId();
	update_row(numbering, rel, row, tuple);
	PopActiveSnapshot();
	CommandCounterIncrement();
}
