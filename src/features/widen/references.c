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

#include "features/widen/plan.h"

/* A larger table is taken for a log.  We hold exclusive locks as we read. */
#define MAX_BLOCKS (8 * 1024 * 1024 / BLCKSZ)

/* The dependent that an OID belongs to, as an index may to a key, or NULL */
static const SlDependent *
dependent_for(const SlWidening *plan, Oid type, Oid oid)
{
	ObjectAddress object = {type == REGCLASSOID ? RelationRelationId :
							type == REGTYPEOID	? TypeRelationId :
												  ProcedureRelationId,
							oid, 0};

	object = sl_widen_whole_of(object);
	return hash_search(plan->dependents_by_address, &object, HASH_FIND, NULL);
}

static void
search_column(SlWidening *plan, Relation table, int16 attnum)
{
	TupleDesc desc = RelationGetDescr(table);
	Oid type = TupleDescAttr(desc, attnum - 1)->atttypid;
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	SysScanDesc scan =
		systable_beginscan(table, InvalidOid, false, snapshot, 0, NULL);
	const SlDependent *found = NULL;
	List *seen = NIL;
	HeapTuple tuple;

	while (found == NULL && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;
		Oid oid = DatumGetObjectId(heap_getattr(tuple, attnum, desc, &isnull));

		CHECK_FOR_INTERRUPTS();
		if (isnull || list_member_oid(seen, oid))
			continue;
		seen = lappend_oid(seen, oid);
		found = dependent_for(plan, type, oid);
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
	SPITupleTable *rows = sl_widen_ask(
		"SELECT attrelid, attnum FROM pg_attribute "
		"WHERE attrelid >= 16384 AND atttypid = ANY ('{regclass, regproc, regprocedure, regtype}'::regtype[]) "
		"AND (SELECT relkind = 'r' AND relpersistence <> 't' FROM pg_class WHERE oid = attrelid) "
		"AND has_column_privilege(attrelid, attnum, 'SELECT') AND NOT row_security_active(attrelid) ORDER BY 1, 2",
		0, NULL, NULL);

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		Relation table = try_table_open(
			DatumGetObjectId(sl_widen_field(rows, i, 1)), AccessShareLock);

		if (table == NULL)
			continue;
		if (RelationGetNumberOfBlocks(table) <= MAX_BLOCKS)
			search_column(plan, table,
						  DatumGetInt16(sl_widen_field(rows, i, 2)));
		table_close(table, AccessShareLock);
	}
}
