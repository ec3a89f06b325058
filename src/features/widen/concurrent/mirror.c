/*-------------------------------------------------------------------------
 *
 * mirror.c
 *	  Making a shadow agree with the blocks of its table
 *
 * The first copy, catching up and resuming are all this.  We compare the
 * versions in a block with their copies, so we need no key, no log and no
 * order, and it does no harm to do a block twice.
 *
 * Each version that a snapshot may still see is copied, with its transaction
 * ids, once its transaction has committed.  So any snapshot, however old, sees
 * the same rows in the shadow as in the table.
 *
 * A version is known by its place and its xmin.  A committed transaction
 * writes no more, so whatever takes that place later has another xmin.
 *
 * Copying with inserts, as pg_repack does, would show an older snapshot an
 * empty table.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/detoast.h"
#include "access/heapam.h"
#include "access/heaptoast.h"
#include "access/toast_internals.h"
#include "storage/bufmgr.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/links.h"
#include "features/widen/concurrent/stall.h"
#include "features/widen/concurrent/yield.h"

/* The most blocks in a batch, which bounds its memory */
#define BATCH_BLOCKS 2000

typedef struct Mirror
{
	SlVisit *visit;
	SlConverter *converter;
	SlPages *pages;
	BlockNumber table_blocks; /* as last seen */

	/*
	 * The present block, and its versions by offset; zeros where it has none
	 */
	PGAlignedBlock image;
	SlVersion versions[MaxHeapTuplesPerPage + 1];
	SlPlaces places;
} Mirror;

static HeapTupleData
row_at(const Mirror *mirror, Page page, OffsetNumber offset)
{
	ItemId item = PageGetItemId(page, offset);
	HeapTupleData row = {.t_len = ItemIdGetLength(item),
						 .t_tableOid = RelationGetRelid(mirror->visit->table),
						 .t_data = (HeapTupleHeader) PageGetItem(page, item)};

	ItemPointerSet(&row.t_self, mirror->places.block, offset);
	return row;
}

/* Notes what is committed of a version, and returns whether that is all. */
static bool
read_version(HeapTuple row, Buffer buffer, TransactionId horizon,
			 SlVersion *version)
{
	HTSV_Result state = HeapTupleSatisfiesVacuum(row, horizon, buffer);

	if (state == HEAPTUPLE_DEAD || state == HEAPTUPLE_INSERT_IN_PROGRESS)
		return state == HEAPTUPLE_DEAD;
	version->xmin = HeapTupleHeaderGetRawXmin(row->t_data);
	version->is_frozen =
		TransactionIdPrecedes(HeapTupleHeaderGetXmin(row->t_data), horizon);
	version->is_successor = (row->t_data->t_infomask & HEAP_UPDATED) != 0;
	if (state == HEAPTUPLE_RECENTLY_DEAD)
	{
		version->xmax = HeapTupleHeaderGetUpdateXid(row->t_data);
		if (!ItemPointerEquals(&row->t_self, &row->t_data->t_ctid))
			ItemPointerSetMovedPartitions(&version->successor);
	}
	return state != HEAPTUPLE_DELETE_IN_PROGRESS;
}

/* Returns false if the block has a change that has yet to commit or abort. */
static bool
read_block(Mirror *mirror, BlockNumber block)
{
	const SlVisit *visit = mirror->visit;
	bool is_settled = true;
	Buffer buffer;
	Page page;

	/* VACUUM may have cut the block off, but cannot while we have our lock. */
	memset(mirror->versions, 0, sizeof(mirror->versions));
	if (block >= mirror->table_blocks)
		return true;

	buffer = ReadBufferExtended(visit->table, MAIN_FORKNUM, block, RBM_NORMAL,
								visit->shadow->call->reading);
	page = BufferGetPage(buffer);
	LockBuffer(buffer, BUFFER_LOCK_SHARE);
	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		HeapTupleData row;

		if (!ItemIdIsNormal(PageGetItemId(page, offset)))
			continue;
		if (offset > MaxHeapTuplesPerPage)
			elog(ERROR, "too many rows in block %u of %s", block,
				 visit->shadow->description);
		row = row_at(mirror, page, offset);
		is_settled &= read_version(&row, buffer, visit->horizon,
								   &mirror->versions[offset]);
	}
	memcpy(mirror->image.data, page, BLCKSZ);
	UnlockReleaseBuffer(buffer);
	return is_settled;
}

