/*-------------------------------------------------------------------------
 *
 * storage.c
 *	  Setting the rows of tables aside, and carrying them over
 *
 * The commands run on empty tables, so they take no time, and an obstacle
 * shows before any row is read.  A table is emptied as by TRUNCATE, which
 * leaves its old file in place until the commit.  Its TOAST table is cut loose
 * meanwhile, since ALTER TABLE would drop that, and the old rows point into
 * it.
 *
 * Afterwards we do what VACUUM FULL does, but read from the old file, and
 * convert each row.  That keeps every version of a row that a snapshot may
 * still see, with its transaction ids, where ALTER TABLE would show such a
 * snapshot an empty table.  Nothing is computed again, so generated columns
 * and materialized views keep their values.
 *
 * The caller holds exclusive locks on the tables, and on their TOAST tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/multixact.h"
#include "access/rewriteheap.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/pg_constraint.h"
#include "commands/matview.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "parser/parse_coerce.h"
#include "storage/predicate.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/storage.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

/* A run that rewrites this many blocks reports its progress. */
#define LONG_RUN (8 * 1024 * 1024 / BLCKSZ)

/* Where a column gets its value from */
typedef struct Source
{
	int index;		  /* among the old columns; negative for a dropped one */
	Expr *conversion; /* of a CaseTestExpr, or NULL if the type is the same */
	ExprState *state;
	bool is_newly_not_null;
} Source;

typedef struct Store
{
	char *description;

	/* As the relation was */
	FormData_pg_class class;
	RelFileLocator file;
	BlockNumber blocks;
	TupleDesc desc;
	TransactionId horizon; /* no snapshot is older than this */

	Oid relid;		 /* as it is now; a materialized view has another OID */
	Source *sources; /* one for each of its present columns */
	Oid copy;		 /* the table that the rows are written to */
} Store;

/* The state of one table's copying */
typedef struct Copy
{
	const Store *store;
	TupleDesc desc;
	RewriteState rewrite;
	ExprContext *context;
	Datum old_values[MaxHeapAttributeNumber];
	bool old_nulls[MaxHeapAttributeNumber];
	Datum values[MaxHeapAttributeNumber];
	bool nulls[MaxHeapAttributeNumber];
} Copy;

/*
 * No other session can see a temporary table, so that is left to ALTER TABLE.
 */
static List *
add_if_stored(List *relids, Oid relid)
{
	FormData_pg_class class;

	if (sl_read_class(relid, &class) && RELKIND_HAS_TABLE_AM(class.relkind) &&
		class.relispopulated && class.relpersistence != RELPERSISTENCE_TEMP)
		return list_append_unique_oid(relids, relid);
	return relids;
}

/* The relations whose rows a command would read or lose */
List *
sl_widen_stored_relations(const SlWidening *plan)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (column->is_narrow || column->is_readded)
			relids = add_if_stored(relids, column->class.oid);
	}
	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		if (dependent->address.classId == RelationRelationId ||
			(dependent->address.classId == ConstraintRelationId &&
			 (char) GetSysCacheOid1(
				 CONSTROID, Anum_pg_constraint_contype,
				 ObjectIdGetDatum(dependent->address.objectId)) !=
				 CONSTRAINT_FOREIGN))
			relids = add_if_stored(relids, dependent->relid);
	}
	return relids;
}

static void
rename_toast(Oid toast, const char *name)
{
	RenameRelationInternal(toast, name, true, false);
	RenameRelationInternal(toast_get_valid_index(toast, AccessExclusiveLock),
						   psprintf("%s_index", name), true, true);
}

/*
 * Gives a table a TOAST table, or none, and the bounds of the transaction ids
 * in its rows.  The TOAST table that it had is left without an owner.
 */
static void
relink(Oid relid, Oid toast, const FormData_pg_class *bounds)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));
	Form_pg_class class;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	class = (Form_pg_class) GETSTRUCT(tuple);
	if (OidIsValid(class->reltoastrelid))
		(void) deleteDependencyRecordsForClass(
			RelationRelationId, class->reltoastrelid, RelationRelationId,
			DEPENDENCY_INTERNAL);
	if (OidIsValid(toast))
		recordDependencyOn(&(ObjectAddress){RelationRelationId, toast, 0},
						   &(ObjectAddress){RelationRelationId, relid, 0},
						   DEPENDENCY_INTERNAL);
	class->reltoastrelid = toast;
	class->relfrozenxid = bounds->relfrozenxid;
	class->relminmxid = bounds->relminmxid;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

