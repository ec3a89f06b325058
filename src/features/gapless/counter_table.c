/*-------------------------------------------------------------------------
 *
 * counter_table.c
 *	  The table beside a sequence that holds its counters
 *
 * A counter is a row in an ordinary table, so the server does its rollback,
 * recovery, replication and two-phase commit.  The table has the sequence's
 * schema and owner, and is found by its name, which is all that a dump
 * preserves.
 *
 * We read and write it directly.  That needs no privilege on the table, runs
 * no trigger, and sees the latest version of a row whatever the isolation
 * level, so that no transaction fails to serialize over a counter.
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
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "features/gapless/counter_table.h"
#include "lib/compat.h"
#include "lib/lock.h"

enum
{
	SCOPED,
	SCOPE,
	LAST_VALUE,
	ORIGIN,
	NUM_COLUMNS
};

/* Only a scan of the index clears old versions from a row's page. */
#define RECALLS_PER_SCAN 32

typedef struct Table
{
	Oid sequence;
	Relation rel;
	List *indexes;
	Relation index; /* the primary key */
	LOCKMODE mode;	/* to release on closing */
} Table;

static ItemPointerData last_row; /* see remember_row */

/* A name that has to be shortened gets a hash of the whole, to stay unique. */
char *
sl_counter_table_name(Oid sequence)
{
	const char *name = get_rel_name(sequence);
	int room = NAMEDATALEN - sizeof(SL_COUNTERS_SUFFIX);
	uint32 hash = 0;

	if (name == NULL || strlen(name) <= room)
		return name ? psprintf("%s" SL_COUNTERS_SUFFIX, name) : NULL;

	/* The server's hash functions differ between processors. */
	for (const char *c = name; *c != '\0'; c++)
		hash = hash * 31 + (unsigned char) *c;
	return psprintf("%.*s%08x" SL_COUNTERS_SUFFIX,
					pg_mbcliplen(name, strlen(name), room - 8), name, hash);
}

/* Returns InvalidOid if no relation has the name. */
Oid
sl_find_counter_table(Oid sequence)
{
	const char *name = sl_counter_table_name(sequence);

	return name ? get_relname_relid(name, get_rel_namespace(sequence)) :
				  InvalidOid;
}

/* Does a relation have the columns of a table of counters? */
bool
sl_is_counter_table(Relation rel)
{
	static const Oid types[NUM_COLUMNS] = {BOOLOID, TEXTOID, INT8OID, INT8OID};
	TupleDesc columns = RelationGetDescr(rel);

	if (rel->rd_rel->relkind != RELKIND_RELATION ||
		rel->rd_rel->relam != HEAP_TABLE_AM_OID ||
		columns->natts != NUM_COLUMNS)
		return false;
	for (int i = 0; i < NUM_COLUMNS; i++)
	{
		if (TupleDescAttr(columns, i)->atttypid != types[i] ||
			TupleDescAttr(columns, i)->attgenerated)
			return false;
	}
	return TupleDescAttr(columns, SCOPE)->attcollation == C_COLLATION_OID &&
		   !TupleDescAttr(columns, LAST_VALUE)->attnotnull;
}

static void
report_busy(Oid sequence)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("a counter of sequence \"%s\" is in use",
				   get_rel_name(sequence)));
}

/* Opens the table or one of its indexes, or returns NULL if it is gone. */
static Relation
open_part(Oid sequence, Oid relid, LOCKMODE mode)
{
	Relation rel;

	if (sl_may_wait())
		return try_relation_open(relid, mode);
	if (!sl_try_lock(relid, mode))
		report_busy(sequence);
	rel = try_relation_open(relid, mode);
	UnlockRelationOid(relid, mode);
	return rel;
}

static bool
is_key(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID &&
		   index->rd_index->indnatts == 2 &&
		   index->rd_index->indkey.values[0] == SCOPED + 1 &&
		   index->rd_index->indkey.values[1] == SCOPE + 1 &&
		   index->rd_index->indisunique && index->rd_index->indimmediate &&
		   RelationGetIndexPredicate(index) == NIL;
}

/*
 * Opens the indexes, and returns whether they are the primary key and copies
 * of it, as REINDEX CONCURRENTLY makes.  We could not keep others up to date.
 */
static bool
open_indexes(Table *table, LOCKMODE mode)
{
	List *oids = RelationGetIndexList(table->rel);
	Oid primary = table->rel->rd_pkindex;
	bool all_fit = true;
	ListCell *cell;

	foreach(cell, oids)
	{
		Relation index = open_part(table->sequence, lfirst_oid(cell), mode);

		if (index == NULL)
			continue;
		table->indexes = lappend(table->indexes, index);
		all_fit &= is_key(index);
		if (lfirst_oid(cell) == primary)
			table->index = index;
	}
	return all_fit && table->index != NULL;
}