/* A toasted value is deleted with the row that points to it, so keep those. */
static void
keep_dropped_values(SlConverter *converter)
{
	for (int i = 0; i < Min(converter->from->natts, converter->to->natts); i++)
	{
		Form_pg_attribute old = TupleDescAttr(converter->from, i);

		if (old->attisdropped &&
			TupleDescAttr(converter->to, i)->attisdropped &&
			old->attlen == -1 && !converter->old_nulls[i] &&
			VARATT_IS_EXTERNAL(DatumGetPointer(converter->old_values[i])))
		{
			converter->values[i] = converter->old_values[i];
			converter->nulls[i] = false;
		}
	}
}

/*
 * Moves the largest value of a row that has outgrown a page to the table's
 * TOAST table, and returns the pointer to it.
 */
static void *
toast_largest(const Mirror *mirror, HeapTuple row)
{
	SlConverter *converter = mirror->converter;
	Relation table = mirror->visit->table;
	Size size = MAXALIGN(TOAST_POINTER_SIZE);
	int largest = -1;

	for (int i = 0; i < converter->to->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(converter->to, i);

		if (!converter->nulls[i] && column->attlen == -1 &&
			column->attstorage != TYPSTORAGE_PLAIN &&
			VARSIZE_ANY(DatumGetPointer(converter->values[i])) > size)
		{
			size = VARSIZE_ANY(DatumGetPointer(converter->values[i]));
			largest = i;
		}
	}
	if (largest < 0 || !OidIsValid(table->rd_rel->reltoastrelid))
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("row (%u,%u) of %s would be too big for a page",
					   ItemPointerGetBlockNumber(&row->t_self),
					   ItemPointerGetOffsetNumber(&row->t_self),
					   converter->description),
				errhint("Shorten it, and call widen_concurrently again."));
	converter->values[largest] = toast_save_datum(
		table, converter->values[largest], NULL, HEAP_INSERT_NO_LOGICAL);
	return DatumGetPointer(converter->values[largest]);
}

static ItemPointerData
append(Mirror *mirror, OffsetNumber offset)
{
	SlConverter *converter = mirror->converter;
	HeapTupleData row = row_at(mirror, mirror->image.data, offset);
	List *toasted = NIL;
	ItemPointerData place;
	HeapTuple new;

	sl_widen_convert(converter, &row);
	if (HeapTupleHasExternal(&row))
		keep_dropped_values(converter);
	while ((new = heap_form_tuple(converter->to, converter->values,
								  converter->nulls))
			   ->t_len > MaxHeapTupleSize)
		toasted = lappend(toasted, toast_largest(mirror, &row));

	place = sl_pages_append(mirror->pages, new, mirror->versions[offset]);
	if (toasted != NIL)
		sl_map_note_toasted(&mirror->visit->map, &place, toasted);
	mirror->visit->map.state.appended++;
	heap_freetuple(new);
	return place;
}

/*
 * Brings the copy of what was at an offset up to date.  Returns false if that
 * is no copy of the version which is there now.
 */
static bool
update_copy(Mirror *mirror, OffsetNumber offset)
{
	ItemPointer place = &mirror->places.of[offset];
	SlVersion version = mirror->versions[offset];
	SlVersion copy = sl_pages_read(mirror->pages, place);
	bool is_same =
		TransactionIdIsValid(copy.xmin) && copy.xmin == version.xmin;

	if (TransactionIdIsValid(copy.xmin) && !TransactionIdIsValid(copy.xmax) &&
		(!is_same || TransactionIdIsValid(version.xmax)))
	{
		sl_pages_edit(mirror->pages, place,
					  is_same ? version : (SlVersion){0});
		mirror->visit->map.state.outdated++;
	}
	return is_same;
}

