/*-------------------------------------------------------------------------
 *
 * pages.h
 *	  Writing the pages of a shadow
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_PAGES_H
#define SEQLOCAL_WIDEN_PAGES_H

#include "access/htup.h"
#include "storage/buf.h"
#include "utils/relcache.h"

/*
 * Which snapshots see a version of a row.  Both transactions have committed.
 */
typedef struct SlVersion
{
	TransactionId xmin; /* as it was before any freezing */
	TransactionId xmax; /* invalid while the version is current */
	bool is_frozen;
	bool is_successor;		   /* an update has made it */
	ItemPointerData successor; /* invalid unless it was updated */
	bool has_same_key;		   /* as the successor, which is linked */
} SlVersion;

typedef struct SlPages SlPages;

extern SlPages *sl_pages_begin(Relation shadow, BlockNumber length,
							   Size reserve, BufferAccessStrategy strategy);
extern ItemPointerData sl_pages_append(SlPages *pages, HeapTuple row,
									   SlVersion version);
extern SlVersion sl_pages_read(SlPages *pages, ItemPointer place);
extern void sl_pages_edit(SlPages *pages, ItemPointer place,
						  SlVersion version);
extern BlockNumber sl_pages_finish(SlPages *pages);

#endif /* SEQLOCAL_WIDEN_PAGES_H */
