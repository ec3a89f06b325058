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

extern void sl_link_versions(SlVisit *visit, SlPages *pages, Page original,
							 const SlVersion *versions,
							 const SlPlaces *places);

#endif /* SEQLOCAL_WIDEN_LINKS_H */
