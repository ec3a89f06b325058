/*-------------------------------------------------------------------------
 *
 * targets.c
 *	  The functions that routed expressions call
 *
 * None of them may be called from SQL.  That would get round the check of
 * EXECUTE on the original function, or, for an identity column, all checks.
 *
 * The executor also checks EXECUTE on the target, and a plan may be run by any
 * role.  So a target that is not granted to PUBLIC is not used, and the calls
 * that it would stand for stay with the server. core/ddl/grants.c makes that
 * rare.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_language.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/dispatch/call.h"
#include "core/dispatch/hints.h"
#include "core/routing/targets.h"
#include "lib/catalog.h"
#include "lib/hot.h"

typedef struct Target
{
	const char *name;
	int nargs;
	Oid argtypes[3];
	Oid original;

	PlanInvalItem dependency;
	bool usable;
	uint64 found_in; /* a value of sl_catalog_generation */

	Oid permitted_user; /* has EXECUTE on the original */
	uint64 permitted_in;
} Target;

static Target targets[SL_NO_TARGET] = {
	[SL_NEXTVAL] = {"routed_nextval", 1, {REGCLASSOID}, F_NEXTVAL},
	[SL_SETVAL2] = {"routed_setval",
					2,
					{REGCLASSOID, INT8OID},
					F_SETVAL_REGCLASS_INT8},
	[SL_SETVAL3] = {"routed_setval",
					3,
					{REGCLASSOID, INT8OID, BOOLOID},
					F_SETVAL_REGCLASS_INT8_BOOL},
	[SL_IDENTITY2] = {"routed_identity2", 2, {REGCLASSOID, INTERNALOID}},
	[SL_IDENTITY4] = {"routed_identity4", 2, {REGCLASSOID, INTERNALOID}},
	[SL_IDENTITY8] = {"routed_identity8", 2, {REGCLASSOID, INTERNALOID}},
	[SL_ARGUMENT] = {"routed_argument", 2, {INT4OID, ANYELEMENTOID}},
	[SL_STORED_ID] = {"routed_id", 2, {OIDOID, ANYOID}},
};

/*
 * Each target's OID.  It is kept when out of date, since a running plan may
 * still call it.  These lie apart because every call of a function that is not
 * the server's is compared with them.
 */
static sl_hot_data Oid oids[SL_NO_TARGET];

PG_FUNCTION_INFO_V1(seqlocal_routed_nextval);
PG_FUNCTION_INFO_V1(seqlocal_routed_setval);
PG_FUNCTION_INFO_V1(seqlocal_routed_identity2);
PG_FUNCTION_INFO_V1(seqlocal_routed_identity4);
PG_FUNCTION_INFO_V1(seqlocal_routed_identity8);

/*
 * Looks for a target in one schema.  Only a superuser can create a C function,
 * so no other role can pose as one.
 */
static Oid
find_in(const Target *target, const char *schema)
{
	Oid oid = sl_find_function(schema, target->name, target->nargs,
							   target->argtypes);

	if (GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang,
						ObjectIdGetDatum(oid)) != ClanguageId)
		return InvalidOid;
	sl_leave_hint(target->name, target->nargs, oid);
	return oid;
}

/*
 * Finds a target in the catalogs, and notes whether plans may call it.  Before
 * version 1.2 the targets were in the public schema.  routed_argument is
 * called by its name, for which another role must not offer a closer match.
 */
static pg_attribute_cold pg_noinline void
look_up(Target *target)
{
	uint64 generation = sl_catalog_generation;
	Oid oid = sl_function_hint(target->name, target->nargs);

	if (!OidIsValid(oid))
		oid = find_in(target, SL_INTERNAL_SCHEMA);
	if (!OidIsValid(oid))
		oid = find_in(target, SL_NAME);
	if (OidIsValid(oid))
	{
		oids[target - targets] = oid;
		target->dependency.hashValue =
			GetSysCacheHashValue1(PROCOID, ObjectIdGetDatum(oid));
	}
	NodeSetTag(&target->dependency, T_PlanInvalItem);
	target->dependency.cacheId = PROCOID;
	target->usable = OidIsValid(oid) &&
					 object_aclcheck(ProcedureRelationId, oid, ACL_ID_PUBLIC,
									 ACL_EXECUTE) == ACLCHECK_OK &&
					 (target != &targets[SL_ARGUMENT] ||
					  sl_schema_is_closed(get_func_namespace(oid)));
	target->found_in = generation;
}

