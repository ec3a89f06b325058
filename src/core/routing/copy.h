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

/* How a feature takes part in the defaults of COPY FROM */
typedef struct SlCopyHook
{
	/* Does it want to watch this default, although it has no call to route? */
	bool (*watches)(Node *expr);

	/* Returns what to evaluate for a default, which may be "state" itself. */
	ExprState *(*wrap)(ExprState *state, Node *expr);

	/* May raise an error if the server is to evaluate these after all. */
	void (*unrouted)(const CopyStmt *stmt, List *defaults);
} SlCopyHook;

extern const SlCopyHook *sl_copy_hook;

extern void sl_route_copy(const SlUtility *call);

#endif /* SEQLOCAL_COPY_H */
