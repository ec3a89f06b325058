/*-------------------------------------------------------------------------
 *
 * schema.c
 *	  The extension's own schemas and functions
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/namespace.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "lib/catalog.h"
#include "lib/schema.h"

/* Returns InvalidOid if there is no such function.  Needs no privilege. */
Oid
sl_find_function(const char *schema, const char *name, int nargs,
				 const Oid *types)
{
	return GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid,
						   CStringGetDatum(name),
						   PointerGetDatum(buildoidvector(types, nargs)),
						   ObjectIdGetDatum(get_namespace_oid(schema, true)));
}

static bool
only_superusers_create(Oid schema)
{
	HeapTuple tuple = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));
	bool closed;
	bool isnull;
	Datum datum;

	if (!HeapTupleIsValid(tuple))
		return false;
	closed = superuser_arg(((Form_pg_namespace) GETSTRUCT(tuple))->nspowner);
	datum = SysCacheGetAttr(NAMESPACEOID, tuple, Anum_pg_namespace_nspacl,
							&isnull);
	if (!isnull)
	{
		Acl *acl = DatumGetAclP(datum);

		for (int i = 0; i < ACL_NUM(acl); i++)
		{
			if (ACLITEM_GET_PRIVS(ACL_DAT(acl)[i]) & ACL_CREATE)
				closed &= superuser_arg(ACL_DAT(acl)[i].ai_grantee);
		}
	}
	ReleaseSysCache(tuple);
	return closed;
}

static bool
is_owned_by_superuser(Oid function)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	bool is_owned;

	if (!HeapTupleIsValid(tuple))
		return true;
	is_owned = superuser_arg(((Form_pg_proc) GETSTRUCT(tuple))->proowner);
	ReleaseSysCache(tuple);
	return is_owned;
}

/*
 * Is it safe to call a function of this schema by name?  It is not if an
 * ordinary role has a function there, or can create one, since the call could
 * then resolve to that role's code.
 */
bool
sl_schema_is_closed(Oid schema)
{
	ListCell *cell;

	foreach(cell, sl_dependents(NamespaceRelationId, schema, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == ProcedureRelationId &&
			!is_owned_by_superuser(row->objid))
			return false;
	}
	return only_superusers_create(schema);
}
