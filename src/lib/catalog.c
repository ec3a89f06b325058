/*-------------------------------------------------------------------------
 *
 * catalog.c
 *	  Reading the catalogs by index, without locking what they describe
 *
 * The tools look at more tables than the server's lock table has room for, so
 * they lock none to learn about it.  Anything may therefore be dropped while
 * we look.  These functions then find nothing, where many of the server's
 * would raise an error.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_database.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "lib/catalog.h"

/* Returns the matching rows, each as a pointer to a copy of its struct. */
static List *
scan_rows(Oid catalog, Oid index, int nkeys, ScanKey keys)
{
	Relation rel = table_open(catalog, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(rel, index, OidIsValid(index), NULL, nkeys, keys);
	HeapTuple tuple;
	List *rows = NIL;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		rows = lappend(rows, GETSTRUCT(heap_copytuple(tuple)));
	systable_endscan(scan);
	table_close(rel, AccessShareLock);
	return rows;
}

static void
oid_key(ScanKey key, AttrNumber attnum, Oid value)
{
	ScanKeyInit(key, attnum, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(value));
}

/* The rows of a catalog that have an OID in the first column of an index */
List *
sl_catalog_rows(Oid catalog, Oid index, AttrNumber key, Oid value)
{
	ScanKeyData keys[1];

	oid_key(&keys[0], key, value);
	return scan_rows(catalog, index, 1, keys);
}

/* Likewise, for all of a catalog's rows */
List *
sl_all_catalog_rows(Oid catalog)
{
	return scan_rows(catalog, InvalidOid, 0, NULL);
}

/* The pg_depend rows of whatever depends on an object, or on one column */
List *
sl_dependents(Oid classid, Oid oid, int part)
{
	ScanKeyData keys[3];

	oid_key(&keys[0], Anum_pg_depend_refclassid, classid);
	oid_key(&keys[1], Anum_pg_depend_refobjid, oid);
	ScanKeyInit(&keys[2], Anum_pg_depend_refobjsubid, BTEqualStrategyNumber,
				F_INT4EQ, Int32GetDatum(part));
	return scan_rows(DependRelationId, DependReferenceIndexId,
					 part == SL_ANY_PART ? 2 : 3, keys);
}

/* The rows for one object, of a catalog that begins with a class and an OID */
List *
sl_object_rows(Oid catalog, Oid index, Oid classid, Oid oid)
{
	ScanKeyData keys[2];

	oid_key(&keys[0], 1, classid);
	oid_key(&keys[1], 2, oid);
	return scan_rows(catalog, index, 2, keys);
}

/* The pg_depend rows of whatever an object depends on */
List *
sl_dependencies(Oid classid, Oid oid)
{
	return sl_object_rows(DependRelationId, DependDependerIndexId, classid,
						  oid);
}

/* Does an object depend on a function that is not the server's? */
bool
sl_calls_function(Oid classid, Oid oid)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(classid, oid))
	{
		if (((Form_pg_depend) lfirst(cell))->refclassid == ProcedureRelationId)
			return true;
	}
	return false;
}

/* The OIDs of the tables that a table inherits from directly */
List *
sl_parents_of(Oid relid)
{
	List *parents = NIL;
	ListCell *cell;

	foreach(cell,
			sl_catalog_rows(InheritsRelationId, InheritsRelidSeqnoIndexId,
							Anum_pg_inherits_inhrelid, relid))
		parents =
			lappend_oid(parents, ((Form_pg_inherits) lfirst(cell))->inhparent);
	return parents;
}

/* A table's own OID, and then once each, those of all that it inherits from */
List *
sl_lineage_of(Oid relid)
{
	List *lineage = list_make1_oid(relid);

	for (int i = 0; i < list_length(lineage); i++)
		lineage = list_concat_unique_oid(
			lineage, sl_parents_of(list_nth_oid(lineage, i)));
	return lineage;
}

/* The OIDs of a table's direct children, even one that is being detached */
List *
sl_children_of(Oid relid)
{
	List *children = NIL;
	ListCell *cell;

	foreach(cell, sl_catalog_rows(InheritsRelationId, InheritsParentIndexId,
								  Anum_pg_inherits_inhparent, relid))
		children =
			lappend_oid(children, ((Form_pg_inherits) lfirst(cell))->inhrelid);
	return children;
}

/* Copies the start of a syscache entry, if there is one, and releases it. */
static bool
copy_and_release(HeapTuple tuple, void *copy, Size size)
{
	if (!HeapTupleIsValid(tuple))
		return false;
	memcpy(copy, GETSTRUCT(tuple), size);
	ReleaseSysCache(tuple);
	return true;
}

bool
sl_read_class(Oid relid, FormData_pg_class *class)
{
	return copy_and_release(SearchSysCache1(RELOID, ObjectIdGetDatum(relid)),
							class, CLASS_TUPLE_SIZE);
}

/* Returns false for a dropped column too. */
bool
sl_read_attribute(Oid relid, int16 attnum, FormData_pg_attribute *attribute)
{
	return copy_and_release(SearchSysCacheAttNum(relid, attnum), attribute,
							ATTRIBUTE_FIXED_PART_SIZE);
}

/* The server cannot change the type of such a column. */
bool
sl_is_partition_key(Oid relid, int16 attnum)
{
	HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(relid));
	const int2vector *keys;
	bool found = false;

	if (!HeapTupleIsValid(tuple))
		return false;
	keys = &((Form_pg_partitioned_table) GETSTRUCT(tuple))->partattrs;
	for (int i = 0; i < keys->dim1; i++)
		found |= keys->values[i] == attnum;
	ReleaseSysCache(tuple);
	return found;
}

