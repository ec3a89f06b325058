/*-------------------------------------------------------------------------
 *
 * probe.c
 *	  Reading the ends of a column's B-tree
 *
 * Planning a query costs many times as much as a look at an index, and the
 * tools may have ten thousand tables to read.  This is the short cut for a
 * table whose rows are known to be in its own storage.  It runs only the
 * functions of an operator class, which no ordinary role can create.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "catalog/pg_index.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/columns/probe.h"
#include "core/columns/width.h"

/* InvalidOid for a column that has been dropped */
static Oid
base_type_of(Relation rel, int16 attnum)
{
	Oid type = TupleDescAttr(RelationGetDescr(rel), attnum - 1)->atttypid;

	return OidIsValid(type) ? getBaseType(type) : InvalidOid;
}

/* Is this a B-tree of all the table's rows that begins with the column? */
static bool
leads_with(HeapTuple tuple, int16 attnum, Oid family)
{
	Form_pg_index index = (Form_pg_index) GETSTRUCT(tuple);
	bool isnull;
	const oidvector *classes = (oidvector *) DatumGetPointer(
		SysCacheGetAttr(INDEXRELID, tuple, Anum_pg_index_indclass, &isnull));

	return index->indisvalid && index->indkey.values[0] == attnum &&
		   heap_attisnull(tuple, Anum_pg_index_indpred, NULL) &&
		   get_opclass_family(classes->values[0]) == family;
}

/*
 * Returns an index that has a column's numbers in order, or with "unique", one
 * that keeps its values unique.  An index on text has them in no useful order.
 */
Oid
sl_find_index(Relation rel, int16 attnum, bool unique)
{
	Oid type = base_type_of(rel, attnum);
	Oid family;
	Oid found = InvalidOid;
	ListCell *cell;

	if (!unique && !sl_is_number(type))
		return InvalidOid;
	family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	foreach(cell, RelationGetIndexList(rel))
	{
		HeapTuple tuple =
			SearchSysCache1(INDEXRELID, ObjectIdGetDatum(lfirst_oid(cell)));
		Form_pg_index index;

		if (!HeapTupleIsValid(tuple))
			continue;
		index = (Form_pg_index) GETSTRUCT(tuple);
		if (leads_with(tuple, attnum, family) &&
			(!unique || (index->indisunique && index->indnkeyatts == 1)))
			found = lfirst_oid(cell);
		ReleaseSysCache(tuple);
	}
	return found;
}

/* Makes the key that compares an index's first column with a bigint. */
static void
bound_key(ScanKey key, Relation index, StrategyNumber strategy, int64 bound)
{
	Oid own = index->rd_opcintype[0];
	Oid other = sl_is_integer(own) ? INT8OID :
				own == NUMERICOID  ? NUMERICOID :
									 FLOAT8OID;
	Datum datum = other == INT8OID ? Int64GetDatum(bound) :
				  other == FLOAT8OID ?
									 Float8GetDatum((double) bound) :
									 NumericGetDatum(int64_to_numeric(bound));

	ScanKeyEntryInitialize(key, 0, index->rd_index->indkey.values[0], strategy,
						   other, InvalidOid,
						   get_opcode(get_opfamily_member(
							   index->rd_opfamily[0], own, other, strategy)),
						   datum);
}

/*
 * Finds the nearest or the furthest member of a series in an index that
 * sl_find_index has chosen.  Returns false if it holds none.
 */
bool
sl_probe_index(Relation rel, Relation index, Snapshot snapshot,
			   const SlSeries *series, bool furthest, int64 *id)
{
	bool is_descending = (index->rd_indoption[0] & INDOPTION_DESC) != 0;
	ScanDirection direction =
		((series->step > 0) == furthest) != is_descending ?
			BackwardScanDirection :
			ForwardScanDirection;
	int16 attnum = index->rd_index->indkey.values[0];
	SlEnds ends = {0};
	ScanKeyData keys[2];
	SysScanDesc rows;
	HeapTuple tuple;

	bound_key(&keys[0], index, BTGreaterEqualStrategyNumber,
			  Min(series->first, series->last));
	bound_key(&keys[1], index, BTLessEqualStrategyNumber,
			  Max(series->first, series->last));
	rows =
		systable_beginscan_ordered(rel, index, snapshot, lengthof(keys), keys);
	while (!ends.found &&
		   (tuple = systable_getnext_ordered(rows, direction)) != NULL)
	{
		bool isnull;

		CHECK_FOR_INTERRUPTS();
		if (sl_value_to_id(
				heap_getattr(tuple, attnum, RelationGetDescr(rel), &isnull),
				index->rd_opcintype[0], series->step, id))
			(void) sl_note_value(series, *id, &ends);
	}
	systable_endscan_ordered(rows);
	return ends.found;
}
