/*-------------------------------------------------------------------------
 *
 * copy.c
 *	  Copying the rows that were set aside into the widened tables
 *
 * We do what VACUUM FULL does, but read from the old file, and convert each
 * row.  That keeps every version of a row that a snapshot may still see, with
 * its transaction ids, where ALTER TABLE would show such a snapshot an empty
 * table.  Nothing is computed again, so generated columns and materialized
 * views keep their values.
 *
 * widen_concurrently has its own way to copy.  This one stays because it works
 * inside a transaction and without preloading, and gives the tests a second
 * result to compare with.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/heapam.h"
#include "access/multixact.h"
#include "access/rewriteheap.h"
#include "access/xact.h"
#include "access/xloginsert.h"
#include "storage/bufmgr.h"

#include "features/widen/recompile.h"
#include "features/widen/storage.h"
#include "lib/catalog.h"

/* A run that rewrites this many blocks reports its progress. */
#define LONG_RUN (8 * 1024 * 1024 / BLCKSZ)

/* The state of one table's copying */
typedef struct Copy
{
	const SlSetAside *store;
	SlConverter *converter;
	RewriteState rewrite;
	ExprContext *context;

	/* For mark_ended_versions: the new blocks that may have any */
	List *ended_blocks;
	List *moved_rows; /* the places of those that went to another partition */
	BlockNumber last_block; /* of the last row whose place we were told */
	bool may_have_ended;	/* has one perhaps been written since that? */
} Copy;

/* Notes that the rewriter has got as far as a block. */
static void
reach_block(Copy *copy, BlockNumber block)
{
	MemoryContext caller =
		MemoryContextSwitchTo(copy->context->ecxt_per_query_memory);

	for (BlockNumber i = copy->last_block; copy->may_have_ended && i <= block;
		 i++)
	{
		if (copy->ended_blocks == NIL ||
			(BlockNumber) llast_int(copy->ended_blocks) != i)
			copy->ended_blocks = lappend_int(copy->ended_blocks, (int) i);
	}
	MemoryContextSwitchTo(caller);
	copy->last_block = block;
	copy->may_have_ended = false;
}

static bool
has_ended(HeapTupleHeader row)
{
	return !(row->t_infomask & HEAP_XMAX_INVALID) &&
		   !HEAP_XMAX_IS_LOCKED_ONLY(row->t_infomask);
}

/*
 * The rewriter holds an updated version back until it has written the next
 * one, and then writes it right behind that.
 */
static void
write_row(Copy *copy, HeapTuple row)
{
	SlConverter *converter = copy->converter;
	HeapTuple new;

	sl_widen_convert(converter, row);
	new = heap_form_tuple(converter->to, converter->values, converter->nulls);
	rewrite_heap_tuple(copy->rewrite, row, new);
	if (ItemPointerIsValid(&new->t_self))
		reach_block(copy, ItemPointerGetBlockNumber(&new->t_self));
	if (has_ended(row->t_data) &&
		HeapTupleHeaderIndicatesMovedPartitions(row->t_data))
	{
		MemoryContext caller =
			MemoryContextSwitchTo(copy->context->ecxt_per_query_memory);

		copy->moved_rows = lappend(
			copy->moved_rows, memcpy(palloc(sizeof(ItemPointerData)),
									 &new->t_self, sizeof(ItemPointerData)));
		MemoryContextSwitchTo(caller);
	}
	copy->may_have_ended |=
		has_ended(row->t_data) ||
		((row->t_data->t_infomask & HEAP_UPDATED) &&
		 !TransactionIdPrecedes(HeapTupleHeaderGetXmin(row->t_data),
								copy->store->horizon));
}

/*
 * The rewriter forgets that a version was deleted or lost its key.  A foreign
 * key's check under an older snapshot would then take it for present, and let
 * an orphan in.  We no longer know which ones kept their key, so we mark them
 * all, and such a check fails with a serialization error.
 *
 * It also makes a row that went to another partition look deleted.  Takes and
 * returns the first of those that has yet to be marked.
 */
static ListCell *
mark_ended_versions(const Copy *copy, Relation target, BlockNumber block,
					ListCell *moved)
{
	Buffer buffer = ReadBuffer(target, block);
	GenericXLogState *change = GenericXLogStart(target);
	Page page;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	page = GenericXLogRegisterBuffer(change, buffer, 0);
	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		HeapTupleHeader row =
			(HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset));
		ItemPointerData place;

		if (has_ended(row))
			row->t_infomask2 |= HEAP_KEYS_UPDATED;
		ItemPointerSet(&place, block, offset);
		if (moved != NULL && ItemPointerEquals(lfirst(moved), &place))
		{
			HeapTupleHeaderSetMovedPartitions(row);
			moved = lnext(copy->moved_rows, moved);
		}
	}
	(void) GenericXLogFinish(change);
	UnlockReleaseBuffer(buffer);
	return moved;
}