static void
mirror_block(Mirror *mirror, BlockNumber block)
{
	SlVisit *visit = mirror->visit;
	bool has_moved = false;

	sl_map_read(&visit->map, block, &mirror->places);
	if (!read_block(mirror, block))
	{
		sl_dirty_mark(visit->shadow->dirty, block);
		visit->shadow->unsettled++;
	}

	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= MaxHeapTuplesPerPage; offset++)
	{
		ItemPointer place = &mirror->places.of[offset];
		const SlVersion *version = &mirror->versions[offset];

		if (place->ip_posid != InvalidOffsetNumber &&
			!update_copy(mirror, offset))
		{
			sl_map_delete_toasted(&visit->map, visit->table, place);
			ItemPointerSetInvalid(place);
			has_moved = true;
		}
		if (!TransactionIdIsValid(version->xmin))
			continue;
		if (place->ip_posid == InvalidOffsetNumber)
		{
			*place = append(mirror, offset);
			has_moved = true;
		}
		if (TransactionIdIsValid(version->xmax))
			sl_map_delete_toasted(&visit->map, visit->table, place);
	}
	if (has_moved)
		sl_map_write(&visit->map, &mirror->places);
	sl_link_versions(visit, mirror->pages, mirror->image.data,
					 mirror->versions, &mirror->places);
}

/*
 * A pass does each block that is dirty when it starts, in one or more batches.
 */
void
sl_mirror_begin_pass(SlShadow *shadow)
{
	shadow->next_bit = 0;
	shadow->unsettled = 0;
	shadow->has_loose_ends = false;
}

bool
sl_mirror_has_passed(const SlShadow *shadow)
{
	return shadow->next_bit == shadow->dirty->length;
}

/*
 * Does one batch.  If the visit has an argument, the bits stay set, for a
 * caller that may roll back and go on.  No block comes twice in a batch, which
 * matters because its edits and its last page are written only at the end.
 */
void
sl_mirror(SlVisit *visit)
{
	SlShadow *shadow = visit->shadow;
	SlMapState *state = &visit->map.state;
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	Mirror *mirror = palloc0(sizeof(Mirror));
	uint64 bit = sl_dirty_next(shadow->dirty, shadow->next_bit);
	int count = 0;

	mirror->visit = visit;
	mirror->converter =
		sl_widen_converter(RelationGetDescr(visit->table), shadow->desc,
						   shadow->sources, shadow->description, estate);
	mirror->pages = sl_pages_begin(visit->copy, state->length, shadow->reserve,
								   shadow->call->writing);

	MemoryContextSwitchTo(GetPerTupleMemoryContext(estate));
	for (; bit < shadow->dirty->length &&
		   (count == 0 ||
			(count < BATCH_BLOCKS && GetCurrentTimestamp() < visit->until));
		 bit = sl_dirty_next(shadow->dirty, bit + 1))
	{
		uint64 block = bit;

		if (visit->arg == NULL)
			sl_dirty_clear(shadow->dirty, bit);

		/*
		 * Whichever block has set the bit, it is within the size from now on.
		 */
		mirror->table_blocks = RelationGetNumberOfBlocks(visit->table);
		shadow->blocks = Max(shadow->blocks, mirror->table_blocks);
		do
		{
			sl_delay_point();
			sl_stall_check();
			mirror_block(mirror, (BlockNumber) block);
			ResetPerTupleExprContext(estate);
			count++;
		} while ((block += shadow->dirty->length) < shadow->blocks);
	}
	MemoryContextSwitchTo(estate->es_query_cxt);
	shadow->next_bit = bit;

	state->length = sl_pages_finish(mirror->pages);
	if (count > 0)
		state->horizon = visit->horizon;
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}

/*
 * Makes a whole pass in this transaction, unless a visit fails.  It also stops
 * for a command that waits, except in the switch, which keeps the bits.
 */
bool
sl_mirror_all(SlShadow *shadow, bool is_switching)
{
	sl_mirror_begin_pass(shadow);
	for (bool is_first = true;; is_first = false)
	{
		if (!sl_shadow_visit(shadow, sl_mirror, is_switching ? shadow : NULL))
			return false;
		if (sl_mirror_has_passed(shadow))
			return true;
		if (is_switching)
			continue;
		if (is_first)
			sl_note_own_locks();
		if (sl_own_locks_are_wanted())
			return false;
	}
}
