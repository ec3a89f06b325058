/*-------------------------------------------------------------------------
 *
 * copy.h
 *	  Refusing a COPY whose defaults the server would draw itself
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COPY_H
#define SEQLOCAL_GAPLESS_COPY_H

#include "nodes/parsenodes.h"

extern void sl_refuse_unrouted_copy(const CopyStmt *stmt, Oid sequence);

#endif /* SEQLOCAL_GAPLESS_COPY_H */
