/*-------------------------------------------------------------------------
 *
 * new_rows.c
 *	  Finding the ids of the rows that a table has got
 *
 * Usually the last entry of an index is a row of ours, and settles it.  If it
 * is somebody else's, or there is no index, we look for our rows in the heap.
 * They mostly lie near the page that was filled last, so we go back from there
 * until we have seen as many as were inserted.  The time then does not depend
 * on the table's size, and rows that were there before can mislead nobody.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/columns/reader.h"
#include "core/columns/width.h"
#include "features/repair/follow/moves.h"
#include "features/repair/follow/new_rows.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* Up to so many rows are quicker to find on their page than by an index. */
#define FEW_ROWS 20

/*
 * COPY FREEZE leaves its rows no command id, but needs storage that is new in
 * this transaction.  Any other frozen row has our number only by wraparound.
 */
static bool
is_own(Relation table, HeapTupleHeader row, CommandId since)
{
	if (!TransactionIdIsCurrentTransactionId(HeapTupleHeaderGetRawXmin(row)))
		return false;
	if (HeapTupleHeaderXminFrozen(row))
		return table->rd_createSubid != InvalidSubTransactionId ||
			   sl_first_storage_subid(table) != InvalidSubTransactionId;
	return HeapTupleHeaderGetCmin(row) >= since;
}

/* The ids of our rows, on their way to sl_follow_ids */
typedef struct OwnRows
{
	Relation table;
	const SlTie *tie;
	const SlWritten *written;
	int64 seen; /* of the rows that were inserted */
	SlIds ids;
} OwnRows;

/*
 * Collects the ids of our rows on one page.  Converting a value may read its
 * TOAST table, so that is done without the lock.  The pin keeps the rows where
 * they are.
 */
static void
read_page(OwnRows *own, BlockNumber block, BufferAccessStrategy strategy)
{
	Buffer buffer = ReadBufferExtended(own->table, MAIN_FORKNUM, block,
									   RBM_NORMAL, strategy);
	Page page = BufferGetPage(buffer);
	HeapTupleData rows[MaxHeapTuplesPerPage];
	int count = 0;

	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = PageGetMaxOffsetNumber(page);
		 offset >= FirstOffsetNumber && own->seen < own->written->inserted;
		 offset--)
	{
		ItemId item = PageGetItemId(page, offset);
		HeapTupleHeader row;

		if (!ItemIdIsNormal(item))
			continue;
		row = (HeapTupleHeader) PageGetItem(page, item);
		if ((row->t_infomask & HEAP_UPDATED) != 0 ||
			!is_own(own->table, row, own->written->since))
			continue;
		own->seen++;
		rows[count].t_len = ItemIdGetLength(item);
		rows[count++].t_data = row;
	}
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);

	for (int i = 0; i < count; i++)
	{
		bool isnull;
		Datum datum = heap_getattr(&rows[i], own->tie->attnum,
								   RelationGetDescr(own->table), &isnull);
		int64 id;

		if (!isnull && sl_value_to_id(datum, own->tie->type, 1, &id))
			sl_add_id(&own->ids, id);
	}
	ReleaseBuffer(buffer);
}

/* Follows the inserted rows if all are on the page that was filled last. */
static bool
follow_last_page(Relation table, const SlTie *tie, const SlWritten *written)
{
	BlockNumber block = RelationGetTargetBlock(table);
	OwnRows own = {table, tie, written, 0, sl_make_ids()};

	if (written->has_updates || written->inserted > FEW_ROWS ||
		!BlockNumberIsValid(block))
		return false;
	read_page(&own, block, NULL);
	if (own.seen < written->inserted)
		return false;
	sl_follow_ids(tie, &own.ids, true);
	return true;
}

static void
follow_own_rows(Relation table, const SlTie *tie, const SlWritten *written)
{
	OwnRows own = {table, tie, written, 0, sl_make_ids()};
	BlockNumber blocks = RelationGetNumberOfBlocks(table);
	BlockNumber block = Min(RelationGetTargetBlock(table), blocks - 1);
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	MemoryContext values = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal ids", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(values);

	for (BlockNumber i = 0; i < blocks && own.seen < written->inserted; i++)
	{
		CHECK_FOR_INTERRUPTS();
		read_page(&own, block, strategy);
		block = (block > 0 ? block : blocks) - 1;
		if (sl_has_batch(&own.ids))
			sl_follow_ids(tie, &own.ids, false);
		MemoryContextReset(values);
	}
	sl_follow_ids(tie, &own.ids, true);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(values);
	FreeAccessStrategy(strategy);
}

/*
 * Tries the last row of a column's index, and returns whether that was enough.
 * moves.c says why this is the snapshot.
 */
