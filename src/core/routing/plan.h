/*-------------------------------------------------------------------------
 *
 * plan.h
 *	  Rewriting the sequence calls in plans and planned expressions
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_PLAN_H
#define SEQLOCAL_PLAN_H

#include "nodes/plannodes.h"

extern void sl_route_plan(PlannedStmt *stmt);
extern bool sl_route_expression(Expr **expr);
extern Expr *sl_routed_copy(Expr *expr);

#endif /* SEQLOCAL_PLAN_H */
