/*-------------------------------------------------------------------------
 *
 * arguments.c
 *	  The arguments and results of the SQL functions on sequences
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "funcapi.h"
#include "tcop/utility.h"
#include "utils/lsyscache.h"

#include "lib/arguments.h"
#include "lib/catalog.h"
#include "lib/compat.h"

#define MAX_RESULT_COLUMNS 5

void
sl_refuse_nulls(FunctionCallInfo fcinfo, int nargs)
{
	for (int i = 0; i < nargs; i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("argument %d of %s must not be null", i + 1,
						   get_func_name(fcinfo->flinfo->fn_oid)));
	}
}

void
sl_report_missing(Oid relid)
{
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("relation with OID %u does not exist", relid));
}

void
sl_require_relkind_sequence(Oid relid)
{
	const char *name = get_rel_name(relid);

	if (name == NULL)
		sl_report_missing(relid);
	if (get_rel_relkind(relid) != RELKIND_SEQUENCE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", name));
}

/* Needs no lock, so that only a user with the privilege gets to take one. */
void
sl_require_sequence(Oid relid, AclMode any_of)
{
	sl_require_relkind_sequence(relid);
	if (pg_class_aclcheck(relid, GetUserId(), any_of) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE, get_rel_name(relid));
	if (isOtherTempNamespace(get_rel_namespace(relid)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary sequences of other sessions"));
}

/* Requires what setval does. */
void
sl_require_writable(Oid relid, const char *function)
{
	sl_require_sequence(relid, ACL_UPDATE);
	if (!isTempNamespace(get_rel_namespace(relid)))
		PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);
}

/* A tool's schema argument.  Null means all schemas, and gives InvalidOid. */
Oid
sl_schema_argument(FunctionCallInfo fcinfo, int number)
{
	if (PG_ARGISNULL(number))
		return InvalidOid;
	sl_require_schema(PG_GETARG_OID(number));
	return PG_GETARG_OID(number);
}

/* Adds a row without nulls to a set that InitMaterializedSRF has begun. */
void
sl_return_row(FunctionCallInfo fcinfo, Datum *values)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	bool nulls[MAX_RESULT_COLUMNS] = {false};

	if (result->setDesc->natts > MAX_RESULT_COLUMNS)
		elog(ERROR, "unexpected return type");
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* The result of a function with OUT parameters, none of them null */
Datum
sl_result_row(FunctionCallInfo fcinfo, Datum *values)
{
	bool nulls[MAX_RESULT_COLUMNS] = {false};
	TupleDesc descriptor;

	if (get_call_result_type(fcinfo, NULL, &descriptor) !=
			TYPEFUNC_COMPOSITE ||
		descriptor->natts > MAX_RESULT_COLUMNS)
		elog(ERROR, "unexpected return type");
	return HeapTupleGetDatum(heap_form_tuple(descriptor, values, nulls));
}
