/*-------------------------------------------------------------------------
 *
 * bulk.c
 *	  Following COPY and logical replication
 *
 * These write rows without a plan, and offer no hook for each.  So we look
 * when they are done: at the end of a COPY, and before a replication worker
 * commits, which also covers a subscription's first copy.  The server's
 * statistics tell which tables have got how many rows, and new_rows.c finds
 * those.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_foreign_table.h"
#include "pgstat.h"
#include "replication/logicalworker.h"
#include "utils/lsyscache.h"
#include "utils/pgstat_internal.h"
#include "utils/snapmgr.h"

#include "core/columns/plain.h"
#include "core/columns/reader.h"
#include "core/dispatch/cluster.h"
#include "core/dispatch/registry.h"
#include "features/repair/follow/follow.h"
#include "features/repair/follow/new_rows.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/*
 * Returns a SlWritten for each table that the present subtransaction has
 * written.
 */
static List *
list_written(void)
{
	List *tables = NIL;

	for (const PgStat_TableXactStatus *counts =
			 pgstat_get_xact_stack_level(GetCurrentTransactionNestLevel())
				 ->first;
		 counts != NULL; counts = counts->next)
	{
		SlWritten *written = palloc(sizeof(SlWritten));

		*written =
			(SlWritten){sl_counted_relid(counts->parent),
						counts->tuples_inserted, counts->tuples_updated > 0,
						counts->tuples_deleted > 0, FirstCommandId};
		tables = lappend(tables, written);
	}
	return tables;
}

/* To be called for the transactions of every process that is not a client's */
void
sl_follow_in_worker(XactEvent event)
{
	ListCell *cell;

	if (!sl_follows_ids || !IsLogicalWorker() || !OidIsValid(MyDatabaseId) ||
		(event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE))
		return;

	/* A worker runs a transaction of its own before it applies any. */
	if (!pgstat_track_counts)
		SetConfigOption("track_counts", "on", PGC_SUSET, PGC_S_OVERRIDE);
	if (!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		!sl_extension_installed())
		return;
	foreach(cell, list_written())
	{
		const SlWritten *written = lfirst(cell);

		if (written->inserted == 0 && !written->has_updates)
			continue;

		/* TOAST and SQL functions need a snapshot, and a commit has none. */
		PushActiveSnapshot(GetTransactionSnapshot());
		sl_follow_table(written);
		PopActiveSnapshot();
	}
}

/* We could not tell the other servers that draw ids for the table. */
static void
require_unshared(const SlTie *tie)
{
	if (sl_sharing_of(tie->sequence) != SL_NOT_SHARED &&
		!sl_table_is_plain(tie->relid))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("sequence \"%s\" cannot follow explicit ids",
				   get_rel_name(tie->sequence)),
			errdetail("Other servers have their own copies of it."),
			errhint(
				"Turn seqlocal.follow_explicit_ids off, and run seqlocal.catch_up on each server afterwards."));
}

/* The ties of a COPY's table whose columns the input fills */
static List *
ties_in_input(const CopyStmt *stmt)
{
	Oid relid = RangeVarGetRelid(stmt->relation, RowExclusiveLock, true);
	List *ties = OidIsValid(relid) ? sl_copy_ties(relid, 0) : NIL;
	ListCell *cell;

	foreach(cell, ties)
	{
		const SlTie *tie = lfirst(cell);

		if (stmt->attlist != NIL &&
			!list_member(stmt->attlist,
						 makeString(get_attname(relid, tie->attnum, false))))
			ties = foreach_delete_current(ties, cell);
		else
			require_unshared(tie);
	}
	return ties;
}

/* Turns the statistics on or off, until the transaction ends at the latest. */
static void
set_counting(const char *value)
{
	(void) set_config_option("track_counts", value, PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_LOCAL, true, 0, false);
}

static int
compare_relids(const ListCell *one, const ListCell *other)
{
	Oid a = ((const SlWritten *) lfirst(one))->relid;
	Oid b = ((const SlWritten *) lfirst(other))->relid;

	return (a > b) - (a < b);
}

