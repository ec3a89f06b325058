/*-------------------------------------------------------------------------
 *
 * objects.c
 *	  The kinds of object that widen can make anew, and who may do that
 *
 * This runs before anything is locked, so an object may be gone when we look.
 * It then has no relation, no owner and no expressions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_language.h"
#include "catalog/pg_policy.h"
#include "catalog/pg_publication.h"
#include "catalog/pg_publication_rel.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* Where a catalog keeps the facts about an object; zero if it has none */
typedef struct Kind
{
	Oid catalog;
	Oid index;
	AttrNumber key;
	AttrNumber relation;
	AttrNumber owner;
	AttrNumber trees[2];
} Kind;

/* clang-format off */
static const Kind kinds[] = {
	{AttrDefaultRelationId, AttrDefaultOidIndexId, Anum_pg_attrdef_oid,
	 Anum_pg_attrdef_adrelid, 0, {Anum_pg_attrdef_adbin}},
	{ConstraintRelationId, ConstraintOidIndexId, Anum_pg_constraint_oid,
	 Anum_pg_constraint_conrelid, 0, {Anum_pg_constraint_conbin}},
	{PolicyRelationId, PolicyOidIndexId, Anum_pg_policy_oid,
	 Anum_pg_policy_polrelid, 0,
	 {Anum_pg_policy_polqual, Anum_pg_policy_polwithcheck}},
	{ProcedureRelationId, ProcedureOidIndexId, Anum_pg_proc_oid,
	 0, Anum_pg_proc_proowner,
	 {Anum_pg_proc_proargdefaults, Anum_pg_proc_prosqlbody}},
	{PublicationRelRelationId, PublicationRelObjectIndexId,
	 Anum_pg_publication_rel_oid, Anum_pg_publication_rel_prrelid, 0,
	 {Anum_pg_publication_rel_prqual}},
	{RewriteRelationId, RewriteOidIndexId, Anum_pg_rewrite_oid,
	 Anum_pg_rewrite_ev_class, 0,
	 {Anum_pg_rewrite_ev_qual, Anum_pg_rewrite_ev_action}},
	{StatisticExtRelationId, StatisticExtOidIndexId, Anum_pg_statistic_ext_oid,
	 Anum_pg_statistic_ext_stxrelid, Anum_pg_statistic_ext_stxowner,
	 {Anum_pg_statistic_ext_stxexprs}},
	{TriggerRelationId, TriggerOidIndexId, Anum_pg_trigger_oid,
	 Anum_pg_trigger_tgrelid, 0, {Anum_pg_trigger_tgqual}}
};

static const Kind index_kind =
	{IndexRelationId, IndexRelidIndexId, Anum_pg_index_indexrelid,
	 Anum_pg_index_indrelid, 0, {Anum_pg_index_indexprs, Anum_pg_index_indpred}};
/* clang-format on */

typedef struct Facts
{
	Oid relid;
	Oid owner;
	List *trees;
} Facts;

