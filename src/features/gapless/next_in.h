/*-------------------------------------------------------------------------
 *
 * next_in.h
 *	  Numbers within a scope: next_in, advance and the view of counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_NEXT_IN_H
#define SEQLOCAL_GAPLESS_NEXT_IN_H

#include "core/dispatch/entry.h"

extern SlEntry *sl_begin_scoped(Oid relid, AclMode any_of,
								const char *function);
extern void sl_check_scope(const char *scope);
extern int64 sl_advance_scope(Oid relid, const char *scope, int64 value);

#endif /* SEQLOCAL_GAPLESS_NEXT_IN_H */