/*
 * Takes from the counts after a COPY those from before it.  Any updates are
 * its triggers', and have been followed.
 */
static void
subtract(List *after, List *before, CommandId since)
{
	int known = 0;
	ListCell *cell;

	list_sort(after, compare_relids);
	list_sort(before, compare_relids);
	foreach(cell, after)
	{
		SlWritten *written = lfirst(cell);

		written->since = since;
		written->has_updates = false;
		if (known < list_length(before) &&
			compare_relids(cell, list_nth_cell(before, known)) == 0)
			written->inserted -=
				((SlWritten *) list_nth(before, known++))->inserted;
	}
}

/* Triggers and extensions write other tables too in the course of a COPY. */
static bool
is_part_of(Oid relid, const SlTie *target)
{
	return relid == target->relid ||
		   list_member_oid(sl_lineage_of(relid), target->relid);
}

/* Then a trigger's rows could make up for those that were not counted. */
static bool
writes_foreign_table(void)
{
	ListCell *cell;

	foreach(cell, sl_all_catalog_rows(ForeignTableRelationId))
	{
		if (sl_holds_lock(((Form_pg_foreign_table) lfirst(cell))->ftrelid,
						  RowExclusiveLock, true))
			return true;
	}
	return false;
}

/*
 * Follows the rows that no statistics have counted: those of a foreign table,
 * or of one that an extension has taken over.  Of a table's partitions and
 * children, the COPY has locked those that it wrote.
 */
static void
follow_uncounted(const SlTie *target, const List *counted)
{
	ListCell *cell;

	foreach(cell, sl_columns_fed_by(target->sequence))
	{
		const SlColumn *column = lfirst(cell);
		SlTie tie = {column->column.relid, column->column.attnum, target->type,
					 target->sequence};
		Relation table;

		if (column->link != SL_DIRECT || !sl_holds_rows(column) ||
			list_member_oid(counted, tie.relid) ||
			!sl_holds_lock(tie.relid, RowExclusiveLock, true) ||
			!is_part_of(tie.relid, target))
			continue;
		table = table_open(tie.relid, NoLock);
		sl_follow_by_query(table, &tie);
		table_close(table, NoLock);
	}
}

/* Runs a COPY, and follows the ids that were in its input. */
void
sl_follow_copy(const SlUtility *call, void (*run)(const SlUtility *call))
{
	const CopyStmt *stmt = (CopyStmt *) call->pstmt->utilityStmt;
	SlUtility counting = *call;
	QueryCompletion completion;
	CommandId since = GetCurrentCommandId(false);
	bool was_counting = pgstat_track_counts;
	List *ties = NIL;
	List *before;
	List *after;
	List *counted = NIL;
	uint64 rows = 0;
	ListCell *cell;

	if (sl_follows_ids && stmt->is_from && !RecoveryInProgress() &&
		sl_extension_installed())
		ties = ties_in_input(stmt);
	if (ties == NIL)
	{
		run(call);
		return;
	}

	InitializeQueryCompletion(&completion);
	if (counting.completion == NULL)
		counting.completion = &completion;
	if (!was_counting)
		set_counting("on");
	before = list_written();
	run(&counting);
	after = list_written();
	if (!was_counting)
		set_counting("off");

	subtract(after, before, since);
	foreach(cell, after)
	{
		const SlWritten *written = lfirst(cell);

		if (written->inserted <= 0 || sl_ties_of(written->relid) == NIL)
			continue;
		sl_follow_table(written);
		if (is_part_of(written->relid, linitial(ties)))
			rows += written->inserted;
		counted = lappend_oid(counted, written->relid);
	}
	if (rows >= counting.completion->nprocessed && !writes_foreign_table())
		return;
	CommandCounterIncrement();
	foreach(cell, ties)
		follow_uncounted(lfirst(cell), counted);
}