static void
close_table(Table *table)
{
	ListCell *cell;

	foreach(cell, table->indexes)
		index_close(lfirst(cell), table->mode);
	relation_close(table->rel, table->mode);
}

/*
 * Opens a sequence's counters.  A writer fails unless they are in order.  For
 * a reader, who keeps no lock, there are then none.
 */
static bool
open_table(Table *table, Oid sequence, LOCKMODE mode)
{
	Oid relid = sl_find_counter_table(sequence);
	Relation rel = OidIsValid(relid) ? open_part(sequence, relid, mode) : NULL;

	*table = (Table){sequence, rel,
					 .mode = mode == AccessShareLock ? mode : NoLock};
	if (rel != NULL && sl_is_counter_table(rel) &&
		rel->rd_rel->relpersistence == get_rel_persistence(sequence) &&
		rel->rd_rel->relowner == GetSysCacheOid1(RELOID,
												 Anum_pg_class_relowner,
												 ObjectIdGetDatum(sequence)) &&
		open_indexes(table, mode))
		return true;

	if (mode != AccessShareLock)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("sequence \"%s\" has no usable table of counters",
				   get_rel_name(sequence)),
			errdetail(
				"Table \"%s\" must have its schema, owner and persistence, and the columns and the one index that it was made with.",
				sl_counter_table_name(sequence)),
			errhint(
				"If the table is missing, restore it, or have ALTER SEQUENCE ... SET ACCESS METHOD make a new one."));
	if (rel != NULL)
		close_table(table);
	return false;
}

/* Tells this sequence from its copies in a restored or replicated database. */
static int64
origin_of(const Table *table)
{
	return (int64) (GetSystemIdentifier() +
					((uint64) MyDatabaseId << 32 | table->sequence) * 1000003);
}

static HeapTuple
make_tuple(const Table *table, SlCounterRow row)
{
	Datum values[NUM_COLUMNS] = {
		BoolGetDatum(row.scope != NULL),
		CStringGetTextDatum(row.scope ? row.scope : ""),
		Int64GetDatum(row.value), Int64GetDatum(origin_of(table))};
	bool nulls[NUM_COLUMNS] = {[LAST_VALUE] = !row.has_value};

	return heap_form_tuple(RelationGetDescr(table->rel), values, nulls);
}

static SlCounterRow
read_tuple(const Table *table, HeapTuple tuple)
{
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];

	heap_deform_tuple(tuple, RelationGetDescr(table->rel), values, nulls);
	return (SlCounterRow){
		DatumGetBool(values[SCOPED]) ? TextDatumGetCString(values[SCOPE]) :
									   NULL,
		!nulls[LAST_VALUE],
		nulls[LAST_VALUE] ? 0 : DatumGetInt64(values[LAST_VALUE]),
		nulls[ORIGIN] || DatumGetInt64(values[ORIGIN]) != origin_of(table)};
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
remember_row(const Table *table, const ItemPointerData *tid)
{
	last_row = *tid;
	RelationSetTargetBlock(table->rel, ItemPointerGetBlockNumber(tid));
}

/* Returns a copy of the row in that place, if it is the scope's, or NULL. */
static HeapTuple
recall_row(const Table *table, const char *scope, Snapshot snapshot)
{
	static uint8 uses = 0;
	HeapTupleData tuple = {.t_self = last_row};
	const char *found;
	HeapTuple copy;
	Buffer buffer;

	if (++uses % RECALLS_PER_SCAN == 0 || !ItemPointerIsValid(&last_row) ||
		RelationGetTargetBlock(table->rel) !=
			ItemPointerGetBlockNumber(&last_row) ||
		!heap_fetch(table->rel, snapshot, &tuple, &buffer, false))
		return NULL;
	copy = heap_copytuple(&tuple);
	ReleaseBuffer(buffer);
	found = read_tuple(table, copy).scope;
	return (found && scope ? strcmp(found, scope) == 0 : found == scope) ?
			   copy :
			   NULL;
}

