/*-------------------------------------------------------------------------
 *
 * query.c
 *	  Asking the SQL functions of widen, which read the catalogs
 *
 * The caller has connected to SPI, and the rows last until SPI_finish.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/snapmgr.h"

#include "features/widen/query.h"
#include "features/widen/concurrent/stall.h"

/*
 * Runs a query on the catalogs as they are now.  The transaction's snapshot
 * may be older than our locks.
 */
SPITupleTable *
sl_widen_ask(const char *sql, int count, Oid *types, Datum *values)
{
	SPIPlanPtr query;

	sl_stall_step();
	query = SPI_prepare(sql, count, types);
	if (query == NULL ||
		SPI_execute_snapshot(query, values, NULL, GetLatestSnapshot(),
							 InvalidSnapshot, true, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not execute \"%s\"", sql);
	SPI_freeplan(query);
	return SPI_tuptable;
}

/*
 * Gives the query an object's catalog, OID and part as $1 to $3, and a flag.
 */
SPITupleTable *
sl_widen_ask_about(const char *sql, const ObjectAddress *object, bool flag)
{
	Oid types[] = {OIDOID, OIDOID, INT4OID, BOOLOID};
	Datum values[] = {ObjectIdGetDatum(object->classId),
					  ObjectIdGetDatum(object->objectId),
					  Int32GetDatum(object->objectSubId), BoolGetDatum(flag)};

	return sl_widen_ask(sql, lengthof(types), types, values);
}

Datum
sl_widen_field(const SPITupleTable *rows, uint64 row, int column)
{
	bool isnull;
	Datum value =
		SPI_getbinval(rows->vals[row], rows->tupdesc, column, &isnull);

	if (isnull)
		elog(ERROR, "unexpected null in column %d", column);
	return value;
}

/* A field as a string, or NULL */
char *
sl_widen_text(const SPITupleTable *rows, uint64 row, int column)
{
	return SPI_getvalue(rows->vals[row], rows->tupdesc, column);
}

Datum
sl_widen_oid_array(const List *oids)
{
	ArrayBuildState *array =
		initArrayResult(OIDOID, CurrentMemoryContext, false);
	ListCell *cell;

	foreach(cell, oids)
		array = accumArrayResult(array, ObjectIdGetDatum(lfirst_oid(cell)),
								 false, OIDOID, CurrentMemoryContext);
	return makeArrayResult(array, CurrentMemoryContext);
}