static bool
follow_last_row(Relation table, SlFollower *follower, const SlWritten *written)
{
	const SlTie *tie = follower->tie;
	Relation index = index_open(follower->terms.index, AccessShareLock);
	bool is_descending = (index->rd_indoption[0] & INDOPTION_DESC) != 0;
	ScanKeyData not_null;
	SysScanDesc rows;
	HeapTuple row;
	bool isnull;
	bool found;
	bool own = false;
	int64 id = 0;

	ScanKeyEntryInitialize(&not_null, SK_ISNULL | SK_SEARCHNOTNULL,
						   tie->attnum, InvalidStrategy, InvalidOid,
						   InvalidOid, InvalidOid, 0);
	rows =
		systable_beginscan_ordered(table, index, SnapshotSelf, 1, &not_null);
	row = systable_getnext_ordered(
		rows, (follower->info.options.increment > 0) != is_descending ?
				  BackwardScanDirection :
				  ForwardScanDirection);
	found = row != NULL &&
			sl_value_to_id(heap_getattr(row, tie->attnum,
										RelationGetDescr(table), &isnull),
						   tie->type, 1, &id);
	if (found)
		own = is_own(table, row->t_data, written->since) &&
			  (written->has_updates ||
			   (row->t_data->t_infomask & HEAP_UPDATED) == 0);
	systable_endscan_ordered(rows);
	index_close(index, AccessShareLock);
	return found && sl_follow_furthest(follower, id, own);
}

typedef struct Elsewhere
{
	Relation table;
	int16 attnum;
	SlSearch search;
	SlEnds ends;
} Elsewhere;

static void
read_elsewhere(void *arg)
{
	Elsewhere *rows = arg;

	sl_read_locked(rows->table, rows->attnum, &rows->search, &rows->ends);
}

static void
say_why_read(void *table)
{
	errcontext("reading table \"%s\" for seqlocal.follow_explicit_ids",
			   RelationGetRelationName((Relation) table));
}

/*
 * A table access method may hold rows back until the table is scanned, and be
 * unable to write them in the subtransaction that our query has.
 */
static void
flush_rows(Relation table)
{
	TupleTableSlot *slot = table_slot_create(table, NULL);
	ErrorContextCallback context = {error_context_stack, say_why_read, table};
	TableScanDesc scan;

	error_context_stack = &context;
	PushActiveSnapshot(GetLatestSnapshot());
	scan = table_beginscan_strat(table, GetActiveSnapshot(), 0, NULL, true,
								 false);
	(void) table_scan_getnextslot(scan, ForwardScanDirection, slot);
	ExecDropSingleTupleTableSlot(slot);
	table_endscan(scan);
	PopActiveSnapshot();
	error_context_stack = context.previous;
}

/*
 * For a table whose rows are not in a heap of its own.  A query cannot tell
 * which are ours, so the first and the last within the limit stand for them.
 */
void
sl_follow_by_query(Relation table, const SlTie *tie)
{
	Elsewhere rows = {table, tie->attnum, {.may_scan = true}};
	SlTie secret = *tie;
	SlFollower follower;
	const ErrorData *error;

	secret.is_secret = true;
	if (!sl_begin_following(&follower, tie))
		return;
	rows.search.series =
		(SlSeries){follower.info.position.last_value, follower.last,
				   follower.info.options.increment > 0 ? 1 : -1};
	sl_end_following(&follower);

	if (table->rd_tableam != NULL && table->rd_rel->relam != HEAP_TABLE_AM_OID)
		flush_rows(table);
	if ((error = sl_catch(read_elsewhere, &rows, SL_ANY_ERROR)) != NULL)
		ereport(WARNING,
				errmsg("sequence %s does not follow the ids of table %s",
					   sl_relation_name(tie->sequence),
					   sl_relation_name(tie->relid)),
				errdetail("Reading it failed: %s.", error->message));
	else if (rows.ends.found)
		sl_follow_ids(
			&secret,
			&(SlIds){(int64[]){rows.ends.nearest, rows.ends.furthest}, 2},
			true);
}

/* Follows the rows that a table has got.  One that is gone has no ties. */
void
sl_follow_table(const SlWritten *written)
{
	List *ties;
	Relation table;
	ListCell *cell;

	if (written->relid < FirstNormalObjectId ||
		(ties = sl_copy_ties(written->relid, 0)) == NIL)
		return;
	table = table_open(written->relid, RowExclusiveLock);
	foreach(cell, ties)
	{
		const SlTie *tie = lfirst(cell);
		SlFollower follower;
		bool is_done;

		if (table->rd_rel->relam != HEAP_TABLE_AM_OID)
		{
			sl_follow_by_query(table, tie);
			continue;
		}
		if (follow_last_page(table, tie, written) ||
			!sl_begin_following(&follower, tie))
			continue;
		is_done = OidIsValid(follower.terms.index) &&
				  follow_last_row(table, &follower, written);
		sl_end_following(&follower);

		/* No index shows a row that has come and gone, as in a queue. */
		if ((!is_done || written->has_deletes) && written->inserted > 0)
			follow_own_rows(table, tie, written);
	}
	table_close(table, NoLock);
}
