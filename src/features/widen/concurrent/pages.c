/*-------------------------------------------------------------------------
 *
 * pages.c
 *	  Writing the pages of a shadow
 *
 * Versions are appended a page at a time, and no place is ever used twice.
 * Afterwards only a header changes: the version ends, or is discarded.  Each
 * such edit states what is true of the table, so it stands if our transaction
 * fails.  The pages that a failed one has appended are in no map, and the next
 * batch discards their versions.  links.c mends what points to those.
 *
 * No header needs a look at the commit log, so no reader sets a hint bit.
 * That keeps a page the same on a standby, as the deltas of generic WAL
 * records require.  But VACUUM changes pd_prune_xid without WAL, so once one
 * has come, which leaves a free space map, we log whole pages.
 *
 * The caller's lock keeps VACUUM out, and no query can read a shadow.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/generic_xlog.h"
#include "access/htup_details.h"
#include "access/visibilitymap.h"
#include "access/xloginsert.h"
#include "storage/bufmgr.h"
#include "storage/smgr.h"

#include "features/widen/concurrent/pages.h"
#include "features/widen/concurrent/stall.h"
#include "lib/compat.h"

/* Mirrors the format of the visibility map, in visibilitymap.c. */
#define BLOCKS_PER_BYTE (BITS_PER_BYTE / BITS_PER_HEAPBLOCK)
#define BLOCKS_PER_MAP_PAGE                                                   \
	((BLCKSZ - MAXALIGN(SizeOfPageHeaderData)) * BLOCKS_PER_BYTE)

typedef struct Edit
{
	BlockNumber block;
	OffsetNumber offset; /* invalid for all of the page */
	SlVersion version;	 /* to discard it, zeros */
	int number;			 /* a later edit of the same version wins */
} Edit;

struct SlPages
{
	Relation shadow;
	BufferAccessStrategy strategy;
	MemoryContext context;
	Size reserve; /* what the fillfactor leaves free */
	bool was_vacuumed;

	/* The page that is being filled */
	PGAlignedBlock image;
	BlockNumber block;
	bool is_all_frozen;

	List *frozen_blocks;
	List *edits;
	Buffer last_read;

	/* For the indexes */
	EState *estate;
	ResultRelInfo *target;
	TupleTableSlot *slot;
};

static HeapTupleHeader
header_at(Page page, OffsetNumber offset)
{
	if (offset > PageGetMaxOffsetNumber(page) ||
		!ItemIdIsNormal(PageGetItemId(page, offset)))
		return NULL;
	return (HeapTupleHeader) PageGetItem(page, PageGetItemId(page, offset));
}

static void
end_version(HeapTupleHeader header, SlVersion version)
{
	header->t_infomask &= ~HEAP_XMAX_BITS;
	header->t_infomask |= HEAP_XMAX_COMMITTED;
	header->t_infomask2 &= ~HEAP_KEYS_UPDATED;
	if (!version.has_same_key)
		header->t_infomask2 |= HEAP_KEYS_UPDATED;
	HeapTupleHeaderSetXmax(header, version.xmax);
	if (ItemPointerIsValid(&version.successor))
		header->t_ctid = version.successor;
}

/* This is how the server takes back a speculative insertion. */
static void
discard_version(HeapTupleHeader header)
{
	header->t_infomask &= ~HEAP_XMIN_COMMITTED;
	header->t_infomask |= HEAP_XMIN_INVALID;
	HeapTupleHeaderSetXmin(header, InvalidTransactionId);
}

static void
add_edit(SlPages *pages, BlockNumber block, OffsetNumber offset,
		 SlVersion version)
{
	MemoryContext caller = MemoryContextSwitchTo(pages->context);
	Edit *edit = palloc(sizeof(Edit));

	*edit = (Edit){block, offset, version, list_length(pages->edits)};
	pages->edits = lappend(pages->edits, edit);
	MemoryContextSwitchTo(caller);
}

/* Ends a version, or if given zeros, discards it.  Takes effect at the end. */
void
sl_pages_edit(SlPages *pages, ItemPointer place, SlVersion version)
{
	add_edit(pages, ItemPointerGetBlockNumber(place),
			 ItemPointerGetOffsetNumber(place), version);
}

static void
begin_page(SlPages *pages)
{
	PageInit(pages->image.data, BLCKSZ, 0);
	pages->is_all_frozen = true;
}

/* Takes the number of blocks that the map knows of. */
SlPages *
sl_pages_begin(Relation shadow, BlockNumber length, Size reserve,
			   BufferAccessStrategy strategy)
{
	SlPages *pages = palloc0(sizeof(SlPages));

	pages->shadow = shadow;
	pages->strategy = strategy;
	pages->context = CurrentMemoryContext;
	pages->reserve = reserve;
	pages->was_vacuumed = smgrexists(RelationGetSmgr(shadow), FSM_FORKNUM);
	pages->block = RelationGetNumberOfBlocks(shadow);
	begin_page(pages);
	for (BlockNumber block = length; block < pages->block; block++)
		add_edit(pages, block, InvalidOffsetNumber, (SlVersion){0});

	pages->estate = CreateExecutorState();
	pages->slot =
		MakeSingleTupleTableSlot(RelationGetDescr(shadow), &TTSOpsHeapTuple);
	pages->target = makeNode(ResultRelInfo);
	InitResultRelInfo(pages->target, shadow, 0, NULL, 0);
	ExecOpenIndices(pages->target, false);
	return pages;
}