/* InvalidOid if the relation is gone */
Oid
sl_relation_owner(Oid relid)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relowner,
						   ObjectIdGetDatum(relid));
}

/* InvalidOid if the function is gone */
Oid
sl_function_owner(Oid function)
{
	return GetSysCacheOid1(PROCOID, Anum_pg_proc_proowner,
						   ObjectIdGetDatum(function));
}

/* Likewise */
Oid
sl_function_language(Oid function)
{
	return GetSysCacheOid1(PROCOID, Anum_pg_proc_prolang,
						   ObjectIdGetDatum(function));
}

/* Does the function exist, in another language than C? */
bool
sl_has_source_text(Oid function)
{
	Oid language = sl_function_language(function);

	return OidIsValid(language) && language != INTERNALlanguageId &&
		   language != ClanguageId;
}

/* InvalidOid if the type is gone */
Oid
sl_type_owner(Oid type)
{
	return GetSysCacheOid1(TYPEOID, Anum_pg_type_typowner,
						   ObjectIdGetDatum(type));
}

/*
 * A column's own default, or NULL.  An identity column may have inherited one,
 * but does not use it.
 */
Node *
sl_read_default(Oid relid, int16 attnum)
{
	FormData_pg_attribute attribute;
	Relation catalog;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	Node *expr = NULL;

	if (!sl_read_attribute(relid, attnum, &attribute) ||
		!attribute.atthasdef || attribute.attidentity)
		return NULL;

	catalog = table_open(AttrDefaultRelationId, AccessShareLock);
	oid_key(&keys[0], Anum_pg_attrdef_adrelid, relid);
	ScanKeyInit(&keys[1], Anum_pg_attrdef_adnum, BTEqualStrategyNumber,
				F_INT2EQ, Int16GetDatum(attnum));
	scan = systable_beginscan(catalog, AttrDefaultIndexId, true, NULL,
							  lengthof(keys), keys);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;
		Datum tree = heap_getattr(tuple, Anum_pg_attrdef_adbin,
								  RelationGetDescr(catalog), &isnull);

		expr = stringToNode(TextDatumGetCString(tree));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return expr;
}

/*
 * A relation's name for SQL, whatever the search_path; its OID if it is gone
 */
char *
sl_relation_name(Oid relid)
{
	FormData_pg_class class;

	if (!sl_read_class(relid, &class))
		return psprintf("%u", relid);
	return quote_qualified_identifier(get_namespace_name(class.relnamespace),
									  NameStr(class.relname));
}

/* Raises an error unless a tool can work on this schema. */
void
sl_require_schema(Oid schema)
{
	if (get_namespace_name(schema) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_SCHEMA),
				errmsg("schema with OID %u does not exist", schema));
	if (isOtherTempNamespace(schema))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot access temporary sequences of other sessions"));
}

/*
 * The sequences of a schema, or for InvalidOid all that this session can
 * reach, in the order of their OIDs.  pg_class has no index on the schema, so
 * pg_depend serves as one.
 */
List *
sl_sequences_in(Oid schema)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, OidIsValid(schema) ?
					  sl_dependents(NamespaceRelationId, schema, 0) :
					  sl_all_catalog_rows(SequenceRelationId))
	{
		Form_pg_depend dependent = lfirst(cell);
		Form_pg_sequence sequence = lfirst(cell);
		FormData_pg_class class;

		CHECK_FOR_INTERRUPTS();
		if (OidIsValid(schema) && dependent->classid != RelationRelationId)
			continue;
		if (sl_read_class(OidIsValid(schema) ? dependent->objid :
											   sequence->seqrelid,
						  &class) &&
			class.relkind == RELKIND_SEQUENCE &&
			(class.relpersistence != RELPERSISTENCE_TEMP ||
			 isTempNamespace(class.relnamespace)))
			relids = lappend_oid(relids, class.oid);
	}
	list_sort(relids, list_oid_cmp);
	return relids;
}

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

/* Has one role the privileges of another, or of a superuser for InvalidOid? */
static bool
is_as_strong(Oid role, Oid other)
{
	if (role == ROLE_PG_DATABASE_OWNER)
		role = GetSysCacheOid1(DATABASEOID, Anum_pg_database_datdba,
							   ObjectIdGetDatum(MyDatabaseId));
	return superuser_arg(role) ||
		   (OidIsValid(other) && has_privs_of_role(role, other));
}

/*
 * Can only those create objects in a schema who have a role's privileges
 * anyway?  InvalidOid stands for a superuser.
 */
bool
sl_schema_is_kept_by(Oid schema, Oid role)
{
	HeapTuple tuple = SearchSysCache1(NAMESPACEOID, ObjectIdGetDatum(schema));
	bool closed;
	bool isnull;
	Datum datum;

	if (!HeapTupleIsValid(tuple))
		return false;
	closed =
		is_as_strong(((Form_pg_namespace) GETSTRUCT(tuple))->nspowner, role);
	datum = SysCacheGetAttr(NAMESPACEOID, tuple, Anum_pg_namespace_nspacl,
							&isnull);
	if (!isnull)
	{
		Acl *acl = DatumGetAclP(datum);

		for (int i = 0; i < ACL_NUM(acl); i++)
		{
			if (ACLITEM_GET_PRIVS(ACL_DAT(acl)[i]) & ACL_CREATE)
				closed &= is_as_strong(ACL_DAT(acl)[i].ai_grantee, role);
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
	return sl_schema_is_kept_by(schema, InvalidOid);
}

/* A copy of the row of a relation that the caller has locked */
HeapTuple
sl_class_tuple(Oid relid)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	return tuple;
}

/* Stores such a copy, and makes the change visible. */
void
sl_update_class(HeapTuple tuple)
{
	Relation catalog = table_open(RelationRelationId, RowExclusiveLock);

	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}
