/*-------------------------------------------------------------------------
 *
 * scan.c
 *	  Going through the values of one column of a table that is locked
 *
 * A superuser runs catch_up and health over everybody's tables.  Planning a
 * query can call functions that a table's owner wrote, as in a constraint or
 * the predicate of an index, and would call them with the superuser's
 * privileges.  So there is no query: we read the ends of a B-tree, or else the
 * heap.  That runs only the functions of an operator class and of a base type,
 * which no ordinary role can create.
 *
 * A foreign table can only be read by a query.  The caller chooses the role.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relscan.h"
#include "catalog/pg_am.h"
#include "catalog/pg_index.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/numeric.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/columns/scan.h"
#include "core/columns/width.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/run.h"

/* How many rows of a foreign table are in memory at a time */
#define FOREIGN_BATCH 1000

typedef struct Pass
{
	const SlSeries *series;
	SlEnds *ends;
	Oid type; /* the column's base type */
	FmgrInfo output;
	MemoryContext per_value;
} Pass;

static bool
is_number(Oid type)
{
	return sl_is_integer(type) || type == FLOAT4OID || type == FLOAT8OID ||
		   type == NUMERICOID;
}

/* Can a column of this base type be compared with a sequence? */
bool
sl_type_holds_ids(Oid type)
{
	char category;
	bool preferred;

	if (is_number(type))
		return true;
	get_type_category_preferred(type, &category, &preferred);
	return category == TYPCATEGORY_STRING;
}

/* InvalidOid for a column that has been dropped */
static Oid
base_type_of(Relation rel, int16 attnum)
{
	Oid type = TupleDescAttr(RelationGetDescr(rel), attnum - 1)->atttypid;

	return OidIsValid(type) ? getBaseType(type) : InvalidOid;
}

/* A fraction counts as the integer that the series passed last. */
static bool
float_to_integer(double number, int64 step, int64 *value)
{
	number = step > 0 ? floor(number) : ceil(number);
	if (isnan(number) || !FLOAT8_FITS_IN_INT64(number))
		return false;
	*value = (int64) number;
	return true;
}

/* Text counts only if it spells an integer and nothing else. */
static bool
text_to_integer(const char *text, Oid type, int64 *value)
{
	char *end;

	if (!isdigit((unsigned char) text[text[0] == '-']))
		return false;
	errno = 0;
	*value = strtoll(text, &end, 10);
	if (type == BPCHAROID)
		end += strspn(end, " ");
	return errno == 0 && *end == '\0';
}

static bool
to_integer(Pass *scan, Datum datum, int64 *value)
{
	int64 step = scan->series->step;

	switch (scan->type)
	{
		case INT2OID:
			*value = DatumGetInt16(datum);
			return true;
		case INT4OID:
			*value = DatumGetInt32(datum);
			return true;
		case INT8OID:
			*value = DatumGetInt64(datum);
			return true;
		case FLOAT4OID:
			return float_to_integer(DatumGetFloat4(datum), step, value);
		case FLOAT8OID:
			return float_to_integer(DatumGetFloat8(datum), step, value);
		case NUMERICOID:
			datum = DirectFunctionCall1(
				step > 0 ? numeric_floor : numeric_ceil, datum);
			break;
	}
	return text_to_integer(OutputFunctionCall(&scan->output, datum),
						   scan->type, value);
}

/* Takes account of a row's value, and returns whether it is in the series. */
static bool
take(Pass *scan, HeapTuple tuple, TupleDesc descriptor, int16 attnum)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->per_value);
	bool isnull;
	Datum datum = heap_getattr(tuple, attnum, descriptor, &isnull);
	int64 value;
	bool is_member = !isnull && to_integer(scan, datum, &value) &&
					 sl_note_value(scan->series, value, scan->ends);

	MemoryContextSwitchTo(caller);
	MemoryContextReset(scan->per_value);
	CHECK_FOR_INTERRUPTS();
	return is_member;
}

