/*-------------------------------------------------------------------------
 *
 * metadata.c
 *	  What Citus records of tables and nodes
 *
 * This locks no table of the user's.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_attrdef.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "parser/parse_func.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "core/columns/feeds.h"
#include "features/citus/metadata.h"
#include "lib/catalog.h"

/* Returns InvalidOid in a database without Citus. */
Oid
sl_citus_catalog(const char *name)
{
	return get_relname_relid(name, PG_CATALOG_NAMESPACE);
}

/* Is this a table of any kind that every node has, and can insert into? */
bool
sl_citus_has_table(Oid relid)
{
	Oid catalog = sl_citus_catalog("pg_dist_partition");

	return OidIsValid(catalog) &&
		   sl_catalog_rows(
			   catalog,
			   sl_citus_catalog("pg_dist_partition_logical_relid_index"), 1,
			   relid) != NIL;
}

bool
sl_citus_is_shard(Oid relid)
{
	return DatumGetBool(OidFunctionCall1(
		LookupFuncName(list_make2(makeString("pg_catalog"),
								  makeString("relation_is_a_known_shard")),
					   1, (Oid[]){REGCLASSOID}, false),
		ObjectIdGetDatum(relid)));
}

bool
sl_citus_is_on(const char *setting)
{
	return strcmp(GetConfigOption(setting, false, false), "on") == 0;
}

/* This node's group, which is zero on the coordinator */
int32
sl_citus_group(void)
{
	Oid catalog = sl_citus_catalog("pg_dist_local_group");
	List *rows = OidIsValid(catalog) ? sl_all_catalog_rows(catalog) : NIL;

	return rows != NIL ? *(int32 *) linitial(rows) : 0;
}

/*
 * The first group of workers, other than our own, whose range holds a position
 * or lies beyond it.  Returns zero if there is none.
 */
int32
sl_citus_group_ahead(int64 position)
{
	Oid catalog = sl_citus_catalog("pg_dist_node");
	int32 own = sl_citus_group();
	int32 first = 0;
	ListCell *cell;

	foreach(cell, OidIsValid(catalog) ? sl_all_catalog_rows(catalog) : NIL)
	{
		/* A row begins with nodeid and groupid. */
		int32 group = ((int32 *) lfirst(cell))[1];

		if (group > own && group >= position / SL_CITUS_RANGE &&
			group <= PG_INT64_MAX / SL_CITUS_RANGE &&
			(first == 0 || group < first))
			first = group;
	}
	return first;
}

/* The SlColumns of such tables that take their values from a sequence */
List *
sl_citus_columns_of(Oid sequence)
{
	List *columns = NIL;
	ListCell *cell;

	if (!OidIsValid(sl_citus_catalog("pg_dist_partition")))
		return NIL;
	foreach(cell, sl_columns_fed_by(sequence))
	{
		SlColumn *fed = lfirst(cell);

		if (fed->link != SL_FOREIGN_KEY &&
			sl_citus_has_table(fed->column.relid))
			columns = lappend(columns, fed);
	}
	return columns;
}

/* Is this session one in which Citus repeats another node's commands? */
bool
sl_citus_is_relaying(void)
{
	return strncmp(application_name, "citus_", strlen("citus_")) == 0 &&
		   strstr(application_name, " gpid=") != NULL &&
		   strstr(application_name, "run_command") == NULL;
}

/* Does anything but a table or its columns call a sequence? */
static bool
has_other_callers(Oid sequence)
{
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, sequence, SL_ANY_PART))
	{
		Oid class = ((Form_pg_depend) lfirst(cell))->classid;

		if (class != RelationRelationId && class != AttrDefaultRelationId &&
			class != TriggerRelationId)
			return true;
	}
	return false;
}

/*
 * Has Citus copied a sequence for something that takes no label, such as a
 * function or a view? It keeps the record of a copy when the table becomes
 * local again, but nothing draws from that one.
 */
bool
sl_citus_has_loose_copies(Oid sequence)
{
	Oid catalog = sl_citus_catalog("pg_dist_object");

	return OidIsValid(catalog) &&
		   sl_object_rows(catalog, sl_citus_catalog("pg_dist_object_pkey"),
						  RelationRelationId, sequence) != NIL &&
		   (has_other_callers(sequence) || sl_columns_fed_by(sequence) == NIL);
}

/* Has every active worker the tables, and not only their shards? */
bool
sl_citus_all_have_tables(void)
{
	bool all;

	SPI_connect();
	if (SPI_execute(
			"SELECT FROM pg_catalog.pg_dist_node WHERE isactive AND NOT hasmetadata"
			" AND noderole OPERATOR(pg_catalog.=) 'primary' AND groupid OPERATOR(pg_catalog.<>) 0",
			false, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not read the nodes");
	all = SPI_processed == 0;
	SPI_finish();
	return all;
}