/*
 * ALTER TABLE rebuilds every index, and makes it valid if it can.  Without
 * rows it always could.
 */
static void
refuse_invalid_indexes(Relation table)
{
	ListCell *cell;

	foreach(cell,
			sl_catalog_rows(IndexRelationId, IndexIndrelidIndexId,
							Anum_pg_index_indrelid, RelationGetRelid(table)))
	{
		Form_pg_index index = lfirst(cell);

		if (!index->indisvalid)
			sl_widen_obstacle(
				psprintf("index %s", sl_relation_name(index->indexrelid)),
				"It is not valid.", "Drop it, or rebuild it by REINDEX.");
	}
}

static void
set_aside(void *arg)
{
	Store *store = arg;
	Relation table = table_open(store->relid, NoLock);
	Oid toast = table->rd_rel->reltoastrelid;

	if (table->rd_tableam != GetHeapamTableAmRoutine())
		sl_widen_obstacle(
			store->description,
			"Its access method cannot keep the rows for older snapshots.",
			"Change it to \"heap\" first.");
	CheckTableNotInUse(table, "widen");
	refuse_invalid_indexes(table);

	store->file = sl_relation_locator(table);
	store->blocks = RelationGetNumberOfBlocks(table);
	store->desc = CreateTupleDescCopyConstr(RelationGetDescr(table));

	/*
	 * The server takes it that no other session can see a relation that this
	 * transaction has made.  But we may have carried rows over into it.
	 */
	store->horizon = GetOldestNonRemovableTransactionId(
		RELATION_IS_LOCAL(table) ? NULL : table);

	TransferPredicateLocksToHeapRelation(table);
	RelationSetNewRelfilenumber(table, table->rd_rel->relpersistence);
	table_close(table, NoLock);

	if (OidIsValid(toast))
	{
		relink(store->relid, InvalidOid, &store->class);
		rename_toast(toast, psprintf("pg_toast_%u_narrow", store->relid));
		CommandCounterIncrement();
	}
	(void) sl_reindex(store->relid);
}

static void
run_as_owner(const SlWidening *plan, Store *store, SlTask task,
			 void (*action)(void *arg))
{
	sl_widen_run(
		sl_widen_runner(plan, store->class.relowner, task, store->relid),
		action, store);
}

/* Empties the relations, and returns what it takes to fill them again. */
List *
sl_widen_set_aside(const SlWidening *plan)
{
	List *stores = NIL;
	ListCell *cell;

	foreach(cell, plan->stored)
	{
		Store *store = palloc0(sizeof(Store));

		store->relid = lfirst_oid(cell);
		store->description = getObjectDescription(
			&(ObjectAddress){RelationRelationId, store->relid, 0}, false);
		if (!sl_read_class(store->relid, &store->class))
			elog(ERROR, "cache lookup failed for relation %u", store->relid);
		run_as_owner(plan, store, SL_TASK_READ_ROWS, set_aside);
		stores = lappend(stores, store);
	}
	return stores;
}

