/*-------------------------------------------------------------------------
 *
 * registry.c
 *	  Which access methods exist, and which one a sequence uses
 *
 * The handler functions themselves are the registry.  A table would not do,
 * as pg_upgrade restores sequences before any table's rows.  Only a superuser
 * can create a C function, so nobody else can pose as a method, or as the
 * extension.
 *
 * A sequence's method is its security label.  A label that names no method,
 * as one restored without the extension does, means the server's own code.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/seclabel.h"
#include "fmgr.h"
#include "utils/catcache.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "core/dispatch/hints.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/statement.h"
#include "core/page/services.h"
#include "lib/attempt.h"

#define HANDLER_SUFFIX "_handler"

PG_FUNCTION_INFO_V1(seqlocal_handler_in);
PG_FUNCTION_INFO_V1(seqlocal_handler_out);

uint64 sl_catalog_generation = 1;
uint64 sl_absent_in = 0;

/* Puts out of date whatever was derived from functions, schemas or roles. */
static void
catalog_changed(Datum arg, SlCacheId cacheid, uint32 hashvalue)
{
	sl_catalog_generation++;
	sl_disarm_all();
}

void
sl_registry_init(void)
{
	CacheRegisterSyscacheCallback(PROCOID, catalog_changed, 0);
	CacheRegisterSyscacheCallback(NAMESPACEOID, catalog_changed, 0);
	CacheRegisterSyscacheCallback(AUTHOID, catalog_changed, 0);
	CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, catalog_changed, 0);
	/* pg_database_owner's member is recorded there. */
	CacheRegisterSyscacheCallback(DATABASEOID, catalog_changed, 0);
}

/*
 * Is this a C function with a handler's signature?  The view
 * seqlocal.access_methods applies the same rule.
 */
static bool
is_handler(Form_pg_proc proc)
{
	Oid schema;

	if (proc->prolang != ClanguageId || proc->pronargs != 1 ||
		proc->proargtypes.values[0] != INTERNALOID)
		return false;

	schema = get_namespace_oid(SL_NAME, true);
	return proc->prorettype ==
		   GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid,
						   CStringGetDatum("sequence_am_handler"),
						   ObjectIdGetDatum(schema));
}

/*
 * Returns a method's handler function, or InvalidOid if it has none.  If
 * several schemas have a handler of that name, the lowest OID wins.
 */
Oid
sl_find_handler(const char *method)
{
	char name[NAMEDATALEN];
	CatCList *candidates;
	Oid handler;

	if (strcmp(method, SL_BUILTIN) == 0 ||
		snprintf(name, sizeof(name), "%s" HANDLER_SUFFIX, method) >=
			NAMEDATALEN)
		return InvalidOid;
	if (OidIsValid(handler = sl_function_hint(name, 1)))
		return handler;

	candidates = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	for (int i = 0; i < candidates->n_members; i++)
	{
		Form_pg_proc proc =
			(Form_pg_proc) GETSTRUCT(&candidates->members[i]->tuple);

		if (is_handler(proc) && (!OidIsValid(handler) || proc->oid < handler))
			handler = proc->oid;
	}
	ReleaseSysCacheList(candidates);
	sl_leave_hint(name, 1, handler);
	return handler;
}

bool
sl_method_exists(const char *method)
{
	return strcmp(method, SL_BUILTIN) == 0 ||
		   OidIsValid(sl_find_handler(method));
}

/*
 * Has the extension been created in this database?  A preloaded library runs
 * in every database, also in those that lack its functions.
 */
bool
sl_extension_installed(void)
{
	static uint64 present_in = 0;
	uint64 generation = sl_catalog_generation;

	if (present_in == generation || sl_absent_in == generation)
		return present_in == generation;
	*(sl_method_exists(SL_NAME) ? &present_in : &sl_absent_in) = generation;
	return present_in == generation;
}

/* The method that a function is the handler of, or NULL */
char *
sl_method_of_handler(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Form_pg_proc proc;
	char *method = NULL;
	int length;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	length = (int) (strlen(NameStr(proc->proname)) - strlen(HANDLER_SUFFIX));
	if (length >= 0 && is_handler(proc))
		method = pnstrdup(NameStr(proc->proname), length);
	ReleaseSysCache(tuple);

	return method && sl_find_handler(method) == function ? method : NULL;
}

/*
 * Calls a method's handler, and returns its routine.  Returns NULL if the name
 * stands for the server's own code, and fails if the method is broken.
 */
const SequenceAmRoutine *
sl_method_routine(const char *method)
{
	Oid handler = sl_find_handler(method);
	const SequenceAmRoutine *routine;

	if (!OidIsValid(handler))
		return NULL;

	routine = (const SequenceAmRoutine *) DatumGetPointer(
		OidFunctionCall1(handler, PointerGetDatum(&sl_services)));
	if (routine != NULL && routine->api_version != SEQUENCE_AM_API_VERSION)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg("sequence access method \"%s\" is not usable", method),
			errdetail(
				"It was built for version %d of the API, and the library has version %d.",
				routine->api_version, SEQUENCE_AM_API_VERSION),
			errhint("Rebuild it with the installed sequenceam.h."));
	if (routine == NULL || routine->nextval == NULL ||
		routine->state_size < sizeof(SequenceAmState))
		ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
				errmsg("sequence access method \"%s\" is not usable", method),
				errdetail("Its handler did not return a complete routine."));
	return routine;
}

static void
try_routine(void *method)
{
	(void) sl_method_routine(method);
}

/*
 * Like sl_method_routine, but returns NULL also if the method is broken, as
 * when its library has been deleted.  Its sequences can then still be altered,
 * switched back and dropped.  Finding out takes a subtransaction, so the last
 * handler that worked is remembered.
 */
const SequenceAmRoutine *
sl_method_routine_if_usable(const char *method)
{
	static Oid usable = InvalidOid;
	static uint64 usable_in = 0;
	uint64 generation = sl_catalog_generation;
	Oid handler = sl_find_handler(method);

	if (!OidIsValid(handler) ||
		((handler != usable || generation != usable_in) &&
		 !sl_attempt(try_routine, unconstify(char *, method), SL_ANY_ERROR)))
		return NULL;
	usable = handler;
	usable_in = generation;
	return sl_method_routine(method);
}

/* Returns a sequence's label, or NULL if it has none. */
const char *
sl_sequence_label(Oid relid)
{
	ObjectAddress address;

	ObjectAddressSet(address, RelationRelationId, relid);
	return GetSecurityLabel(&address, SL_NAME);
}

/* The method that a label, or its absence, stands for; perhaps "builtin" */
const char *
sl_method_of_label(const char *label)
{
	return label && sl_method_exists(label) ? label : SL_BUILTIN;
}

/* The name of the method that serves a sequence */
const char *
sl_sequence_method(Oid relid)
{
	return sl_method_of_label(sl_sequence_label(relid));
}

Datum
seqlocal_handler_in(PG_FUNCTION_ARGS)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("type sequence_am_handler has no text form"));
}

Datum
seqlocal_handler_out(PG_FUNCTION_ARGS)
{
	return seqlocal_handler_in(fcinfo);
}
