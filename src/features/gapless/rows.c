/*-------------------------------------------------------------------------
 *
 * rows.c
 *	  Reading the numbers that one table holds now
 *
 * Tables are read without a query, which would cost each transaction a plan,
 * and could run a function of the table's owner.  So neither privileges nor
 * row security hide a row.
 *
 * A row counts if the caller's snapshot shows it, or if this transaction has
 * written it, even in the running command.  But we do not scan with that
 * snapshot, as a serializable transaction would then take predicate locks, and
 * might fail over a read that it has not asked for.  We scan for all versions
 * that are not dead to everybody, and test each.  That also lets an index
 * forget the dead ones, of which a rolled-back load can leave millions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "access/tableam.h"
#include "catalog/pg_type.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "features/gapless/rows.h"
#include "lib/compat.h"

/* The caller keeps the snapshot registered, which covers our copy. */
static void
begin_rows(SlRows *rows, SlBoundColumn *bound, Relation rel, Snapshot snapshot)
{
	*rows = (SlRows){.layout = bound->layout, .latest = *snapshot};
	rows->latest.curcid = InvalidCommandId;
	InitNonVacuumableSnapshot(rows->candidates, GlobalVisTestFor(rel));
}

/*
 * Begins to read a scope's numbers from one to another, in that order.  The
 * table must have the index.
 */
void
sl_rows_in_scope(SlRows *rows, SlBoundColumn *bound, Relation rel,
				 Snapshot snapshot, const Datum *values, int64 from, int64 to)
{
	const SlNumberIndex *index = &bound->index;
	const SlLayout *layout = bound->layout;
	int count = layout->ncolumns;
	ScanKeyData keys[INDEX_MAX_KEYS + 1];
	bool has_end = from != to && Max(from, to) < PG_INT64_MAX;
	bool is_descending;

	begin_rows(rows, bound, rel, snapshot);
	rows->index = index_open(index->oid, AccessShareLock);
	for (int key = 0; key < count; key++)
		ScanKeyEntryInitialize(
			&keys[key], 0,
			layout->columns[index->columns[key]].attribute.attnum,
			BTEqualStrategyNumber, InvalidOid,
			rows->index->rd_indcollation[key], index->equals[key],
			values[index->columns[key]]);
	ScanKeyEntryInitialize(
		&keys[count], 0, layout->number.attnum,
		from == to ? BTEqualStrategyNumber : BTGreaterEqualStrategyNumber,
		INT8OID, InvalidOid, from == to ? index->exactly : index->at_least,
		Int64GetDatum(Min(from, to)));
	if (has_end)
		ScanKeyEntryInitialize(&keys[count + 1], 0, layout->number.attnum,
							   BTLessEqualStrategyNumber, INT8OID, InvalidOid,
							   index->at_most, Int64GetDatum(Max(from, to)));

	is_descending = (rows->index->rd_indoption[count] & INDOPTION_DESC) != 0;
	rows->direction = (from > to) != is_descending ? BackwardScanDirection :
													 ForwardScanDirection;
	rows->scan = systable_beginscan_ordered(
		rel, rows->index, &rows->candidates, count + 1 + has_end, keys);
}

/* Begins to read every row that has a number and a scope, in any order. */
void
sl_all_rows(SlRows *rows, SlBoundColumn *bound, Relation rel,
			Snapshot snapshot)
{
	begin_rows(rows, bound, rel, snapshot);
	sl_forget_scope(rows->layout);
	rows->scratch = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal scope", ALLOCSET_SMALL_SIZES);
	rows->scan =
		systable_beginscan(rel, InvalidOid, false, &rows->candidates, 0, NULL);
}

static bool
counts(SlRows *rows)
{
	SnapshotData dirty;

	rows->pending = InvalidTransactionId;
	if (table_tuple_satisfies_snapshot(rows->scan->heap_rel, rows->scan->slot,
									   &rows->latest))
		return true;

	/* This also finds a row that was committed after the snapshot. */
	InitDirtySnapshot(dirty);
	if (!rows->with_pending ||
		!table_tuple_satisfies_snapshot(rows->scan->heap_rel, rows->scan->slot,
										&dirty))
		return false;
	rows->pending = dirty.xmin;
	return true;
}

static bool
read_scope(SlRows *rows)
{
	Datum values[INDEX_MAX_KEYS];
	MemoryContext caller;

	if (sl_scope_values(rows->layout, rows->scan->slot, values) != NULL)
		return false;
	MemoryContextReset(rows->scratch);
	caller = MemoryContextSwitchTo(rows->scratch);
	rows->scope = sl_scope_of(rows->layout, values);
	MemoryContextSwitchTo(caller);
	return true;
}

bool
sl_next_row(SlRows *rows)
{
	while ((rows->index ?
				systable_getnext_ordered(rows->scan, rows->direction) :
				systable_getnext(rows->scan)) != NULL)
	{
		CHECK_FOR_INTERRUPTS();
		if (counts(rows) &&
			sl_number_of(rows->layout, rows->scan->slot, &rows->number) &&
			(rows->index != NULL || read_scope(rows)))
			return true;
	}
	return false;
}

void
sl_end_rows(SlRows *rows)
{
	if (rows->index != NULL)
	{
		systable_endscan_ordered(rows->scan);

		/* A writer will be back at its commit, and holds up DDL anyway. */
		index_close(rows->index, sl_holds_lock(rows->index->rd_index->indrelid,
											   RowExclusiveLock, false) ?
									 NoLock :
									 AccessShareLock);
	}
	else
	{
		systable_endscan(rows->scan);
		MemoryContextDelete(rows->scratch);
	}
}