/* Returns InvalidOid if the target cannot be used. */
pg_attribute_hot Oid
sl_target_oid(SlTarget target)
{
	if (targets[target].found_in != sl_catalog_generation)
		look_up(&targets[target]);
	return targets[target].usable ? oids[target] : InvalidOid;
}

/* The schema that holds the targets, or InvalidOid if none has been found */
Oid
sl_target_schema(void)
{
	(void) sl_target_oid(SL_ARGUMENT);
	return get_func_namespace(oids[SL_ARGUMENT]);
}

/*
 * What invalidates a plan when the target is dropped, granted or revoked.  All
 * plans share the node, as nothing writes to one.  It changes only if the
 * extension is created anew, and a plan that is cached has its own copy.  To
 * be called after sl_target_oid, whatever that has returned.
 */
pg_attribute_hot PlanInvalItem *
sl_target_dependency(SlTarget target)
{
	return &targets[target].dependency;
}

static pg_attribute_cold pg_noinline void
require_execute_on_original(Target *target, Oid user)
{
	uint64 generation = sl_catalog_generation;

	if (object_aclcheck(ProcedureRelationId, target->original, user,
						ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION,
					   get_func_name(target->original));
	target->permitted_user = user;
	target->permitted_in = generation;
}

/*
 * If a function is a target that stands for one of the server's, requires
 * EXECUTE on that one, and returns it.  Any other is returned as it is.
 */
pg_attribute_hot Oid
sl_check_target(Oid function)
{
	Target *target;
	Oid user;

	if (function == oids[SL_NEXTVAL])
		target = &targets[SL_NEXTVAL];
	else if (unlikely(function == oids[SL_SETVAL2]))
		target = &targets[SL_SETVAL2];
	else if (unlikely(function == oids[SL_SETVAL3]))
		target = &targets[SL_SETVAL3];
	else
		return function;

	user = GetUserId();
	if (target->permitted_user != user ||
		target->permitted_in != sl_catalog_generation)
		require_execute_on_original(target, user);
	return target->original;
}

void
sl_refuse_direct_call(FunctionCallInfo fcinfo)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("function \"%s\" cannot be called directly",
				   get_func_name(fcinfo->flinfo->fn_oid)),
			errhint("Call nextval, currval, lastval or setval."));
}

/* Fails unless the running call was put into its expression by plan.c. */
static inline void
require_routed_call(FunctionCallInfo fcinfo)
{
	Node *call = fcinfo->flinfo->fn_expr;

	if (call == NULL || !IsA(call, FuncExpr) ||
		((FuncExpr *) call)->funcformat != SL_ROUTED_FORMAT)
		sl_refuse_direct_call(fcinfo);
}

/* The slow path, kept out of line so that the fast one stays small */
static pg_attribute_hot pg_noinline int64
draw_checked(FunctionCallInfo fcinfo, bool check_privilege)
{
	require_routed_call(fcinfo);
	return sl_nextval_checked(fcinfo->flinfo, PG_GETARG_OID(0),
							  check_privilege, sl_is_own_statement(fcinfo));
}

/*
 * One draw.  fn_extra holds the entry that this call site last armed, or NULL.
 */
static pg_attribute_always_inline int64
draw(FunctionCallInfo fcinfo, bool check_privilege)
{
	SlEntry *entry = fcinfo->flinfo->fn_extra;

	if (likely(entry != NULL &&
			   sl_may_draw(entry, PG_GETARG_OID(0), check_privilege)))
		return sl_draw(entry);
	return draw_checked(fcinfo, check_privilege);
}

pg_attribute_hot Datum
seqlocal_routed_nextval(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(draw(fcinfo, true));
}

Datum
seqlocal_routed_identity2(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT16((int16) draw(fcinfo, false));
}

pg_attribute_hot Datum
seqlocal_routed_identity4(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32((int32) draw(fcinfo, false));
}

pg_attribute_hot Datum
seqlocal_routed_identity8(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT64(draw(fcinfo, false));
}

Datum
seqlocal_routed_setval(PG_FUNCTION_ARGS)
{
	require_routed_call(fcinfo);
	PG_RETURN_INT64(sl_setval(PG_GETARG_OID(0), PG_GETARG_INT64(1),
							  PG_NARGS() < 3 || PG_GETARG_BOOL(2)));
}
