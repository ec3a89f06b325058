/*-------------------------------------------------------------------------
 *
 * counter_rows.c
 *	  Locking, reading and writing the rows of a table of counters
 *
 * We read and write the table directly.  That needs no privilege on the table,
 * runs no trigger, and sees the latest version of a row whatever the isolation
 * level, so that no transaction fails to serialize over a counter.  But if the
 * table has triggers, somebody needs to hear of each change, as pg_repack does
 * while it copies the table.  We then write by SQL, as the owner.
 *
 * Locking: the right to draw in a scope is the lock on its row, or having
 * inserted the row, until the transaction ends.  Row locks take no shared
 * memory, and the server detects deadlocks among them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "executor/spi.h"
#include "replication/logicalworker.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "features/gapless/counter_rows.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/scopes.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"
#include "lib/run.h"

/* Only a scan of the index clears old versions from a row's page. */
#define RECALLS_PER_SCAN 32

/* For replace_by_sql */
typedef struct Change
{
	const SlCounterTable *table;
	HeapTuple old;
	HeapTuple new;
} Change;

static ItemPointerData last_row; /* see remember_row */

/* Tells this sequence from its copies in a restored or replicated database. */
static int64
origin_of(const SlCounterTable *table)
{
	return (int64) (GetSystemIdentifier() +
					((uint64) MyDatabaseId << 32 | table->sequence) * 1000003);
}

static HeapTuple
make_tuple(const SlCounterTable *table, SlCounterRow row)
{
	Datum values[SL_NUM_COLS] = {
		BoolGetDatum(row.scope != NULL),
		CStringGetTextDatum(row.scope ? row.scope : ""),
		Int64GetDatum(row.value), Int64GetDatum(origin_of(table))};
	bool nulls[SL_NUM_COLS] = {[SL_COL_LAST_VALUE] = !row.has_value};

	return heap_form_tuple(RelationGetDescr(table->rel), values, nulls);
}

static SlCounterRow
read_tuple(const SlCounterTable *table, HeapTuple tuple)
{
	Datum values[SL_NUM_COLS];
	bool nulls[SL_NUM_COLS];

	heap_deform_tuple(tuple, RelationGetDescr(table->rel), values, nulls);
	return (SlCounterRow){
		DatumGetBool(values[SL_COL_SCOPED]) ?
			TextDatumGetCString(values[SL_COL_SCOPE]) :
			NULL,
		!nulls[SL_COL_LAST_VALUE],
		nulls[SL_COL_LAST_VALUE] ? 0 :
								   DatumGetInt64(values[SL_COL_LAST_VALUE]),
		nulls[SL_COL_ORIGIN] ||
			DatumGetInt64(values[SL_COL_ORIGIN]) != origin_of(table)};
}

/*
 * Returns the next row of a scan with SnapshotAny that a snapshot can see.
 * Had the scan that snapshot, a serializable transaction could fail over the
 * read.
 */
static HeapTuple
next_visible(SysScanDesc scan, Snapshot snapshot)
{
	HeapTuple tuple;

	do
		tuple = systable_getnext(scan);
	while (tuple != NULL && !table_tuple_satisfies_snapshot(
								scan->heap_rel, scan->slot, snapshot));
	return tuple;
}

/*
 * Remembers where a row is, so that we need not follow its versions from the
 * index again.  The server forgets a target block if the table shrinks.
 */
static void
remember_row(const SlCounterTable *table, const ItemPointerData *tid)
{
	last_row = *tid;
	RelationSetTargetBlock(table->rel, ItemPointerGetBlockNumber(tid));
}

/* Returns a copy of the row in that place, if it is the scope's, or NULL. */
static HeapTuple
recall_row(const SlCounterTable *table, const char *scope, Snapshot snapshot)
{
	static uint8 uses = 0;
	HeapTupleData tuple = {.t_self = last_row};
	SlCounterRow found;
	HeapTuple copy;
	Buffer buffer;

	if (++uses % RECALLS_PER_SCAN == 0 || !ItemPointerIsValid(&last_row) ||
		RelationGetTargetBlock(table->rel) !=
			ItemPointerGetBlockNumber(&last_row) ||
		!heap_fetch(table->rel, snapshot, &tuple, &buffer, false))
		return NULL;
	copy = heap_copytuple(&tuple);
	ReleaseBuffer(buffer);

	/* SL_LOST_MARK has no origin, and so cannot pass for a counter. */
	found = read_tuple(table, copy);
	return !found.is_copy && sl_compare_scopes(found.scope, scope) == 0 ?
			   copy :
			   NULL;
}

