/*-------------------------------------------------------------------------
 *
 * query.c
 *	  Reading a column by a query, as another role
 *
 * Only a query sees all of a table's rows.  An extension may keep them on
 * other servers or in other tables, and leave the table's own storage empty.
 *
 * A superuser runs the tools over everybody's tables, and planning a query can
 * call functions that a table's owner wrote, as in the predicate of an index.
 * So each table gets a query of its own, which runs as its owner, under the
 * restrictions that ANALYZE imposes, and is rolled back.  The caller may have
 * fewer privileges than the owner, and has no say in the query or its path.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_authid.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "rewrite/rewriteHandler.h"
#include "tcop/pquery.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/columns/plain.h"
#include "core/columns/query.h"
#include "core/columns/width.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/run.h"

/* How many rows are in memory at a time */
#define BATCH 1000

typedef struct Reading
{
	Relation rel;
	Oid type; /* the column's base type */
	Oid role;
	const SlSeries *series;
	SlEnds *ends;
	const char *source;
	Query *query;
} Reading;

/*
 * Where every number is in the series, the query finds the ends itself.
 * Otherwise it returns the candidates.  ONLY would make TimescaleDB leave out
 * a chunk's compressed rows, so it is used only where it is needed.
 */
static char *
write_query(const Reading *reading, int16 attnum, BlockNumber first_page)
{
	Oid relid = RelationGetRelid(reading->rel);
	const SlSeries *series = reading->series;
	const char *column = quote_identifier(get_attname(relid, attnum, false));
	const char *table =
		psprintf("%s%s", sl_children_of(relid) != NIL ? "ONLY " : "",
				 sl_relation_name(relid));

	if (!sl_is_number(reading->type))
		return psprintf("SELECT %s FROM %s", column, table);
	return psprintf(
		"SELECT %s FROM %s WHERE %s >= %lld AND %s <= %lld%s",
		sl_stride(series->step) == 1 ?
			psprintf("min(%s), max(%s)", column, column) :
			column,
		table, column, (long long) Min(series->first, series->last), column,
		(long long) Max(series->first, series->last),
		first_page > 0 ? psprintf(" AND ctid >= '(%u,0)'", first_page) : "");
}

/*
 * Our lock does not keep the name of the table's schema from passing to
 * another, so the query is checked before it is planned.
 */
static void
parse(void *arg)
{
	Reading *reading = arg;

	sl_set_for_now("search_path", "pg_catalog, pg_temp");
	reading->query =
		parse_analyze_fixedparams(linitial(pg_parse_query(reading->source)),
								  reading->source, NULL, 0, NULL);
	if (linitial_node(RangeTblEntry, reading->query->rtable)->relid !=
		RelationGetRelid(reading->rel))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was renamed concurrently",
					   RelationGetRelationName(reading->rel)));
}

/*
 * The planner inlines the functions of a table's indexes, and those often name
 * others without a schema.  They get the table's schema and public, but not if
 * a lesser role could plant a function there.
 */
static char *
path_for(const Reading *reading)
{
	const Oid schemas[] = {RelationGetNamespace(reading->rel),
						   get_namespace_oid("public", true)};
	char *path = "pg_catalog";

	for (int i = 0; i < (int) lengthof(schemas); i++)
	{
		if (sl_schema_is_kept_by(schemas[i], reading->role))
			path = psprintf("%s, %s", path,
							quote_identifier(get_namespace_name(schemas[i])));
	}
	return psprintf("%s, pg_temp", path);
}

static void
note_row(const Reading *reading, HeapTuple row, TupleDesc columns)
{
	for (int field = 1; field <= columns->natts; field++)
	{
		bool isnull;
		Datum datum = SPI_getbinval(row, columns, field, &isnull);
		int64 id;

		if (!isnull &&
			sl_value_to_id(datum, reading->type, reading->series->step, &id))
			(void) sl_note_value(reading->series, id, reading->ends);
	}
}

/*
 * The caller's right to see every row has been checked.  So no policy may hide
 * any, not even one that is forced on the owner.
 */
static void
execute(void *arg)
{
	const Reading *reading = arg;
	MemoryContext batch = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal rows", ALLOCSET_DEFAULT_SIZES);
	Portal rows = CreateNewPortal();
	int restrictions;
	Oid role;

	GetUserIdAndSecContext(&role, &restrictions);
	SetUserIdAndSecContext(role, restrictions | SECURITY_NOFORCE_RLS);
	sl_set_for_now("row_security", "off");
	sl_set_for_now("search_path", path_for(reading));
	sl_show_all_rows();

	PortalDefineQuery(rows, NULL, reading->source, CMDTAG_SELECT,
					  pg_plan_queries(QueryRewrite(reading->query),
									  reading->source, 0, NULL),
					  NULL);
	PortalStart(rows, NULL, 0, GetActiveSnapshot());
	SPI_connect();
	do
	{
		SPI_cursor_fetch(rows, true, BATCH);
		MemoryContextSwitchTo(batch);
		for (uint64 i = 0; i < SPI_processed; i++)
			note_row(reading, SPI_tuptable->vals[i], SPI_tuptable->tupdesc);
		SPI_freetuptable(SPI_tuptable);
		MemoryContextReset(batch);
	} while (SPI_processed > 0);
	SPI_cursor_close(rows);
	SPI_finish();
}

/*
 * An owner need not be able to name its own table.  Parsing this query runs
 * nobody's code, so a superuser can do that part.
 */
static void
read_as_role(void *arg)
{
	sl_run_as(BOOTSTRAP_SUPERUSERID, parse, arg);
	sl_run_as(((Reading *) arg)->role, execute, arg);
}

/*
 * Adds a column's members of a series to "ends", as of the active snapshot.
 * A column of numbers can be read from a later page than the first.
 * The caller has locked the table.  The rollback releases all other locks,
 * also those on another server.
 */
void
sl_query_column(Relation rel, int16 attnum, Oid role, BlockNumber first_page,
				const SlSeries *series, SlEnds *ends)
{
	MemoryContext own = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal query", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(own);
	Reading reading = {
		rel,
		getBaseType(
			TupleDescAttr(RelationGetDescr(rel), attnum - 1)->atttypid),
		role, series, ends};

	reading.source = write_query(&reading, attnum, first_page);
	sl_run_and_roll_back(read_as_role, &reading);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(own);
}
