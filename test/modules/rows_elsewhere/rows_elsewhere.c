/*-------------------------------------------------------------------------
 *
 * rows_elsewhere.c
 *	  Tables whose rows only a query can find, as with Citus or TimescaleDB
 *
 * A SELECT from a table reads the one of the same name in schema "elsewhere",
 * if there is one.  The two must have the same columns.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "fmgr.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "../../../src/lib/compat.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static planner_hook_type next_planner;

static PlannedStmt *
redirect(SL_PLANNER_PARAMETERS)
{
	Oid schema = get_namespace_oid("elsewhere", true);
	ListCell *cell;

	foreach(cell, parse->commandType == CMD_SELECT ? parse->rtable : NIL)
	{
		RangeTblEntry *table = lfirst(cell);
		Oid other;

		if (table->rtekind != RTE_RELATION)
			continue;
		other = get_relname_relid(get_rel_name(table->relid), schema);
		if (!OidIsValid(other))
			continue;
		LockRelationOid(other, AccessShareLock);
#if PG_VERSION_NUM >= 160000
		getRTEPermissionInfo(parse->rteperminfos, table)->relid = other;
#endif
		table->relid = other;
	}
	return next_planner(SL_PLANNER_ARGUMENTS);
}

/* Those extensions offer their scans here. */
static void
offer_nothing(PlannerInfo *root, RelOptInfo *rel, Index index,
			  RangeTblEntry *table)
{
}

void
_PG_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = redirect;
	set_rel_pathlist_hook = offer_nothing;
}
