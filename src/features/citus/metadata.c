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

#include "catalog/pg_namespace.h"
#include "executor/spi.h"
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

/* This node's group, which is zero on the coordinator */
int32
sl_citus_group(void)
{
	Oid catalog = sl_citus_catalog("pg_dist_local_group");
	List *rows = OidIsValid(catalog) ? sl_all_catalog_rows(catalog) : NIL;

	return rows != NIL ? *(int32 *) linitial(rows) : 0;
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

/*
 * Has Citus copied a sequence that fills no column, as for a function or a
 * view? No label can carry its method then.
 */
bool
sl_citus_has_loose_copies(Oid sequence)
{
	Oid catalog = sl_citus_catalog("pg_dist_object");

	return OidIsValid(catalog) &&
		   sl_object_rows(catalog, sl_citus_catalog("pg_dist_object_pkey"),
						  RelationRelationId, sequence) != NIL &&
		   sl_columns_fed_by(sequence) == NIL;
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