static void
finish_rewrite(Copy *copy, Relation target)
{
	ListCell *moved = list_head(copy->moved_rows);
	ListCell *cell;

	/* What the rewriter still holds back, it writes now. */
	end_heap_rewrite(copy->rewrite);
	copy->may_have_ended = true;
	if (RelationGetNumberOfBlocks(target) > 0)
		reach_block(copy, RelationGetNumberOfBlocks(target) - 1);
	foreach(cell, copy->ended_blocks)
	{
		CHECK_FOR_INTERRUPTS();
		moved = mark_ended_versions(copy, target,
									(BlockNumber) lfirst_int(cell), moved);
	}
}

/* Our lock on the table keeps the page as it is, except for hint bits. */
static void
copy_block(Copy *copy, BlockNumber block, BufferAccessStrategy strategy)
{
	const SlSetAside *store = copy->store;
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
			write_row(copy, &rows[i]);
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
void
sl_widen_log_conflict(Relation table, TransactionId horizon)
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

/*
 * The server takes it that no other session can see a relation which this
 * transaction has made.  It would leave the older versions of a materialized
 * view out of its indexes, or remove them.  The relation still counts as one
 * that has new storage, which is all that WAL and an abort need to know.
 */
static void
treat_as_old(Oid relid)
{
	Relation view = table_open(relid, NoLock);

	Assert(sl_first_storage_subid(view) != InvalidSubTransactionId);
	view->rd_createSubid = InvalidSubTransactionId;
	table_close(view, NoLock);
}

static void
make_target(void *arg)
{
	SlSetAside *store = arg;
	HeapTuple tuple = sl_class_tuple(store->relid);
	Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

	store->copy =
		make_new_heap(store->relid, class->reltablespace, class->relam,
					  class->relpersistence, AccessExclusiveLock);
}

/* Mirrors what VACUUM FULL does around the copying; see copy_table_data. */
static void
copy_table(void *arg)
{
	SlSetAside *store = arg;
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
	copy->converter =
		sl_widen_converter(store->desc, RelationGetDescr(target),
						   store->sources, store->description, estate);
	copy->context = GetPerTupleExprContext(estate);
	copy->rewrite =
		begin_heap_rewrite(table, target, store->horizon, frozen, multi);

	MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	for (BlockNumber block = 0; block < store->blocks; block++)
	{
		CHECK_FOR_INTERRUPTS();
		copy_block(copy, block, strategy);
	}
	MemoryContextSwitchTo(caller);
	finish_rewrite(copy, target);
	FreeExecutorState(estate);
	FreeAccessStrategy(strategy);

	if (store->blocks > 0)
		sl_widen_log_conflict(table, frozen);
	target->rd_toastoid = InvalidOid;
	table_close(target, NoLock);
	table_close(table, NoLock);

	sl_finish_heap_swap(store->relid, store->copy, has_toast, frozen, multi,
						store->class.relpersistence);
	CommandCounterIncrement();
	if (store->relid != store->class.oid)
		treat_as_old(store->relid);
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
	bool calls_functions = false;
	ListCell *cell;

	foreach(cell, stores)
	{
		SlSetAside *store = lfirst(cell);

		if (!with_rows)
			store->blocks = 0;
		blocks += store->blocks;
		sl_widen_run(sl_widen_runner(plan, store->class.relowner,
									 SL_TASK_DEFINE, store->relid),
					 make_target, store);
	}
	foreach(cell, stores)
	{
		SlSetAside *store = lfirst(cell);

		if (blocks >= LONG_RUN)
			ereport(NOTICE,
					errmsg("rewriting %s (%d of %d)", store->description,
						   foreach_current_index(cell) + 1,
						   list_length(stores)));
		calls_functions =
			calls_functions ||
			(with_rows && sl_widen_calls_functions(store->relid));
		indexes = list_concat(indexes, sl_widen_hide_indexes(store->relid));
		sl_widen_run(sl_widen_runner(plan, store->class.relowner,
									 SL_TASK_PARSE, InvalidOid),
					 copy_table, store);
	}
	if (blocks >= LONG_RUN)
		ereport(NOTICE, errmsg("rebuilding indexes"));

	/* We may have compiled them for the narrow types ourselves. */
	if (calls_functions)
		sl_widen_recompile_all(true);
	sl_widen_build_indexes(plan, indexes);
}
