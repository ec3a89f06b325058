/*-------------------------------------------------------------------------
 *
 * copy.h
 *	  Routing the defaults of COPY FROM
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_COPY_H
#define SEQLOCAL_COPY_H

#include "nodes/execnodes.h"

#include "core/routing/utility.h"

/*
 * Called for each sequence of a COPY FROM's defaults, if the server is to draw
 * from it after all.  If a default may pick any sequence, that means each that
 * the role can use.  It may raise an error.
 */
typedef void (*SlCopyHook)(const CopyStmt *stmt, Oid sequence);
extern SlCopyHook sl_copy_hook;

extern void sl_route_copy(const SlUtility *call);

#endif /* SEQLOCAL_COPY_H */
