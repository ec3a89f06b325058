/*-------------------------------------------------------------------------
 *
 * statistics.c
 *	  Carrying the planner's statistics over to what is made anew
 *
 * The commands drop the statistics of each column that changes, and of each
 * index and materialized view.  The application would plan without them until
 * ANALYZE has run.  No value changes, so they are as true as they were.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_statistic.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "features/widen/concurrent/statistics.h"

/* One row of pg_statistic.  What is made anew keeps its name. */
typedef struct Saved
{
	Oid schema;
	char *relation;
	char *column;
	Oid type;
	HeapTuple row;
} Saved;

static List *
add_statistics(List *saved, Relation catalog, Oid relid)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple row;

	ScanKeyInit(&key, Anum_pg_statistic_starelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, StatisticRelidAttnumInhIndexId, true,
							  NULL, 1, &key);
	while (HeapTupleIsValid(row = systable_getnext(scan)))
	{
		int16 attnum = ((Form_pg_statistic) GETSTRUCT(row))->staattnum;
		Saved *one = palloc(sizeof(Saved));

		*one = (Saved){get_rel_namespace(relid), get_rel_name(relid),
					   get_attname(relid, attnum, false),
					   get_atttype(relid, attnum), heap_copytuple(row)};
		saved = lappend(saved, one);
	}
	systable_endscan(scan);
	return saved;
}

/*
 * A value of theirs that is toasted can be read until this transaction ends.
 */
List *
sl_widen_save_statistics(const SlWidening *plan)
{
	Relation catalog = table_open(StatisticRelationId, AccessShareLock);
	List *saved = NIL;
	ListCell *table;
	ListCell *cell;

	foreach(table, list_union_oid(plan->tables, plan->stored))
	{
		saved = add_statistics(saved, catalog, lfirst_oid(table));
		foreach(cell, sl_widen_indexes_of(lfirst_oid(table)))
			saved = add_statistics(saved, catalog, lfirst_oid(cell));
	}
	table_close(catalog, AccessShareLock);
	return saved;
}

static Datum
widen_array(Datum narrow)
{
	ArrayType *array = DatumGetArrayTypeP(narrow);
	Datum *values;
	int16 size;
	bool by_value;
	char alignment;
	int count;

	get_typlenbyvalalign(ARR_ELEMTYPE(array), &size, &by_value, &alignment);
	deconstruct_array(array, ARR_ELEMTYPE(array), size, by_value, alignment,
					  &values, NULL, &count);
	for (int i = 0; i < count; i++)
		values[i] =
			Int64GetDatum(size == sizeof(int16) ? DatumGetInt16(values[i]) :
												  DatumGetInt32(values[i]));
	get_typlenbyvalalign(INT8OID, &size, &by_value, &alignment);
	return PointerGetDatum(
		construct_array(values, count, INT8OID, size, by_value, alignment));
}

/*
 * An integer has common values, by equality, and a histogram and a
 * correlation, by order.
 */
static void
widen_row(Datum *values, const bool *nulls)
{
	const TypeCacheEntry *wide =
		lookup_type_cache(INT8OID, TYPECACHE_EQ_OPR | TYPECACHE_LT_OPR);

	values[Anum_pg_statistic_stawidth - 1] = Int32GetDatum(sizeof(int64));
	for (int slot = 0; slot < STATISTIC_NUM_SLOTS; slot++)
	{
		int16 kind =
			DatumGetInt16(values[Anum_pg_statistic_stakind1 - 1 + slot]);
		int array = Anum_pg_statistic_stavalues1 - 1 + slot;

		if (kind != 0)
			values[Anum_pg_statistic_staop1 - 1 + slot] = ObjectIdGetDatum(
				kind == STATISTIC_KIND_MCV ? wide->eq_opr : wide->lt_opr);
		if (!nulls[array])
			values[array] = widen_array(values[array]);
	}
}

static void
restore(Relation catalog, const Saved *saved)
{
	Oid relid = get_relname_relid(saved->relation, saved->schema);
	int16 attnum = get_attnum(relid, saved->column);
	Oid type = get_atttype(relid, attnum);
	Datum values[Natts_pg_statistic];
	bool nulls[Natts_pg_statistic];

	heap_deform_tuple(saved->row, RelationGetDescr(catalog), values, nulls);
	values[Anum_pg_statistic_starelid - 1] = ObjectIdGetDatum(relid);
	values[Anum_pg_statistic_staattnum - 1] = Int16GetDatum(attnum);
	if (SearchSysCacheExists3(STATRELATTINH, ObjectIdGetDatum(relid),
							  Int16GetDatum(attnum),
							  values[Anum_pg_statistic_stainherit - 1]))
		return;

	if (type == INT8OID && sl_is_narrow_integer(saved->type))
		widen_row(values, nulls);
	else if (type != saved->type)
		return;
	CatalogTupleInsert(
		catalog, heap_form_tuple(RelationGetDescr(catalog), values, nulls));
}

void
sl_widen_restore_statistics(const List *saved)
{
	Relation catalog = table_open(StatisticRelationId, RowExclusiveLock);
	ListCell *cell;

	foreach(cell, saved)
		restore(catalog, lfirst(cell));
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}
