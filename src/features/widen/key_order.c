/*-------------------------------------------------------------------------
 *
 * key_order.c
 *	  Keeping the order in which keys are enforced
 *
 * Foreign keys and deferrable keys are enforced by triggers.  These fire in
 * the order of their names, which hold their OIDs.  A key that is made anew
 * would so come to fire after the others, and whether a cascading DELETE
 * succeeds can depend on that.  We give the new triggers the names of the old
 * ones.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"

/* What tells a trigger from the others, before and afterwards */
typedef struct Key
{
	Oid relid;
	Oid other_relid;
	Oid function;
	Oid constrained_relid; /* that of the topmost constraint */
	NameData constraint;
} Key;

typedef struct Entry
{
	Key key;
	NameData name;
	char firing; /* a partition's may differ from its parent's */
} Entry;

/*
 * Fills in the key of an internal trigger, and returns its topmost constraint.
 */
static Oid
describe_trigger(Form_pg_trigger trigger, Key *key)
{
	Oid parent = trigger->tgconstraint;
	Oid root = InvalidOid;

	*key = (Key){trigger->tgrelid, trigger->tgconstrrelid, trigger->tgfoid};
	while (trigger->tgisinternal && OidIsValid(parent))
	{
		HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(parent));
		Form_pg_constraint constraint;

		if (!HeapTupleIsValid(tuple))
			elog(ERROR, "cache lookup failed for constraint %u", parent);
		constraint = (Form_pg_constraint) GETSTRUCT(tuple);
		key->constrained_relid = constraint->conrelid;
		key->constraint = constraint->conname;
		root = parent;
		parent = constraint->conparentid;
		ReleaseSysCache(tuple);
	}
	return root;
}

/* Returns the names of the triggers of the keys that are to be dropped. */
HTAB *
sl_widen_note_key_order(const SlWidening *plan)
{
	HASHCTL control = {.keysize = sizeof(Key),
					   .entrysize = sizeof(Entry),
					   .hcxt = CurrentMemoryContext};
	HTAB *names = hash_create("seqlocal widen triggers", 64, &control,
							  HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
	ListCell *table;
	ListCell *cell;

	foreach(table, plan->locked)
	{
		foreach(cell,
				sl_catalog_rows(TriggerRelationId, TriggerRelidNameIndexId,
								Anum_pg_trigger_tgrelid, lfirst_oid(table)))
		{
			Form_pg_trigger trigger = lfirst(cell);
			Key key;
			ObjectAddress root = {ConstraintRelationId,
								  describe_trigger(trigger, &key), 0};

			if (hash_search(plan->dependents_by_address, &root, HASH_FIND,
							NULL) != NULL)
				*(Entry *) hash_search(names, &key, HASH_ENTER, NULL) =
					(Entry){key, trigger->tgname, trigger->tgenabled};
		}
	}
	return names;
}

static void
rename_triggers(Relation catalog, Oid relid, HTAB *names)
{
	ScanKeyData scan_key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&scan_key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1,
							  &scan_key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		const Entry *entry;
		Key key;

		(void) describe_trigger((Form_pg_trigger) GETSTRUCT(tuple), &key);
		if ((entry = hash_search(names, &key, HASH_FIND, NULL)) == NULL)
			continue;
		tuple = heap_copytuple(tuple);
		((Form_pg_trigger) GETSTRUCT(tuple))->tgname = entry->name;
		((Form_pg_trigger) GETSTRUCT(tuple))->tgenabled = entry->firing;
		CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
		CacheInvalidateRelcacheByRelid(relid);
	}
	systable_endscan(scan);
}

void
sl_widen_restore_key_order(const SlWidening *plan, HTAB *names)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	ListCell *cell;

	foreach(cell, plan->locked)
		rename_triggers(catalog, lfirst_oid(cell), names);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}
