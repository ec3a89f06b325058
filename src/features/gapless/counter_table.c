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
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "executor/spi.h"
#include "mb/pg_wchar.h"
#include "replication/logicalworker.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "features/gapless/counter_table.h"
#include "features/gapless/generation.h"
#include "features/gapless/scopes.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"
#include "lib/run.h"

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

/* For replace_by_sql */
typedef struct Change
{
	const Table *table;
	HeapTuple old;
	HeapTuple new;
} Change;

/* The last table that open_table has accepted */
static struct
{
	Oid sequence;
	Oid table;
	uint64 generation;
} approved;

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

/* The table that is recorded as a sequence's, or InvalidOid */
Oid
sl_linked_table(Oid sequence)
{
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, sequence, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == RelationRelationId &&
			row->deptype == DEPENDENCY_AUTO &&
			get_rel_relkind(row->objid) == RELKIND_RELATION)
			return row->objid;
	}
	return InvalidOid;
}

/* Has nothing changed since a sequence's table was last found in order? */
static bool
is_approved(Oid sequence)
{
	return approved.sequence == sequence &&
		   approved.generation == sl_gapless_generation();
}

/* The table with the right name, or else the one that has lost that name */
static Oid
table_of(Oid sequence)
{
	Oid table = is_approved(sequence) ? approved.table :
										sl_find_counter_table(sequence);

	return OidIsValid(table) ? table : sl_linked_table(sequence);
}

bool
sl_counters_are_missing(Oid sequence)
{
	return !OidIsValid(table_of(sequence));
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

void
sl_report_busy_counter(Oid sequence)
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
		sl_report_busy_counter(sequence);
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

static bool
is_in_order(Relation rel, Oid sequence)
{
	return sl_is_counter_table(rel) &&
		   rel->rd_rel->relpersistence == get_rel_persistence(sequence) &&
		   rel->rd_rel->relowner == sl_relation_owner(sequence);
}

/*
 * Opens a sequence's counters, or returns false if they are missing.  A writer
 * fails unless they are in order.  For a reader, who keeps no lock, there are
 * then none.
 */
static bool
open_table(Table *table, Oid sequence, LOCKMODE mode)
{
	uint64 generation = sl_gapless_generation();
	Oid relid = table_of(sequence);
	Relation rel = OidIsValid(relid) ? open_part(sequence, relid, mode) : NULL;

	if (rel == NULL)
		return false;
	*table = (Table){sequence, rel,
					 .mode = mode == AccessShareLock ? mode : NoLock};
	if ((is_approved(sequence) || is_in_order(rel, sequence)) &&
		open_indexes(table, mode))
	{
		approved.sequence = sequence;
		approved.table = relid;
		approved.generation = generation;
		return true;
	}

	if (mode != AccessShareLock)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("sequence \"%s\" has no usable table of counters",
				   get_rel_name(sequence)),
			errdetail(
				"Table \"%s\" must have its schema, owner and persistence, and the columns and the one index that it was made with.",
				RelationGetRelationName(rel)));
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
search_index(const Table *table, bool scoped, const char *scope,
			 Snapshot snapshot)
{
	bool is_mvcc = IsMVCCSnapshot(snapshot);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], SCOPED + 1, BTEqualStrategyNumber, F_BOOLEQ,
				BoolGetDatum(scoped));
	ScanKeyInit(&keys[1], SCOPE + 1, BTEqualStrategyNumber, F_TEXTEQ,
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
find_row(const Table *table, const char *scope, Snapshot snapshot)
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
	Table table;

	if (!open_table(&table, sequence, RowExclusiveLock))
		return (SlCounterRow){scope, .is_unknown = true};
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

/* Runs a statement whose parameters are the columns of a row. */
static void
run_for_row(const char *sql, Datum *values, const bool *nulls)
{
	Oid types[NUM_COLUMNS] = {BOOLOID, TEXTOID, INT8OID, INT8OID};
	char marks[NUM_COLUMNS];

	for (int i = 0; i < NUM_COLUMNS; i++)
		marks[i] = nulls[i] ? 'n' : ' ';
	if (SPI_execute_snapshot(SPI_prepare(sql, NUM_COLUMNS, types), values,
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
	Datum values[NUM_COLUMNS];
	bool nulls[NUM_COLUMNS];
	int context;
	Oid owner;

	/* sl_run_as undoes both. */
	(void) sl_fix_settings(path, lengthof(path));
	GetUserIdAndSecContext(&owner, &context);
	SetUserIdAndSecContext(owner, context | SECURITY_NOFORCE_RLS);

	SPI_connect();
	heap_deform_tuple(change->new ? change->new : change->old, columns, values,
					  nulls);
	run_for_row(
		psprintf(
			"DELETE FROM %s WHERE (%s, %s) = ($1, $2)", name,
			quote_identifier(NameStr(TupleDescAttr(columns, SCOPED)->attname)),
			quote_identifier(NameStr(TupleDescAttr(columns, SCOPE)->attname))),
		values, nulls);
	if (change->new != NULL)
		run_for_row(psprintf("INSERT INTO %s VALUES ($1, $2, $3, $4)", name),
					values, nulls);
	SPI_finish();
}

/* Puts one row in the place of another.  Either may be NULL. */
static void
replace_row(const Table *table, HeapTuple old, HeapTuple new)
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
	Table table;

	if (!open_table(&table, sequence, RowExclusiveLock))
		return false;
	replace_row(&table, find_row(&table, row.scope, SnapshotSelf),
				row.has_value || row.scope == NULL ? make_tuple(&table, row) :
													 NULL);
	close_table(&table);
	return true;
}

/* To be called for a new table that stands in for one that was lost */
void
sl_mark_scopes_lost(Oid sequence)
{
	Datum values[NUM_COLUMNS] = {BoolGetDatum(false),
								 CStringGetTextDatum(SL_LOST_MARK)};
	bool nulls[NUM_COLUMNS] = {[LAST_VALUE] = true, [ORIGIN] = true};
	Table table;

	if (!open_table(&table, sequence, RowExclusiveLock))
		return;
	replace_row(&table, NULL,
				heap_form_tuple(RelationGetDescr(table.rel), values, nulls));
	close_table(&table);
}

/* Does the table stand in for one that was lost, and its scopes with it? */
bool
sl_scopes_were_lost(Oid sequence)
{
	Table table;
	bool were_lost;

	if (!open_table(&table, sequence, AccessShareLock))
		return false;
	were_lost =
		search_index(&table, false, SL_LOST_MARK, SnapshotSelf) != NULL;
	close_table(&table);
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
	Table table;
	bool goes_on = true;

	if (!open_table(&table, sequence, AccessShareLock))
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
	close_table(&table);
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
	Table table;

	CommandCounterIncrement();
	if (!open_table(&table, sequence, RowExclusiveLock))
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
	close_table(&table);
	CommandCounterIncrement();
}
