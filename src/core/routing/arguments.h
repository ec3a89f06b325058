/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  Routing the arguments of CALL and EXECUTE
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_ARGUMENTS_H
#define SEQLOCAL_ARGUMENTS_H

#include "core/routing/utility.h"

extern void sl_route_call(SlUtility *call);
extern bool sl_may_use_schema(Oid role);
extern void sl_route_execute(const SlUtility *original);

#endif /* SEQLOCAL_ARGUMENTS_H */
