/*-------------------------------------------------------------------------
 *
 * copy.h
 *	  Routing the defaults of COPY FROM
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_COPY_H
#define SEQLOCAL_COPY_H

#include "core/routing/utility.h"

extern void sl_route_copy(const SlUtility *call);

#endif /* SEQLOCAL_COPY_H */