/* Goes by name, since a generated column has another number now. */
static Source
find_source(const Store *store, Form_pg_attribute column, int start)
{
	if (column->attisdropped)
		return (Source){.index = -1};
	for (int i = 0; i < store->desc->natts; i++)
	{
		int index = (start + i) % store->desc->natts;
		Form_pg_attribute old = TupleDescAttr(store->desc, index);
		Source source = {.index = index,
						 .is_newly_not_null =
							 column->attnotnull && !old->attnotnull};
		CaseTestExpr *value;

		if (old->attisdropped ||
			strcmp(NameStr(old->attname), NameStr(column->attname)) != 0)
			continue;
		if (old->atttypid == column->atttypid)
			return source;

		value = makeNode(CaseTestExpr);
		value->typeId = getBaseType(old->atttypid);
		value->typeMod = -1;

		/* A cast from an array of a domain could be a user's function. */
		if (type_is_array(value->typeId))
			value->typeId =
				get_array_type(getBaseType(get_element_type(value->typeId)));
		if (value->typeId >= FirstNormalObjectId)
			break;
		source.conversion = (Expr *) coerce_to_target_type(
			NULL, (Node *) value, value->typeId, column->atttypid, -1,
			COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
		if (source.conversion != NULL)
			return source;
		break;
	}
	sl_widen_obstacle(
		store->description,
		psprintf("The values of column \"%s\" cannot be carried over.",
				 NameStr(column->attname)),
		NULL);
	pg_unreachable();
}

static void
prepare_copy(void *arg)
{
	Store *store = arg;
	Relation table = table_open(store->relid, NoLock);
	TupleDesc desc = RelationGetDescr(table);
	FormData_pg_class class = *table->rd_rel;
	Oid toast = store->class.reltoastrelid;

	if (RelationGetNumberOfBlocks(table) > 0)
		sl_widen_obstacle(
			store->description,
			"It got new rows while the old ones were set aside.",
			"If an event trigger changes it, disable that meanwhile.");
	store->sources = palloc(desc->natts * sizeof(Source));
	for (int i = 0; i < desc->natts; i++)
		store->sources[i] = find_source(store, TupleDescAttr(desc, i), i);
	if (class.relkind == RELKIND_MATVIEW)
		SetMatViewPopulatedState(table, true);
	table_close(table, NoLock);

	relink(store->relid, OidIsValid(toast) ? toast : class.reltoastrelid,
		   &store->class);
	if (OidIsValid(toast))
	{
		if (OidIsValid(class.reltoastrelid))
			performDeletion(
				&(ObjectAddress){RelationRelationId, class.reltoastrelid, 0},
				DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		rename_toast(toast, psprintf("pg_toast_%u", store->relid));
		CommandCounterIncrement();
	}
	store->copy = make_new_heap(store->relid, class.reltablespace, class.relam,
								class.relpersistence, AccessExclusiveLock);
}

/*
 * Does all that could meet an obstacle, for every table, before any is read.
 */
void
sl_widen_prepare_copies(const SlWidening *plan, const List *stores)
{
	ListCell *cell;

	foreach(cell, stores)
	{
		Store *store = lfirst(cell);

		store->relid =
			sl_widen_successor(plan, RelationRelationId, store->relid);
		run_as_owner(plan, store, SL_TASK_DEFINE, prepare_copy);
	}
}

static void
copy_row(Copy *copy, HeapTuple row)
{
	heap_deform_tuple(row, copy->store->desc, copy->old_values,
					  copy->old_nulls);
	for (int i = 0; i < copy->desc->natts; i++)
	{
		const Source *source = &copy->store->sources[i];

		copy->nulls[i] = source->index < 0 || copy->old_nulls[source->index];
		if (copy->nulls[i])
		{
			/* A column can hold nulls in spite of its domain. */
			if (source->is_newly_not_null)
				ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
						errmsg("column \"%s\" of %s contains null values",
							   NameStr(TupleDescAttr(copy->desc, i)->attname),
							   copy->store->description));
			continue;
		}
		copy->values[i] = copy->old_values[source->index];
		if (source->state != NULL)
		{
			copy->context->caseValue_datum = copy->values[i];
			copy->context->caseValue_isNull = false;
			copy->values[i] =
				ExecEvalExpr(source->state, copy->context, &copy->nulls[i]);
		}
	}
	rewrite_heap_tuple(copy->rewrite, row,
					   heap_form_tuple(copy->desc, copy->values, copy->nulls));
}

/* Our lock on the table keeps the page as it is, except for hint bits. */
static void
copy_block(Copy *copy, BlockNumber block, BufferAccessStrategy strategy)
{
	const Store *store = copy->store;
	Buffer buffer = ReadBufferWithoutRelcache(
		store->file, MAIN_FORKNUM, block, RBM_NORMAL, strategy,
		store->class.relpersistence == RELPERSISTENCE_PERMANENT);
	Page page = BufferGetPage(buffer);
	HeapTupleData rows[MaxHeapTuplesPerPage];
	bool is_dead[MaxHeapTuplesPerPage];
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		ItemId item = PageGetItemId(page, offset);

		if (!ItemIdIsNormal(item))
			continue;
		if (count == MaxHeapTuplesPerPage)
			elog(ERROR, "too many rows in block %u of %s", block,
				 store->description);
		rows[count] = (HeapTupleData){
			.t_len = ItemIdGetLength(item),
			.t_tableOid = store->relid,
			.t_data = (HeapTupleHeader) PageGetItem(page, item)};
		ItemPointerSet(&rows[count].t_self, block, offset);
		is_dead[count] = HeapTupleSatisfiesVacuum(&rows[count], store->horizon,
												  buffer) == HEAPTUPLE_DEAD;
		count++;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	for (int i = 0; i < count; i++)
	{
		CHECK_FOR_INTERRUPTS();
		if (is_dead[i])
			(void) rewrite_heap_dead_tuple(copy->rewrite, &rows[i]);
		else
			copy_row(copy, &rows[i]);
		ResetExprContext(copy->context);
	}
	ReleaseBuffer(buffer);
}

/*
 * A standby that sends no feedback may have a snapshot from before the
 * horizon.  It would miss the rows that we have left out, and see those that
 * we have frozen.  This record of B-trees does nothing but end such snapshots,
 * with the usual recovery conflict.
 */
static void
log_conflict(Relation table, TransactionId horizon)
{
	FullTransactionId next = ReadNextFullTransactionId();
	FullTransactionId last = FullTransactionIdFromU64(
		U64FromFullTransactionId(next) -
		(uint32) (XidFromFullTransactionId(next) - horizon));
	xl_btree_reuse_page record;

	if (!XLogStandbyInfoActive() || !RelationNeedsWAL(table))
		return;
	FullTransactionIdRetreat(&last);
	record = sl_conflict_record(sl_relation_locator(table), last);
	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeReusePage);
	(void) XLogInsert(RM_BTREE_ID, XLOG_BTREE_REUSE_PAGE);
}