/* Returns a copy of the row with this key, or NULL. */
static HeapTuple
search_index(const SlCounterTable *table, bool scoped, const char *scope,
			 Snapshot snapshot)
{
	bool is_mvcc = IsMVCCSnapshot(snapshot);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], SL_COL_SCOPED + 1, BTEqualStrategyNumber, F_BOOLEQ,
				BoolGetDatum(scoped));
	ScanKeyInit(&keys[1], SL_COL_SCOPE + 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(scope));
	scan = systable_beginscan(table->rel, RelationGetRelid(table->index), true,
							  is_mvcc ? SnapshotAny : snapshot, lengthof(keys),
							  keys);
	tuple = heap_copytuple(is_mvcc ? next_visible(scan, snapshot) :
									 systable_getnext(scan));
	systable_endscan(scan);
	return tuple;
}

/* Returns a copy of a scope's row, or NULL. */
static HeapTuple
find_row(const SlCounterTable *table, const char *scope, Snapshot snapshot)
{
	HeapTuple tuple =
		IsMVCCSnapshot(snapshot) ? NULL : recall_row(table, scope, snapshot);

	return tuple ? tuple :
				   search_index(table, scope != NULL, scope ? scope : "",
								snapshot);
}

/*
 * Inserts a scope's row, unless somebody else has, or is doing so.  This
 * mirrors the speculative insertion of ON CONFLICT, in ExecInsert.
 */
static bool
try_to_insert(const SlCounterTable *table, const char *scope,
			  TupleTableSlot *slot)
{
	TransactionId xid = GetCurrentTransactionId();
	uint32 token = SpeculativeInsertionLockAcquire(xid);
	bool is_first = true;
	ListCell *cell;

	ExecForceStoreHeapTuple(make_tuple(table, (SlCounterRow){scope}), slot,
							true);
	table_tuple_insert_speculative(table->rel, slot, GetCurrentCommandId(true),
								   0, NULL, token);
	slot_getallattrs(slot);
	foreach(cell, table->indexes)
	{
		Relation index = lfirst(cell);

		if (index->rd_index->indisready)
			is_first &=
				index_insert(index, slot->tts_values, slot->tts_isnull,
							 &slot->tts_tid, table->rel, UNIQUE_CHECK_PARTIAL,
							 false, BuildIndexInfo(index));
	}
	table_tuple_complete_speculative(table->rel, slot, token, is_first);
	SpeculativeInsertionLockRelease(xid);
	return is_first;
}

/*
 * Makes one try for a scope's row, and returns whether the slot now holds it.
 */
static bool
try_to_lock(const SlCounterTable *table, const char *scope,
			TupleTableSlot *slot)
{
	SnapshotData dirty;
	TM_FailureData failure;
	HeapTuple tuple;
	TM_Result result;

	InitDirtySnapshot(dirty);
	if ((tuple = find_row(table, scope, &dirty)) == NULL)
		return try_to_insert(table, scope, slot);

	/* A row that is not yet committed cannot be locked. */
	if (TransactionIdIsValid(dirty.xmin))
	{
		if (!sl_may_wait())
			sl_report_busy_counter(table->sequence);
		if (dirty.speculativeToken != 0)
			SpeculativeInsertionWait(dirty.xmin, dirty.speculativeToken);
		else
			XactLockTableWait(dirty.xmin, table->rel, &tuple->t_self,
							  XLTW_Lock);
		return false;
	}

	/*
	 * A row that we have written ourselves is ours, and may be of this
	 * command.
	 */
	if (TransactionIdIsCurrentTransactionId(
			HeapTupleHeaderGetXmin(tuple->t_data)))
	{
		ExecForceStoreHeapTuple(tuple, slot, false);
		slot->tts_tid = tuple->t_self;
		return true;
	}

	result =
		table_tuple_lock(table->rel, &tuple->t_self, SnapshotSelf, slot,
						 GetCurrentCommandId(true), LockTupleNoKeyExclusive,
						 sl_may_wait() ? LockWaitBlock : LockWaitSkip,
						 TUPLE_LOCK_FLAG_FIND_LAST_VERSION, &failure);
	if (result == TM_WouldBlock)
		sl_report_busy_counter(table->sequence);
	return result == TM_Ok;
}

