/*-------------------------------------------------------------------------
 *
 * targets.h
 *	  The functions that routed expressions call
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_TARGETS_H
#define SEQLOCAL_TARGETS_H

#include "catalog/pg_collation.h"
#include "fmgr.h"
#include "nodes/plannodes.h"
#include "utils/fmgroids.h"

typedef enum SlTarget
{
	/* These stand for a function of the server's, with the same arguments. */
	SL_NEXTVAL,
	SL_SETVAL2,
	SL_SETVAL3,

	SL_IDENTITY2,
	SL_IDENTITY4,
	SL_IDENTITY8,
	SL_ARGUMENT,
	SL_STORED_ID,
	SL_NO_TARGET
} SlTarget;

/*
 * How a target tells a call of ours from one written in SQL: the parser gives
 * this format only to certain functions of pg_catalog.
 */
#define SL_ROUTED_FORMAT COERCE_SQL_SYNTAX

/*
 * PL/pgSQL evaluates a simple expression without the executor, so no hook
 * tells us where one statement ends and the next begins.  A call in such an
 * expression has to treat each evaluation as a statement of its own.
 *
 * The flag that says so travels in the call's input collation, because a
 * FuncExpr has no other field to spare.  No target needs one for its
 * arguments, so the collation is otherwise InvalidOid, and the executor hands
 * it to the function at no cost.  Only these two functions know of this.
 */
static inline void
sl_set_own_statement(FuncExpr *call)
{
	call->inputcollid = C_COLLATION_OID;
}

/* Was the running call flagged by sl_set_own_statement? */
static inline bool
sl_is_own_statement(FunctionCallInfo fcinfo)
{
	return PG_GET_COLLATION() == C_COLLATION_OID;
}

/* The target that replaces a function of the server's, or SL_NO_TARGET */
static inline SlTarget
sl_target_for(Oid function)
{
	switch (function)
	{
		case F_NEXTVAL:
			return SL_NEXTVAL;
		case F_SETVAL_REGCLASS_INT8:
			return SL_SETVAL2;
		case F_SETVAL_REGCLASS_INT8_BOOL:
			return SL_SETVAL3;
		default:
			return SL_NO_TARGET;
	}
}

extern Oid sl_target_oid(SlTarget target);
extern Oid sl_target_schema(void);
extern PlanInvalItem *sl_target_dependency(SlTarget target);
extern Oid sl_check_target(Oid function);
extern pg_attribute_cold void sl_refuse_direct_call(FunctionCallInfo fcinfo);

#endif /* SEQLOCAL_TARGETS_H */
