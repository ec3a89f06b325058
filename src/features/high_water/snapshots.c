/*-------------------------------------------------------------------------
 *
 * snapshots.c
 *	  Keeping a high-water mark from being used with an older snapshot
 *
 * high_water_mark waits for transactions to commit.  A snapshot from before
 * that wait does not show their rows, so a reader that used one with the mark
 * would pass over them for good.  There are two ways to get there.
 *
 * The mark may be asked for by a query that is running, and so has its
 * snapshot.  high_water_mark refuses that if the query reads any table.
 *
 * Or a query may begin after the wait, but inherit an older snapshot.  EXECUTE
 * does that after it has evaluated its arguments, and so do the queries of a
 * STABLE function and of query_to_xml.  We cannot foresee those, because the
 * server evaluates many expressions, such as PL/pgSQL's assignments, without
 * telling any hook.  So for the rest of the transaction we test the snapshot
 * of each query that begins to read tables.
 *
 * The hooks for that are installed when a session first takes a mark, rather
 * than in hooks.c, so that they cost other sessions nothing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_class.h"
#include "optimizer/planner.h"
#include "tcop/pquery.h"
#include "utils/snapmgr.h"

#include "core/dispatch/statement.h"
#include "features/high_water/snapshots.h"
#include "lib/compat.h"

/* The transaction that last took a mark, and its snapshot just afterwards */
static LocalTransactionId mark_taken_in = InvalidLocalTransactionId;
static CommandId mark_curcid;
static TransactionId mark_xmax;
static uint32 mark_xcnt;

/* Are we inside a call of the planner that began after the mark? */
static bool planning = false;

static planner_hook_type next_planner;
static ExecutorRun_hook_type next_executor_run;

/*
 * Might the query itself read rows with its snapshot?  Wherever in a plan a
 * table is used, it is in the range table.  Only two kinds of relation there
 * are known not to be read: a view, whose own tables are listed too, and the
 * target of an INSERT.  ON CONFLICT DO UPDATE lists its target a second time.
 */
static bool
reads_tables(const QueryDesc *query)
{
	const PlannedStmt *stmt = query->plannedstmt;
	Index target = 0;
	ListCell *cell;

	if (stmt->commandType == CMD_INSERT && IsA(stmt->planTree, ModifyTable))
		target = ((ModifyTable *) stmt->planTree)->nominalRelation;

	foreach(cell, stmt->rtable)
	{
		const RangeTblEntry *entry = lfirst_node(RangeTblEntry, cell);

		if (entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW &&
			foreach_current_index(cell) + 1 != target)
			return true;
	}
	return false;
}

/* Does any of the queries that are running read tables? */
static bool
inside_reading_query(void)
{
	for (const ErrorContextCallback *frame = error_context_stack; frame;
		 frame = frame->previous)
	{
		if (frame->callback == sl_query_frame && reads_tables(frame->arg))
			return true;
	}
	return false;
}

/*
 * Would a mark be returned into a query that reads tables?  If this statement
 * loaded the library, our hooks missed its start, and only its portal tells.
 */
bool
sl_called_from_reading_query(void)
{
	return inside_reading_query() ||
		   (ActivePortal != NULL && ActivePortal->queryDesc != NULL &&
			reads_tables(ActivePortal->queryDesc));
}

/*
 * Was a snapshot taken before the wait for the mark ended?
 *
 * The command counter usually tells, and does so on an idle server too, where
 * the mistake would otherwise go unnoticed until it mattered.  But EXPLAIN and
 * rules put a new counter into an old snapshot.  So we also ask whether it
 * misses the end of any transaction.  Each end either raises xmax, or shortens
 * the list of running transactions below it.
 */
static bool
predates_mark(Snapshot snapshot)
{
	return snapshot->curcid < mark_curcid ||
		   TransactionIdPrecedes(snapshot->xmax, mark_xmax) ||
		   (snapshot->xmax == mark_xmax && snapshot->xcnt > mark_xcnt);
}

/*
 * Refuses a query that is about to read its first row with an old snapshot.
 *
 * A cursor that was being read before the mark may go on, as a loop over a
 * list of sequences must, and so may the functions that it calls.  No other
 * reading query with an old snapshot can be running, so finding that we are
 * inside one is enough.
 */
static void
run_if_snapshot_is_new(SL_EXECUTOR_RUN_PARAMETERS)
{
	if (mark_taken_in == MyLocalXid && !planning && !query->already_executed &&
		query->snapshot != InvalidSnapshot && predates_mark(query->snapshot) &&
		reads_tables(query) && !inside_reading_query())
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TRANSACTION_STATE),
			errmsg("cannot read tables with a snapshot that is older than "
				   "a high-water mark"),
			errdetail("The query would miss rows below the mark that this "
					  "transaction has taken."),
			errhint("Get the mark first, and read the rows in a later "
					"statement, outside any stable function that got it."));

	next_executor_run(SL_EXECUTOR_RUN_ARGUMENTS);
}

/*
 * A volatile function's query gets its new snapshot only once it is planned.
 * The planner may call stable functions before that, but uses their results
 * only as estimates, so those may read what they like.
 */
static PlannedStmt *
plan_with_any_snapshot(SL_PLANNER_PARAMETERS)
{
	bool was_planning = planning;
	PlannedStmt *stmt;

	PG_TRY();
	{
		planning = true;
		stmt = next_planner(SL_PLANNER_ARGUMENTS);
	}
	PG_FINALLY();
	{
		planning = was_planning;
	}
	PG_END_TRY();
	return stmt;
}

/*
 * From now until the transaction ends, no query may begin to read tables with
 * a snapshot that exists already.  A rollback to a savepoint does not undo
 * this, since the caller may still know the mark.
 */
void
sl_refuse_older_snapshots(void)
{
	Snapshot snapshot;

	if (next_executor_run == NULL)
	{
		next_planner = planner_hook ? planner_hook : standard_planner;
		planner_hook = plan_with_any_snapshot;
		next_executor_run =
			ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
		ExecutorRun_hook = run_if_snapshot_is_new;
	}

	/* The counter advances only if the current command has used it. */
	(void) GetCurrentCommandId(true);
	CommandCounterIncrement();

	snapshot = GetTransactionSnapshot();
	mark_curcid = snapshot->curcid;
	mark_xmax = snapshot->xmax;
	mark_xcnt = snapshot->xcnt;
	mark_taken_in = MyLocalXid;
	planning = false;
}
