/*-------------------------------------------------------------------------
 *
 * advance.h
 *	  seqlocal.advance: a setval that only goes forward
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPAIR_ADVANCE_H
#define SEQLOCAL_REPAIR_ADVANCE_H

#include "fmgr.h"
#include "nodes/pg_list.h"

#include "core/dispatch/store.h"

extern List *sl_add_goal(List *goals, Oid sequence, int64 value);
extern void sl_pass_over(Oid sequence, const char *reason);
extern void sl_preview_all(FunctionCallInfo fcinfo, const List *goals);
extern void sl_advance_all(FunctionCallInfo fcinfo, const List *goals);

#endif /* SEQLOCAL_REPAIR_ADVANCE_H */