/*
 * Takes the right to draw in a scope, and returns its latest row.  If that is
 * unknown, the table is missing, and nothing is locked.
 */
SlCounterRow
sl_counter_lock(Oid sequence, const char *scope)
{
	TupleTableSlot *slot;
	SlCounterRow row;
	SlCounterTable table;

	if (!sl_open_counters(&table, sequence, RowExclusiveLock))
		return (SlCounterRow){scope, .is_unknown = true};
	slot = table_slot_create(table.rel, NULL);
	while (!try_to_lock(&table, scope, slot))
		CHECK_FOR_INTERRUPTS();
	remember_row(&table, &slot->tts_tid);
	row = read_tuple(&table, ExecFetchSlotHeapTuple(slot, false, NULL));
	ExecDropSingleTupleTableSlot(slot);
	sl_close_counters(&table);
	return row;
}

/* Returns a scope's latest committed row, or our own, and waits for nobody. */
SlCounterRow
sl_counter_read(Oid sequence, const char *scope)
{
	SlCounterRow row = {scope, .is_unknown = true};
	SlCounterTable table;

	if (sl_open_counters(&table, sequence, AccessShareLock))
	{
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
		HeapTuple tuple = find_row(&table, scope, snapshot);

		row = tuple ? read_tuple(&table, tuple) : (SlCounterRow){scope};
		UnregisterSnapshot(snapshot);
		sl_close_counters(&table);
	}
	return row;
}

/* Runs a statement whose parameters are the columns of a row. */
static void
run_for_row(const char *sql, Datum *values, const bool *nulls)
{
	Oid types[SL_NUM_COLS] = {BOOLOID, TEXTOID, INT8OID, INT8OID};
	char marks[SL_NUM_COLS];

	for (int i = 0; i < SL_NUM_COLS; i++)
		marks[i] = nulls[i] ? 'n' : ' ';
	if (SPI_execute_snapshot(SPI_prepare(sql, SL_NUM_COLS, types), values,
							 marks, GetLatestSnapshot(), InvalidSnapshot,
							 false, true, 0) < 0)
		elog(ERROR, "could not run \"%s\"", sql);
}

/* The triggers have not seen try_to_insert, so an UPDATE would not do. */
static void
replace_by_sql(void *arg)
{
	const Change *change = arg;
	Relation rel = change->table->rel;
	TupleDesc columns = RelationGetDescr(rel);
	const char *name = sl_relation_name(RelationGetRelid(rel));
	const char *const path[][2] = {
		{"search_path", psprintf("pg_catalog, %s, pg_temp",
								 quote_identifier(get_namespace_name(
									 RelationGetNamespace(rel))))}};
	Datum values[SL_NUM_COLS];
	bool nulls[SL_NUM_COLS];
	int context;
	Oid owner;

	/* sl_run_as undoes both. */
	(void) sl_fix_settings(path, lengthof(path));
	GetUserIdAndSecContext(&owner, &context);
	SetUserIdAndSecContext(owner, context | SECURITY_NOFORCE_RLS);

	SPI_connect();
	heap_deform_tuple(change->new ? change->new : change->old, columns, values,
					  nulls);
	run_for_row(psprintf("DELETE FROM %s WHERE (%s, %s) = ($1, $2)", name,
						 quote_identifier(NameStr(
							 TupleDescAttr(columns, SL_COL_SCOPED)->attname)),
						 quote_identifier(NameStr(
							 TupleDescAttr(columns, SL_COL_SCOPE)->attname))),
				values, nulls);
	if (change->new != NULL)
		run_for_row(psprintf("INSERT INTO %s VALUES ($1, $2, $3, $4)", name),
					values, nulls);
	SPI_finish();
}

