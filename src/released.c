/*-------------------------------------------------------------------------
 *
 * released.c
 *	  Serving a database that still has the SQL of an earlier release
 *
 * The library must work before ALTER EXTENSION UPDATE is run, and pg_upgrade
 * checks that it has every symbol that the old SQL names.  These are the ones
 * that today's SQL does not.  They keep today's promises about privileges, as
 * far as that can be done without changing the catalogs.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "core/columns/defaults.h"
#include "core/columns/reader.h"
#include "core/dispatch/registry.h"
#include "core/routing/targets.h"
#include "features/repair/advance.h"
#include "lib/arguments.h"
#include "lib/catalog.h"
#include "lib/schema.h"
#include "released.h"

PG_FUNCTION_INFO_V1(seqlocal_routed_currval);
PG_FUNCTION_INFO_V1(seqlocal_routed_lastval);
PG_FUNCTION_INFO_V1(seqlocal_advance_all);
PG_FUNCTION_INFO_V1(seqlocal_read_furthest);

/* No plan calls these two. */
Datum
seqlocal_routed_currval(PG_FUNCTION_ARGS)
{
	sl_refuse_direct_call(fcinfo);
	PG_RETURN_NULL();
}

Datum
seqlocal_routed_lastval(PG_FUNCTION_ARGS)
{
	return seqlocal_routed_currval(fcinfo);
}

/* Takes an array of sequences, and one of the values to advance them to. */
Datum
seqlocal_advance_all(PG_FUNCTION_ARGS)
{
	List *goals = NIL;
	Datum *relids;
	Datum *values;
	int nrelids;
	int nvalues;

	sl_refuse_nulls(fcinfo, 2);

	/* This refuses null elements. */
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(0), REGCLASSOID, sizeof(Oid), true,
					  TYPALIGN_INT, &relids, NULL, &nrelids);
	deconstruct_array(PG_GETARG_ARRAYTYPE_P(1), INT8OID, sizeof(int64),
					  FLOAT8PASSBYVAL, TYPALIGN_DOUBLE, &values, NULL,
					  &nvalues);
	if (nrelids != nvalues)
		ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
				errmsg("there must be as many values as sequences"));

	for (int i = 0; i < nrelids; i++)
	{
		sl_require_writable(DatumGetObjectId(relids[i]), "advance()");
		goals = sl_add_goal(goals, DatumGetObjectId(relids[i]), NULL, NULL,
							DatumGetInt64(values[i]));
	}
	sl_advance_all(fcinfo, goals);
	PG_RETURN_VOID();
}

static bool
any_sequence(Oid sequence)
{
	return true;
}

/* May the owners of a table and of all its ancestors set the sequence? */
static bool
owners_may_set(Oid relid, Oid sequence)
{
	FormData_pg_class class;
	ListCell *cell;

	check_stack_depth();
	foreach(cell, sl_parents_of(relid))
	{
		if (!owners_may_set(lfirst_oid(cell), sequence))
			return false;
	}
	return !sl_read_class(relid, &class) ||
		   sl_role_may_set(class.relowner, sequence);
}

/*
 * Version 1.1 does not say which sequence it reads a column for.  So the
 * table's owner has to be trusted with each one that the column, or a
 * parent's, is tied to.
 */
static bool
owner_is_trusted(const SlColumn *column)
{
	SlColumnId id = {column->column.relid, column->column.attnum};
	ListCell *cell;

	foreach(cell, sl_feeds_into(list_make1(&id), false, any_sequence))
	{
		Oid sequence = ((SlFeed *) lfirst(cell))->sequence;
		FormData_pg_attribute attribute;

		if (!owners_may_set(id.relid, sequence) ||
			(sl_read_attribute(id.relid, id.attnum, &attribute) &&
			 list_member_oid(sl_sequences_of_domain(attribute.atttypid),
							 sequence) &&
			 !sl_role_may_set(sl_type_owner(attribute.atttypid), sequence)))
			return false;
	}
	return true;
}

/*
 * Takes a table, a column's name, and first, last and step.  Returns the last
 * of first, first + step, ... last that the column holds, in the table or its
 * partitions.  A table that has been dropped holds none.
 */
Datum
seqlocal_read_furthest(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	int64 low = Min(PG_GETARG_INT64(2), PG_GETARG_INT64(3));
	int64 high = Max(PG_GETARG_INT64(2), PG_GETARG_INT64(3));
	int64 step = PG_GETARG_INT64(4);
	SlSearch search = {{step > 0 ? low : high, step > 0 ? high : low, step},
					   .may_scan = true};
	SlEnds ends = {0};
	ListCell *cell;

	if (step == 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("step must not be zero"));
	foreach(cell, sl_columns_from(
					  relid, get_attnum(relid, NameStr(*PG_GETARG_NAME(1)))))
	{
		const SlColumn *column = lfirst(cell);
		SlObstacle obstacle;

		if (!sl_holds_rows(column) ||
			sl_root_of(column)->column.relid != relid)
			continue;
		if (!owner_is_trusted(column))
			ereport(WARNING,
					errmsg("passing over column %s",
						   sl_column_name(&column->column)),
					errdetail_internal("%s", SL_UNTRUSTED_OWNER));
		else if ((obstacle = sl_read_column(column, &search, &ends)) !=
				 SL_NO_OBSTACLE)
			sl_report_unreadable(sl_root_of(column), obstacle);
	}
	if (!ends.found)
		PG_RETURN_NULL();
	PG_RETURN_NUMERIC(int64_to_numeric(ends.furthest));
}

/*
 * To be called before a function that is not the server's is run.
 *
 * Version 1.1's health and catch_up call their helpers by name, in the schema
 * "seqlocal".  If another role can create a closer match there, its code would
 * run with their caller's privileges.  The update closes the schema; until
 * then, we refuse to start them.
 */
void
sl_guard_released_tools(Oid function)
{
	static const Oid types[] = {REGNAMESPACEOID, BOOLOID};
	static uint64 found_in = 0;
	static Oid health;
	static Oid catch_up;

	if (found_in != sl_catalog_generation)
	{
		uint64 generation = sl_catalog_generation;
		bool released =
			OidIsValid(sl_find_function(SL_NAME, "sequences_of", 1, types));

		health = released ? sl_find_function(SL_NAME, "health", 2, types) :
							InvalidOid;
		catch_up = released ? sl_find_function(SL_NAME, "catch_up", 1, types) :
							  InvalidOid;
		found_in = generation;
	}
	if ((function == health || function == catch_up) &&
		!sl_schema_is_closed(get_func_namespace(function)))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_SCHEMA_DEFINITION),
			errmsg("schema \"%s\" is not safe to run this function from",
				   SL_NAME),
			errdetail(
				"A role that is not a superuser has created a function there, or may."),
			errhint("Run ALTER EXTENSION seqlocal UPDATE."));
}