/* Mirrors what VACUUM FULL does around the copying; see copy_table_data. */
static void
copy_table(void *arg)
{
	Store *store = arg;
	Relation table = table_open(store->relid, NoLock);
	Relation target = table_open(store->copy, NoLock);
	bool has_toast = OidIsValid(table->rd_rel->reltoastrelid) &&
					 OidIsValid(target->rd_rel->reltoastrelid);

	TransactionId frozen =
		TransactionIdPrecedes(store->horizon, store->class.relfrozenxid) ?
			store->class.relfrozenxid :
			store->horizon;
	MultiXactId multi = GetOldestMultiXactId();
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Copy *copy = palloc0(sizeof(Copy));

	if (MultiXactIdPrecedes(multi, store->class.relminmxid))
		multi = store->class.relminmxid;

	/* Versions of a row that share a toasted value go on sharing it. */
	if (has_toast)
		target->rd_toastoid = table->rd_rel->reltoastrelid;

	copy->store = store;
	copy->desc = RelationGetDescr(target);
	copy->context = GetPerTupleExprContext(estate);
	copy->rewrite =
		begin_heap_rewrite(table, target, store->horizon, frozen, multi);
	for (int i = 0; i < copy->desc->natts; i++)
		store->sources[i].state =
			ExecPrepareExpr(store->sources[i].conversion, estate);

	MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	for (BlockNumber block = 0; block < store->blocks; block++)
	{
		CHECK_FOR_INTERRUPTS();
		copy_block(copy, block, strategy);
	}
	MemoryContextSwitchTo(caller);
	end_heap_rewrite(copy->rewrite);
	FreeExecutorState(estate);
	FreeAccessStrategy(strategy);

	if (store->blocks > 0)
		log_conflict(table, frozen);
	target->rd_toastoid = InvalidOid;
	table_close(target, NoLock);
	table_close(table, NoLock);

	sl_finish_heap_swap(store->relid, store->copy, has_toast, frozen, multi,
						store->class.relpersistence);
	CommandCounterIncrement();
}

/*
 * Fills the tables and builds their indexes.  A dry run leaves out the rows.
 * The function of an index may read any table, so no user's code runs until
 * all are full.
 */
void
sl_widen_copy(const SlWidening *plan, const List *stores, bool with_rows)
{
	uint64 blocks = 0;
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, stores)
	{
		Store *store = lfirst(cell);

		if (!with_rows)
			store->blocks = 0;
		blocks += store->blocks;
	}
	foreach(cell, stores)
	{
		Store *store = lfirst(cell);

		if (blocks >= LONG_RUN)
			ereport(NOTICE,
					errmsg("rewriting %s (%d of %d)", store->description,
						   foreach_current_index(cell) + 1,
						   list_length(stores)));
		indexes = list_concat(indexes, sl_widen_hide_indexes(store->relid));
		run_as_owner(plan, store, SL_TASK_PARSE, copy_table);
	}
	if (blocks >= LONG_RUN)
		ereport(NOTICE, errmsg("rebuilding indexes"));
	sl_widen_build_indexes(plan, indexes);
}
