/*-------------------------------------------------------------------------
 *
 * links.c
 *	  Linking the copy of an updated version to that of its successor
 *
 * A statement may take its snapshot before the switch and lock a row after it.
 * In READ COMMITTED it then follows the links to the latest version.
 *
 * Until the successor is copied, a version is marked as if that were in
 * another partition.  That would give an error, and no wrong answer.  Each
 * link is checked whenever its block is mirrored, since a batch that has
 * failed may have left one to a page that is to be discarded.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "features/widen/concurrent/links.h"

/*
 * Has a block mirrored again for a successor that is yet to be copied.  One
 * that is missing from a clean block is dead, and so is its predecessor.  The
 * later blocks that share our bit only seem to be clean.
 */
static void
try_later(SlShadow *shadow, BlockNumber block, BlockNumber of_successor)
{
	uint64 bit = of_successor % shadow->dirty->length;

	if (sl_dirty_next(shadow->dirty, bit) != bit &&
		(of_successor <= block || bit != block % shadow->dirty->length))
		return;
	sl_dirty_mark(shadow->dirty, block);
	shadow->has_loose_ends = true;
}

/*
 * Takes a block of the table that has just been mirrored: its page, and its
 * versions and their places by offset.
 */
void
sl_link_versions(SlVisit *visit, SlPages *pages, Page original,
				 const SlVersion *versions, const SlPlaces *places)
{
	const SlPlaces *known = places;
	SlPlaces other;

	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= MaxHeapTuplesPerPage; offset++)
	{
		ItemPointerData place = places->of[offset];
		SlVersion wanted = versions[offset];
		HeapTupleHeader header;
		ItemPointerData next;
		BlockNumber block;

		if (!ItemPointerIsValid(&wanted.successor))
			continue;
		header = (HeapTupleHeader) PageGetItem(
			original, PageGetItemId(original, offset));
		if (header->t_ctid.ip_posid > MaxHeapTuplesPerPage)
			continue; /* it is in another partition */

		block = ItemPointerGetBlockNumber(&header->t_ctid);
		if (block == places->block)
			known = places;
		else if (block != known->block)
		{
			sl_map_read(&visit->map, block, &other);
			known = &other;
		}
		next = known->of[header->t_ctid.ip_posid];
		if (ItemPointerIsValid(&next) &&
			sl_pages_read(pages, &next).xmin == wanted.xmax)
		{
			wanted.successor = next;
			wanted.has_same_key =
				(header->t_infomask2 & HEAP_KEYS_UPDATED) == 0;
		}
		else
			try_later(visit->shadow, places->block, block);

		next = sl_pages_read(pages, &place).successor;
		if (ItemPointerIsValid(&next) &&
			!ItemPointerEquals(&next, &wanted.successor))
			sl_pages_edit(pages, &place, wanted);
	}
}
