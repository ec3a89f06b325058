/*-------------------------------------------------------------------------
 *
 * scoped.h
 *	  Numbers within a scope: next_in, advance and the view of counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SCOPED_H
#define SEQLOCAL_SCOPED_H

#include "dispatch/entry.h"

extern SlEntry *sl_begin_scoped(Oid relid, AclMode any_of,
								const char *function);
extern void sl_check_scope(const char *scope);
extern int64 sl_advance_scope(Oid relid, const char *scope, int64 value);

#endif /* SEQLOCAL_SCOPED_H */
