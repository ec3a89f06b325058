/*-------------------------------------------------------------------------
 *
 * references.c
 *	  Finding the OIDs of objects that are made anew, stored in users' tables
 *
 * A list of views to refresh, say, may have a column of type regclass.
 * Nothing records that as a dependency, and its values would be left pointing
 * nowhere.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "features/widen/search.h"

/* A larger table is taken for a log.  We hold exclusive locks as we read. */
#define MAX_BLOCKS (8 * 1024 * 1024 / BLCKSZ)

typedef struct Replaced
{
	ObjectAddress address; /* hash key */
	const char *description;
} Replaced;

/* The dependents with their parts, such as a key's index and a view's type */
static HTAB *
replaced_objects(const SlWidening *plan)
{
	HTAB *objects =
		sl_widen_address_table("seqlocal widen replaced", sizeof(Replaced));
	ListCell *cell;
	ListCell *part;

	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		foreach(part, sl_widen_with_parts(&dependent->address))
			((Replaced *) hash_search(objects, lfirst(part), HASH_ENTER, NULL))
				->description = dependent->description;
	}
	return objects;
}

static void
search_column(SlWidening *plan, HTAB *replaced, Relation table, int16 attnum)
{
	TupleDesc desc = RelationGetDescr(table);
	Oid type = TupleDescAttr(desc, attnum - 1)->atttypid;
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SysScanDesc scan =
		systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
	ObjectAddress object = {type == REGCLASSOID ? RelationRelationId :
							type == REGTYPEOID	? TypeRelationId :
												  ProcedureRelationId};
	const Replaced *found = NULL;
	HeapTuple tuple;

	while (found == NULL && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		object.objectId =
			DatumGetObjectId(heap_getattr(tuple, attnum, desc, &isnull));
		if (!isnull)
			found = hash_search(replaced, &object, HASH_FIND, NULL);
	}
	systable_endscan(scan);
	UnregisterSnapshot(snapshot);

	if (found != NULL)
	{
		ObjectAddress column = {RelationRelationId, RelationGetRelid(table),
								attnum};

		sl_widen_object(
			plan, getObjectDescription(&column, false),
			psprintf("It holds the OID of %s, which is to be made anew.",
					 found->description),
			InvalidOid);
	}
}

/* Objects to each such column among those that the caller may read. */
void
sl_widen_find_references(SlWidening *plan)
{
	SPITupleTable *rows = sl_widen_search(plan, SL_SEARCH_OID_COLUMNS);
	HTAB *replaced = rows->numvals > 0 ? replaced_objects(plan) : NULL;

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		Relation table = try_table_open(
			DatumGetObjectId(sl_widen_field(rows, i, 1)), AccessShareLock);

		if (table == NULL)
			continue;
		if (RelationGetNumberOfBlocks(table) <= MAX_BLOCKS)
			search_column(plan, replaced, table,
						  DatumGetInt16(sl_widen_field(rows, i, 2)));
		table_close(table, AccessShareLock);
	}
}