static void
begin_scan(Pass *scan, Oid type, const SlSeries *series, SlEnds *ends)
{
	Oid output;
	bool is_varlena;

	*scan = (Pass){.series = series, .ends = ends, .type = type};
	getTypeOutputInfo(type, &output, &is_varlena);
	fmgr_info(output, &scan->output);
	scan->per_value = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal scan", ALLOCSET_DEFAULT_SIZES);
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

	if (!unique && !is_number(type))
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

/* Reads an index from one end of the series, up to its first member. */
static bool
probe(Pass *scan, Relation rel, Relation index, Snapshot snapshot,
	  ScanDirection direction)
{
	const SlSeries *series = scan->series;
	ScanKeyData keys[2];
	SysScanDesc rows;
	HeapTuple tuple;

	bound_key(&keys[0], index, BTGreaterEqualStrategyNumber,
			  Min(series->first, series->last));
	bound_key(&keys[1], index, BTLessEqualStrategyNumber,
			  Max(series->first, series->last));
	rows =
		systable_beginscan_ordered(rel, index, snapshot, lengthof(keys), keys);
	do
		tuple = systable_getnext_ordered(rows, direction);
	while (tuple != NULL && !take(scan, tuple, RelationGetDescr(rel),
								  index->rd_index->indkey.values[0]));
	systable_endscan_ordered(rows);
	return tuple != NULL;
}

/*
 * Adds a column's members of a series to "ends".  The index is one that
 * sl_find_index has chosen, or NULL.  The snapshot is taken only now that the
 * caller has its locks, whatever the isolation level, because to an older one
 * a table that was rewritten meanwhile looks empty.
 */
void
sl_scan_table(Relation rel, Relation index, int16 attnum, SlSearch *search,
			  SlEnds *ends)
{
	Pass scan;

	begin_scan(&scan, base_type_of(rel, attnum), &search->series, ends);
	PushActiveSnapshot(GetLatestSnapshot());
	if (search->after_snapshot != NULL)
		search->after_snapshot(search);
	if (index == NULL)
	{
		SysScanDesc rows = systable_beginscan(rel, InvalidOid, false,
											  GetActiveSnapshot(), 0, NULL);
		HeapTuple tuple;

		while ((tuple = systable_getnext(rows)) != NULL)
			(void) take(&scan, tuple, RelationGetDescr(rel), attnum);
		systable_endscan(rows);
	}
	else if (probe(&scan, rel, index, GetActiveSnapshot(),
				   ForwardScanDirection))
		(void) probe(&scan, rel, index, GetActiveSnapshot(),
					 BackwardScanDirection);
	PopActiveSnapshot();
	MemoryContextDelete(scan.per_value);
}

/*
 * Opens a cursor on one column of a foreign table.  Our lock does not keep the
 * name of the table's schema from passing to another, so the query is checked
 * before it is planned.
 */
static Portal
open_cursor(Relation rel, int16 attnum)
{
	const char *source = psprintf(
		"SELECT %s FROM ONLY %s",
		quote_identifier(get_attname(RelationGetRelid(rel), attnum, false)),
		sl_relation_name(RelationGetRelid(rel)));
	List *queries = pg_analyze_and_rewrite_fixedparams(
		linitial(pg_parse_query(source)), source, NULL, 0, NULL);
	const Query *query = linitial(queries);
	Portal portal;

	if (linitial_node(RangeTblEntry, query->rtable)->relid !=
		RelationGetRelid(rel))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was renamed concurrently",
					   RelationGetRelationName(rel)));

	queries = pg_plan_queries(queries, source, 0, NULL);
	portal = CreateNewPortal();
	PortalDefineQuery(portal, NULL, source, CMDTAG_SELECT, queries, NULL);
	PortalStart(portal, NULL, 0, InvalidSnapshot);
	return portal;
}

typedef struct ForeignPass
{
	Pass pass;
	Relation rel;
	int16 attnum;
	Oid role;
} ForeignPass;

static void
scan_foreign(void *arg)
{
	ForeignPass *scan = arg;
	Portal rows;

	SPI_connect();
	rows = open_cursor(scan->rel, scan->attnum);
	do
	{
		SPI_cursor_fetch(rows, true, FOREIGN_BATCH);
		for (uint64 i = 0; i < SPI_processed; i++)
			(void) take(&scan->pass, SPI_tuptable->vals[i],
						SPI_tuptable->tupdesc, 1);
		SPI_freetuptable(SPI_tuptable);
	} while (SPI_processed > 0);
	SPI_cursor_close(rows);
	SPI_finish();
}

static void
scan_foreign_as_role(void *scan)
{
	sl_run_as(((ForeignPass *) scan)->role, scan_foreign, scan);
}

/*
 * Like sl_scan_table, for a foreign table.  Its query is planned and run as
 * the given role, and so with that role's user mapping, under the restrictions
 * that ANALYZE imposes.  The rollback releases the query's locks, also those
 * on the other server.
 */
void
sl_scan_foreign(Relation rel, int16 attnum, Oid role, const SlSeries *series,
				SlEnds *ends)
{
	ForeignPass scan = {.rel = rel, .attnum = attnum, .role = role};

	begin_scan(&scan.pass, base_type_of(rel, attnum), series, ends);
	sl_run_and_roll_back(scan_foreign_as_role, &scan);
	MemoryContextDelete(scan.pass.per_value);
}
