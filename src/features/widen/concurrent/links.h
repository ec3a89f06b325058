/*-------------------------------------------------------------------------
 *
 * links.h
 *	  Linking the copy of an updated version to that of its successor
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_LINKS_H
#define SEQLOCAL_WIDEN_LINKS_H

#include "features/widen/concurrent/pages.h"
#include "features/widen/concurrent/shadow.h"

typedef struct SlLink
{
	BlockNumber block;		   /* of the table, which has the version */
	ItemPointerData successor; /* in the table too */
	ItemPointerData place;	   /* of the version's copy */
	TransactionId xmax;
} SlLink;

extern void sl_link_versions(SlVisit *visit, SlPages *pages,
							 const List *links);

#endif /* SEQLOCAL_WIDEN_LINKS_H */