static void
index_page(SlPages *pages)
{
	Page page = pages->image.data;

	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= PageGetMaxOffsetNumber(page); offset++)
	{
		HeapTupleData row = {.t_len =
								 ItemIdGetLength(PageGetItemId(page, offset)),
							 .t_tableOid = RelationGetRelid(pages->shadow),
							 .t_data = header_at(page, offset)};

		sl_stall_check();
		ItemPointerSet(&row.t_self, pages->block, offset);
		ExecStoreHeapTuple(&row, pages->slot, false);
		sl_insert_index_entries(pages->target, pages->slot, pages->estate);
		ExecClearTuple(pages->slot);
		ResetPerTupleExprContext(pages->estate);
	}
}

static void
write_page(SlPages *pages)
{
	MemoryContext caller;
	Buffer buffer;

	if (PageIsEmpty(pages->image.data))
		return;
	caller = MemoryContextSwitchTo(pages->context);
	if (pages->is_all_frozen)
	{
		PageSetAllVisible(pages->image.data);
		pages->frozen_blocks =
			lappend_int(pages->frozen_blocks, (int) pages->block);
	}

	buffer = ReadBufferExtended(pages->shadow, MAIN_FORKNUM, P_NEW,
								RBM_ZERO_AND_LOCK, pages->strategy);
	if (BufferGetBlockNumber(buffer) != pages->block)
		elog(ERROR, "\"%s\" was extended by somebody else",
			 RelationGetRelationName(pages->shadow));
	START_CRIT_SECTION();
	memcpy(BufferGetPage(buffer), pages->image.data, BLCKSZ);
	MarkBufferDirty(buffer);
	if (RelationNeedsWAL(pages->shadow))
		(void) log_newpage_buffer(buffer, true);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);

	if (pages->target->ri_NumIndices > 0)
		index_page(pages);
	MemoryContextSwitchTo(caller);
	pages->block++;
	begin_page(pages);
}

/* Takes a new tuple that fits a page, and returns its place. */
ItemPointerData
sl_pages_append(SlPages *pages, HeapTuple row, SlVersion version)
{
	Page page = pages->image.data;
	HeapTupleHeader header = row->t_data;
	ItemPointerData place;

	if (PageGetHeapFreeSpace(page) < MAXALIGN(row->t_len) + pages->reserve)
		write_page(pages);
	ItemPointerSet(&place, pages->block,
				   OffsetNumberNext(PageGetMaxOffsetNumber(page)));

	/* Mirrors heap_prepare_insert: a new tuple may be marked as a datum. */
	header->t_infomask &= ~HEAP_XACT_MASK;
	header->t_infomask2 &= ~HEAP2_XACT_MASK;
	header->t_ctid = place;
	header->t_infomask |=
		HEAP_XMAX_INVALID | (version.is_successor ? HEAP_UPDATED : 0) |
		(version.is_frozen ? HEAP_XMIN_FROZEN : HEAP_XMIN_COMMITTED);
	HeapTupleHeaderSetXmin(header, version.xmin);
	HeapTupleHeaderSetXmax(header, InvalidTransactionId);
	HeapTupleHeaderSetCmin(header, FirstCommandId);
	if (TransactionIdIsValid(version.xmax))
		end_version(header, version);
	pages->is_all_frozen &=
		version.is_frozen && !TransactionIdIsValid(version.xmax);

	if (PageAddItem(page, (void *) header, row->t_len, InvalidOffsetNumber,
					false, true) != place.ip_posid)
		elog(ERROR, "could not add a row to \"%s\"",
			 RelationGetRelationName(pages->shadow));
	return place;
}

static SlVersion
version_at(Page page, ItemPointer place)
{
	HeapTupleHeader header =
		header_at(page, ItemPointerGetOffsetNumber(place));

	if (header == NULL || HeapTupleHeaderXminInvalid(header))
		return (SlVersion){0};
	return (SlVersion){.xmin = HeapTupleHeaderGetRawXmin(header),
					   .xmax = HeapTupleHeaderGetRawXmax(header),
					   .successor = header->t_ctid};
}

/*
 * The xmin, xmax and t_ctid of a version, without this batch's edits, or zeros
 * if it was discarded or vacuumed away
 */
SlVersion
sl_pages_read(SlPages *pages, ItemPointer place)
{
	BlockNumber block = ItemPointerGetBlockNumber(place);
	SlVersion version;

	if (block == pages->block)
		return version_at(pages->image.data, place);
	if (!BufferIsValid(pages->last_read) ||
		BufferGetBlockNumber(pages->last_read) != block)
	{
		if (BufferIsValid(pages->last_read))
			ReleaseBuffer(pages->last_read);
		pages->last_read = ReadBufferExtended(
			pages->shadow, MAIN_FORKNUM, block, RBM_NORMAL, pages->strategy);
	}
	LockBuffer(pages->last_read, BUFFER_LOCK_SHARE);
	version = version_at(BufferGetPage(pages->last_read), place);
	LockBuffer(pages->last_read, BUFFER_LOCK_UNLOCK);
	return version;
}