/* A hash table whose entries begin with an ObjectAddress */
HTAB *
sl_widen_address_table(const char *name, Size entry_size)
{
	HASHCTL control = {.keysize = sizeof(ObjectAddress),
					   .entrysize = entry_size,
					   .hcxt = CurrentMemoryContext};

	return hash_create(name, 64, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

void
sl_widen_require_owner(Oid owner, const char *description)
{
	if (OidIsValid(owner) && !has_privs_of_role(GetUserId(), owner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("must be owner of %s", description));
}

static Facts
read_facts(const Kind *kind, Oid oid)
{
	Relation catalog = table_open(kind->catalog, AccessShareLock);
	TupleDesc desc = RelationGetDescr(catalog);
	Facts facts = {0};
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	bool isnull;

	ScanKeyInit(&key, kind->key, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(oid));
	scan = systable_beginscan(catalog, kind->index, true, NULL, 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		if (kind->relation != 0)
			facts.relid = DatumGetObjectId(
				heap_getattr(tuple, kind->relation, desc, &isnull));
		if (kind->owner != 0)
			facts.owner = DatumGetObjectId(
				heap_getattr(tuple, kind->owner, desc, &isnull));
		for (int i = 0; i < (int) lengthof(kind->trees) && kind->trees[i]; i++)
		{
			Datum tree = heap_getattr(tuple, kind->trees[i], desc, &isnull);

			facts.trees = lappend(
				facts.trees,
				isnull ? NULL : stringToNode(TextDatumGetCString(tree)));
		}
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return facts;
}

static const Kind *
kind_of(const ObjectAddress *object)
{
	if (object->classId == RelationRelationId)
	{
		char relkind = get_rel_relkind(object->objectId);

		if (relkind == RELKIND_INDEX || relkind == RELKIND_PARTITIONED_INDEX)
			return &index_kind;
	}
	for (int i = 0; i < (int) lengthof(kinds); i++)
	{
		if (kinds[i].catalog == object->classId)
			return &kinds[i];
	}
	return NULL;
}

/* An object, and such parts of it as a view's rule or a constraint's index */
List *
sl_widen_with_parts(const ObjectAddress *object)
{
	List *parts = list_make1(unconstify(ObjectAddress *, object));
	ListCell *cell;

	foreach(cell, sl_dependents(object->classId, object->objectId,
								object->objectSubId))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->deptype == DEPENDENCY_INTERNAL)
		{
			ObjectAddress *part = palloc(sizeof(ObjectAddress));

			ObjectAddressSet(*part, row->classid, row->objid);
			parts = lappend(parts, part);
		}
	}
	return parts;
}

/* The trees that define an object, some perhaps NULL.  A body comes last. */
List *
sl_widen_expressions(const ObjectAddress *object)
{
	List *trees = NIL;
	ListCell *cell;

	foreach(cell, sl_widen_with_parts(object))
	{
		const ObjectAddress *part = lfirst(cell);
		const Kind *kind = kind_of(part);

		if (kind != NULL)
			trees = list_concat(trees, read_facts(kind, part->objectId).trees);
		else if (part->classId == TypeRelationId &&
				 get_typtype(part->objectId) == TYPTYPE_DOMAIN)
			trees = lappend(trees, get_typdefault(part->objectId));
	}
	return trees;
}

bool
sl_widen_has_expression(const ObjectAddress *object)
{
	ListCell *cell;

	foreach(cell, sl_widen_expressions(object))
	{
		if (lfirst(cell) != NULL)
			return true;
	}
	return false;
}

/* Is this an index, or a constraint that has one of its own? */
bool
sl_widen_has_index(const SlDependent *dependent)
{
	ListCell *cell;

	foreach(cell, sl_widen_with_parts(&dependent->address))
	{
		if (kind_of(lfirst(cell)) == &index_kind)
			return true;
	}
	return false;
}

static void
require_publication_owner(Oid member)
{
	Oid publication =
		GetSysCacheOid1(PUBLICATIONREL, Anum_pg_publication_rel_prpubid,
						ObjectIdGetDatum(member));
	const char *name = get_publication_name(publication, true);

	if (name != NULL)
		sl_widen_require_owner(GetSysCacheOid1(PUBLICATIONOID,
											   Anum_pg_publication_pubowner,
											   ObjectIdGetDatum(publication)),
							   psprintf("publication %s", name));
}

/*
 * Fills in an object's relation and owner.  Raises an error unless we know how
 * to make such an object, and the caller could drop it.
 */
void
sl_widen_describe(SlDependent *dependent)
{
	const ObjectAddress *object = &dependent->address;
	const Kind *kind = kind_of(object);
	Facts facts = {.relid = object->objectId};
	char relkind = object->classId == RelationRelationId ?
					   get_rel_relkind(object->objectId) :
					   '\0';

	if (kind != NULL)
		facts = read_facts(kind, object->objectId);
	else if (relkind != RELKIND_VIEW && relkind != RELKIND_MATVIEW)
		sl_widen_obstacle(dependent->description,
						  "It depends on something that has to be dropped.",
						  "Drop it first, and create it again afterwards.");

	dependent->relid = facts.relid;
	dependent->owner =
		OidIsValid(facts.relid) ? sl_relation_owner(facts.relid) : facts.owner;
	if (isOtherTempNamespace(get_rel_namespace(facts.relid)))
		sl_widen_obstacle(dependent->description,
						  "It is a temporary object of another session.",
						  NULL);
	if (relkind == RELKIND_VIEW &&
		isTempNamespace(get_rel_namespace(facts.relid)))
		sl_widen_obstacle(dependent->description, "It is temporary.",
						  "Drop it first, and create it again afterwards.");

	sl_widen_require_owner(dependent->owner, dependent->description);
	sl_widen_require_owner(facts.owner, dependent->description);
	if (object->classId == PublicationRelRelationId)
		require_publication_owner(object->objectId);
}

static bool
may_use_schema(Oid role, Oid schema, AclMode mode)
{
	return !OidIsValid(schema) || object_aclcheck(NamespaceRelationId, schema,
												  role, mode) == ACLCHECK_OK;
}

/* The schema of the name that an object's commands go by */
Oid
sl_widen_schema(const SlDependent *dependent)
{
	return OidIsValid(dependent->relid) ?
			   get_rel_namespace(dependent->relid) :
			   get_func_namespace(dependent->address.objectId);
}

/*
 * Who is to drop an object, and restore its properties?  Its owner, unless
 * that role cannot even name it.
 */
Oid
sl_widen_keeper(const SlDependent *dependent)
{
	if (may_use_schema(dependent->owner, sl_widen_schema(dependent),
					   ACL_USAGE))
		return dependent->owner;
	return GetUserId();
}

/* Has a role the privileges that creating "object" needs on "used"? */
static bool
may_refer_to(Oid role, const ObjectAddress *object, const ObjectAddress *used)
{
	if (used->classId == NamespaceRelationId)
		return may_use_schema(role, used->objectId, ACL_CREATE);

	if (used->classId == LanguageRelationId)
		return DatumGetBool(GetSysCacheOid1(LANGOID,
											Anum_pg_language_lanpltrusted,
											ObjectIdGetDatum(used->objectId)));
	if (is_objectclass_supported(used->classId) &&
		!may_use_schema(role, get_object_namespace(used), ACL_USAGE))
		return false;
	if (used->classId == ProcedureRelationId)
		return object_aclcheck(ProcedureRelationId, used->objectId, role,
							   ACL_EXECUTE) == ACLCHECK_OK;
	if (used->classId == RelationRelationId && used->objectSubId > 0 &&
		object->classId == ConstraintRelationId)
		return pg_class_aclcheck(used->objectId, role, ACL_REFERENCES) ==
			   ACLCHECK_OK;
	return true;
}

static bool
owner_could_create(const SlDependent *dependent)
{
	ListCell *part;
	ListCell *cell;

	if (!may_use_schema(dependent->owner, sl_widen_schema(dependent),
						ACL_USAGE) ||
		(sl_widen_has_index(dependent) &&
		 !may_use_schema(dependent->owner, sl_widen_schema(dependent),
						 ACL_CREATE)))
		return false;
	foreach(part, sl_widen_with_parts(&dependent->address))
	{
		const ObjectAddress *object = lfirst(part);

		foreach(cell, sl_dependencies(object->classId, object->objectId))
		{
			Form_pg_depend row = lfirst(cell);
			ObjectAddress used = {row->refclassid, row->refobjid,
								  row->refobjsubid};

			if (!may_refer_to(dependent->owner, object, &used))
				return false;
		}
	}
	return true;
}

/*
 * Who is to run the command that defines an object?  Normally its owner.  But
 * an object is often given to a role that could not have created it, for want
 * of a privilege on the schema, say.  Then the caller does it, and guard.c
 * sees to it that none of the owner's code runs meanwhile.
 */
Oid
sl_widen_creator(const SlDependent *dependent)
{
	return owner_could_create(dependent) ? dependent->owner : GetUserId();
}