/* Returns a copy of a scope's row, or NULL. */
static HeapTuple
find_row(const Table *table, const char *scope, Snapshot snapshot)
{
	bool is_mvcc = IsMVCCSnapshot(snapshot);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple = is_mvcc ? NULL : recall_row(table, scope, snapshot);

	if (tuple != NULL)
		return tuple;
	ScanKeyInit(&keys[0], SCOPED + 1, BTEqualStrategyNumber, F_BOOLEQ,
				BoolGetDatum(scope != NULL));
	ScanKeyInit(&keys[1], SCOPE + 1, BTEqualStrategyNumber, F_TEXTEQ,
				CStringGetTextDatum(scope ? scope : ""));
	scan = systable_beginscan(table->rel, RelationGetRelid(table->index), true,
							  is_mvcc ? SnapshotAny : snapshot, lengthof(keys),
							  keys);
	tuple = heap_copytuple(is_mvcc ? next_visible(scan, snapshot) :
									 systable_getnext(scan));
	systable_endscan(scan);
	return tuple;
}

/*
 * Inserts a scope's row, unless somebody else has, or is doing so.  This
 * mirrors the speculative insertion of ON CONFLICT, in ExecInsert.
 */
static bool
try_to_insert(const Table *table, const char *scope, TupleTableSlot *slot)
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
try_to_lock(const Table *table, const char *scope, TupleTableSlot *slot)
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
			report_busy(table->sequence);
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
		report_busy(table->sequence);
	return result == TM_Ok;
}

/* Takes the right to draw in a scope, and returns its latest row. */
SlCounterRow
sl_counter_lock(Oid sequence, const char *scope)
{
	TupleTableSlot *slot;
	SlCounterRow row;
	Table table;

	(void) open_table(&table, sequence, RowExclusiveLock);
	slot = table_slot_create(table.rel, NULL);
	while (!try_to_lock(&table, scope, slot))
		CHECK_FOR_INTERRUPTS();
	remember_row(&table, &slot->tts_tid);
	row = read_tuple(&table, ExecFetchSlotHeapTuple(slot, false, NULL));
	ExecDropSingleTupleTableSlot(slot);
	close_table(&table);
	return row;
}

/* Returns a scope's latest committed row, or our own, and waits for nobody. */
SlCounterRow
sl_counter_read(Oid sequence, const char *scope)
{
	SlCounterRow row = {scope, .is_unknown = true};
	Table table;

	if (open_table(&table, sequence, AccessShareLock))
	{
		Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
		HeapTuple tuple = find_row(&table, scope, snapshot);

		row = tuple ? read_tuple(&table, tuple) : (SlCounterRow){scope};
		UnregisterSnapshot(snapshot);
		close_table(&table);
	}
	return row;
}

/*
 * Stores a row that this transaction has locked, in an earlier command.  The
 * table's owner may have deleted it since.
 */
void
sl_counter_write(Oid sequence, SlCounterRow row)
{
	HeapTuple old;
	HeapTuple tuple;
	Table table;

	(void) open_table(&table, sequence, RowExclusiveLock);
	tuple = make_tuple(&table, row);
	if ((old = find_row(&table, row.scope, SnapshotSelf)) != NULL)
		CatalogTupleUpdate(table.rel, &old->t_self, tuple);
	else
		CatalogTupleInsert(table.rel, tuple);
	remember_row(&table, &tuple->t_self);
	close_table(&table);
}

/*
 * Calls a function for the latest committed row of each scope that has a
 * value.
 */
void
sl_counters_each(Oid sequence,
				 void (*visit)(const SlCounterRow *row, void *arg), void *arg)
{
	Snapshot snapshot;
	SysScanDesc scan;
	HeapTuple tuple;
	Table table;

	if (!open_table(&table, sequence, AccessShareLock))
		return;
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	scan =
		systable_beginscan(table.rel, InvalidOid, false, SnapshotAny, 0, NULL);
	while ((tuple = next_visible(scan, snapshot)) != NULL)
	{
		SlCounterRow row = read_tuple(&table, tuple);

		CHECK_FOR_INTERRUPTS();
		if (row.scope != NULL && row.has_value)
			visit(&row, arg);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);
	close_table(&table);
}

/* Deletes every counter of a sequence that is locked against draws. */
void
sl_counters_delete(Oid sequence)
{
	Snapshot snapshot;
	SysScanDesc scan;
	HeapTuple tuple;
	Table table;

	CommandCounterIncrement();
	(void) open_table(&table, sequence, RowExclusiveLock);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	PushActiveSnapshot(snapshot);
	scan =
		systable_beginscan(table.rel, InvalidOid, false, SnapshotAny, 0, NULL);
	while ((tuple = next_visible(scan, snapshot)) != NULL)
		simple_heap_delete(table.rel, &tuple->t_self);
	systable_endscan(scan);
	PopActiveSnapshot();
	UnregisterSnapshot(snapshot);
	close_table(&table);
	CommandCounterIncrement();
}