/* Puts one row in the place of another.  Either may be NULL. */
static void
replace_row(const SlCounterTable *table, HeapTuple old, HeapTuple new)
{
	if (old == NULL && new == NULL)
		return;
	if (table->rel->trigdesc != NULL)
		sl_run_as(table->rel->rd_rel->relowner, replace_by_sql,
				  &(Change){table, old, new});
	else if (new == NULL)
		simple_heap_delete(table->rel, &old->t_self);
	else
	{
		if (old != NULL)
			CatalogTupleUpdate(table->rel, &old->t_self, new);
		else
			CatalogTupleInsert(table->rel, new);
		remember_row(table, &new->t_self);
	}
}

/*
 * Stores a row that this transaction has locked, in an earlier command.  The
 * table's owner may have deleted it since.  A scope without a value needs no
 * row.  Returns false if the table is missing.
 */
bool
sl_counter_write(Oid sequence, SlCounterRow row)
{
	SlCounterTable table;

	if (!sl_open_counters(&table, sequence, RowExclusiveLock))
		return false;
	replace_row(&table, find_row(&table, row.scope, SnapshotSelf),
				row.has_value || row.scope == NULL ? make_tuple(&table, row) :
													 NULL);
	sl_close_counters(&table);
	return true;
}

/* To be called for a new table that stands in for one that was lost */
void
sl_mark_scopes_lost(Oid sequence)
{
	Datum values[SL_NUM_COLS] = {BoolGetDatum(false),
								 CStringGetTextDatum(SL_LOST_MARK)};
	bool nulls[SL_NUM_COLS] = {
		[SL_COL_LAST_VALUE] = true, [SL_COL_ORIGIN] = true};
	SlCounterTable table;

	if (!sl_open_counters(&table, sequence, RowExclusiveLock))
		return;
	replace_row(&table, NULL,
				heap_form_tuple(RelationGetDescr(table.rel), values, nulls));
	sl_close_counters(&table);
}

/* Does the table stand in for one that was lost, and its scopes with it? */
bool
sl_scopes_were_lost(Oid sequence)
{
	SlCounterTable table;
	bool were_lost;

	if (!sl_open_counters(&table, sequence, AccessShareLock))
		return false;
	were_lost =
		search_index(&table, false, SL_LOST_MARK, SnapshotSelf) != NULL;
	sl_close_counters(&table);
	return were_lost;
}

/*
 * Calls a function for the row of each scope that has a value, as of a
 * snapshot or else as last committed, until it returns false.
 */
void
sl_counters_each(Oid sequence, Snapshot snapshot,
				 bool (*visit)(const SlCounterRow *row, void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch;
	SysScanDesc scan;
	HeapTuple tuple;
	SlCounterTable table;
	bool goes_on = true;

	if (!sl_open_counters(&table, sequence, AccessShareLock))
		return;
	scratch = AllocSetContextCreate(caller, "seqlocal counter",
									ALLOCSET_SMALL_SIZES);
	snapshot = RegisterSnapshot(snapshot ? snapshot : GetLatestSnapshot());
	scan =
		systable_beginscan(table.rel, InvalidOid, false, SnapshotAny, 0, NULL);
	while (goes_on && (tuple = next_visible(scan, snapshot)) != NULL)
	{
		SlCounterRow row;

		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		row = read_tuple(&table, tuple);
		if (row.scope != NULL && row.has_value)
			goes_on = visit(&row, arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	sl_close_counters(&table);
}

/*
 * Deletes every counter of a sequence that is locked against draws.
 *
 * A replication worker gets here only when its transaction ends.  The rows
 * that it has written by then are the publisher's from after the restart.
 */
void
sl_counters_delete(Oid sequence)
{
	Snapshot snapshot;
	SysScanDesc scan;
	HeapTuple tuple;
	SlCounterTable table;

	CommandCounterIncrement();
	if (!sl_open_counters(&table, sequence, RowExclusiveLock))
		return;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	PushActiveSnapshot(snapshot);
	scan =
		systable_beginscan(table.rel, InvalidOid, false, SnapshotAny, 0, NULL);
	while ((tuple = next_visible(scan, snapshot)) != NULL)
	{
		if (!IsLogicalWorker() || !TransactionIdIsCurrentTransactionId(
									  HeapTupleHeaderGetXmin(tuple->t_data)))
			replace_row(&table, tuple, NULL);
	}
	systable_endscan(scan);
	PopActiveSnapshot();
	UnregisterSnapshot(snapshot);
	sl_close_counters(&table);
	CommandCounterIncrement();
}