/*
 * Sets or clears the bits of some blocks, given in order, in the visibility
 * map.  The server logs such a change only along with one of its own to the
 * heap, so we log the map's pages whole, once for all their blocks.
 */
static void
change_visibility(Relation shadow, const List *blocks, bool is_frozen)
{
	Buffer buffer = InvalidBuffer;
	int next = 0;

	while (next < list_length(blocks))
	{
		BlockNumber first = (BlockNumber) list_nth_int(blocks, next);
		bool has_changed = false;

		visibilitymap_pin(shadow, first, &buffer);
		LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
		START_CRIT_SECTION();
		for (; next < list_length(blocks); next++)
		{
			BlockNumber block = (BlockNumber) list_nth_int(blocks, next);
			uint8 *byte = (uint8 *) PageGetContents(BufferGetPage(buffer)) +
						  block % BLOCKS_PER_MAP_PAGE / BLOCKS_PER_BYTE;
			uint8 bits = VISIBILITYMAP_VALID_BITS
						 << (block % BLOCKS_PER_BYTE * BITS_PER_HEAPBLOCK);
			uint8 wanted;

			if (block / BLOCKS_PER_MAP_PAGE != first / BLOCKS_PER_MAP_PAGE)
				break;
			wanted = is_frozen ? *byte | bits : *byte & ~bits;
			has_changed |= *byte != wanted;
			*byte = wanted;
		}
		if (has_changed)
		{
			MarkBufferDirty(buffer);
			if (RelationNeedsWAL(shadow))
				(void) log_newpage_buffer(buffer, false);
		}
		END_CRIT_SECTION();
		LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
	}
	if (BufferIsValid(buffer))
		ReleaseBuffer(buffer);
}

static void
apply_edit(Page page, const Edit *edit)
{
	bool is_whole = edit->offset == InvalidOffsetNumber;

	for (OffsetNumber offset = is_whole ? FirstOffsetNumber : edit->offset;
		 offset <= (is_whole ? PageGetMaxOffsetNumber(page) : edit->offset);
		 offset++)
	{
		HeapTupleHeader header = header_at(page, offset);

		if (header == NULL)
			continue;
		if (TransactionIdIsValid(edit->version.xmax))
			end_version(header, edit->version);
		else
			discard_version(header);
	}
}

/* Applies the edits of one page, and returns the first of another page. */
static ListCell *
edit_page(SlPages *pages, ListCell *cell)
{
	BlockNumber block = ((Edit *) lfirst(cell))->block;
	Buffer buffer = ReadBufferExtended(pages->shadow, MAIN_FORKNUM, block,
									   RBM_NORMAL, pages->strategy);
	GenericXLogState *change = GenericXLogStart(pages->shadow);
	bool is_whole;
	Page page;

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	is_whole = pages->was_vacuumed ||
			   TransactionIdIsValid(
				   ((PageHeader) BufferGetPage(buffer))->pd_prune_xid);
	page = GenericXLogRegisterBuffer(change, buffer,
									 is_whole ? GENERIC_XLOG_FULL_IMAGE : 0);
	for (; cell != NULL && ((Edit *) lfirst(cell))->block == block;
		 cell = lnext(pages->edits, cell))
		apply_edit(page, lfirst(cell));

	/* A crash can leave a page of zeros at the end. */
	if (PageIsNew(page))
		GenericXLogAbort(change);
	else
	{
		PageClearAllVisible(page);
		(void) GenericXLogFinish(change);
	}
	UnlockReleaseBuffer(buffer);
	return cell;
}

static int
compare_edits(const ListCell *a, const ListCell *b)
{
	const Edit *left = lfirst(a);
	const Edit *right = lfirst(b);

	if (left->block != right->block)
		return left->block < right->block ? -1 : 1;
	return left->number - right->number;
}

/*
 * Writes what is left, and returns the number of blocks.  The visibility map
 * may claim too little at any moment, but never too much.  So its bits are
 * cleared before the pages change, and set after they are written.
 */
BlockNumber
sl_pages_finish(SlPages *pages)
{
	List *edited = NIL;
	ListCell *cell;

	if (BufferIsValid(pages->last_read))
		ReleaseBuffer(pages->last_read);
	write_page(pages);
	change_visibility(pages->shadow, pages->frozen_blocks, true);

	list_sort(pages->edits, compare_edits);
	foreach(cell, pages->edits)
		edited = lappend_int(edited, (int) ((Edit *) lfirst(cell))->block);
	change_visibility(pages->shadow, edited, false);
	for (cell = list_head(pages->edits); cell != NULL;
		 cell = edit_page(pages, cell))
		CHECK_FOR_INTERRUPTS();

	ExecCloseIndices(pages->target);
	ExecDropSingleTupleTableSlot(pages->slot);
	FreeExecutorState(pages->estate);
	return pages->block;
}
