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
#include "features/widen/concurrent/stall.h"

/* Finds the copy of a successor.  "places" is that of the last call. */
static bool
find_successor(SlVisit *visit, SlPages *pages, const SlLink *link,
			   SlPlaces *places, ItemPointer found)
{
	BlockNumber block = ItemPointerGetBlockNumberNoCheck(&link->successor);

	if (link->successor.ip_posid > MaxHeapTuplesPerPage)
		return false;
	if (places->block != block)
		sl_map_read(&visit->map, block, places);
	*found = places->of[link->successor.ip_posid];
	return ItemPointerIsValid(found) &&
		   sl_pages_read(pages, found).xmin == link->xmax;
}

/*
 * A successor that is missing from a block which is up to date is dead, and so
 * is its predecessor.
 */
static void
try_later(SlShadow *shadow, const SlLink *link)
{
	uint64 bit = ItemPointerGetBlockNumberNoCheck(&link->successor) %
				 shadow->dirty->length;

	if (sl_dirty_next(shadow->dirty, bit) != bit)
		return;
	sl_dirty_mark(shadow->dirty, link->block);
	shadow->has_loose_ends = true;
}

/* To be called at the end of a batch, with a list of SlLink */
void
sl_link_versions(SlVisit *visit, SlPages *pages, const List *links)
{
	SlPlaces places = {.block = InvalidBlockNumber};
	ListCell *cell;

	sl_pages_flush(pages);
	foreach(cell, links)
	{
		SlLink *link = lfirst(cell);
		SlVersion copy = sl_pages_read(pages, &link->place);
		SlVersion wanted = {.xmax = link->xmax};

		sl_delay_point();
		sl_stall_check();
		if (!find_successor(visit, pages, link, &places, &wanted.successor))
		{
			ItemPointerSetMovedPartitions(&wanted.successor);
			try_later(visit->shadow, link);
		}
		if (TransactionIdIsValid(copy.xmin) &&
			!ItemPointerEquals(&copy.successor, &wanted.successor))
			sl_pages_edit(pages, &link->place, wanted);
	}
}
