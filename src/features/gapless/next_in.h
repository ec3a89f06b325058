/*-------------------------------------------------------------------------
 *
 * next_in.h
 *	  The SQL functions for scopes, and the view of counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_NEXT_IN_H
#define SEQLOCAL_GAPLESS_NEXT_IN_H

#include "core/dispatch/entry.h"

extern void sl_require_scopes(Oid relid, const SequenceAmRoutine *routine);
extern SlEntry *sl_begin_scoped(Oid relid, AclMode any_of,
								const char *function);
extern void sl_check_scope(const char *scope);

#endif /* SEQLOCAL_GAPLESS_NEXT_IN_H */
