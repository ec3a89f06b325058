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
	SL_NO_TARGET
} SlTarget;

/*
 * How a target tells a call of ours from one written in SQL: the parser gives
 * this format only to certain functions of pg_catalog.
 */
#define SL_ROUTED_FORMAT COERCE_SQL_SYNTAX

/*
 * A call has no other field to spare, so this input collation says that each
 * evaluation of it is a statement of its own.
 */
#define SL_OWN_STATEMENT C_COLLATION_OID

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
extern PlanInvalItem *sl_target_dependency(SlTarget target);
extern Oid sl_check_original(Oid function);
extern void sl_refuse_direct_call(FunctionCallInfo fcinfo);

#endif /* SEQLOCAL_TARGETS_H */
