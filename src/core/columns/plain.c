/*-------------------------------------------------------------------------
 *
 * plain.c
 *	  Whether the server itself stores a table's rows
 *
 * An extension can take a table over, and keep its rows in other tables or on
 * other servers.  Whatever reads or writes the table's own storage, or follows
 * a row through the executor, would then miss them.  To find out, we have an
 * INSERT planned, and look at who would run it.
 *
 * That needs no extension's name, but for seeing that one stands aside.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "optimizer/paths.h"
#include "parser/analyze.h"
#include "parser/parse_relation.h"
#include "tcop/tcopprot.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "core/columns/plain.h"
#include "lib/compat.h"
#include "lib/run.h"

#define RESTORING "timescaledb.restoring"

/*
 * An extension that keeps a table's rows elsewhere has to offer the planner
 * its own way to scan them.  So if none has that hook, no table need be asked
 * about.
 */
bool
sl_all_tables_are_plain(void)
{
	return set_rel_pathlist_hook == NULL;
}

/*
 * Makes INSERT INTO rel SELECT WHERE false.  It has not been rewritten, so it
 * holds no default, rule or policy, and planning it runs nobody's code.
 */
static Query *
empty_insert(Relation rel)
{
	const char *nothing = "SELECT WHERE false";
	ParseState *pstate = make_parsestate(NULL);
	Query *query = makeNode(Query);
	RangeTblRef *source = makeNode(RangeTblRef);

	query->commandType = CMD_INSERT;
	query->canSetTag = true;
	query->resultRelation =
		addRangeTableEntryForRelation(pstate, rel, AccessShareLock, NULL,
									  false, false)
			->p_rtindex;
	source->rtindex =
		addRangeTableEntryForSubquery(
			pstate,
			parse_analyze_fixedparams(linitial(pg_parse_query(nothing)),
									  nothing, NULL, 0, NULL),
			makeAlias("nothing", NIL), false, false)
			->p_rtindex;
	query->jointree = makeFromExpr(list_make1(source), NULL);
	sl_take_range_table(query, pstate);
	return query;
}

/*
 * Would the server's own executor store a row that is inserted into this
 * table? This locks the table for a moment, unless no table need be asked
 * about.
 */
bool
sl_table_is_plain(Oid relid)
{
	MemoryContext own;
	MemoryContext caller;
	Relation rel;
	bool is_plain = true;

	if (sl_all_tables_are_plain() ||
		(rel = try_relation_open(relid, AccessShareLock)) == NULL)
		return true;

	own = AllocSetContextCreate(CurrentMemoryContext, "seqlocal plan",
								ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(own);
	if (rel->rd_rel->relkind == RELKIND_RELATION ||
		rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE)
	{
		const PlannedStmt *stmt = linitial(
			pg_plan_queries(list_make1(empty_insert(rel)), "", 0, NULL));

		is_plain = IsA(stmt->planTree, ModifyTable);
	}
	relation_close(rel, AccessShareLock);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(own);
	return is_plain;
}

/* Takes a setting that the extension's library defines. */
static bool
is_unloaded(const char *extension, const char *setting)
{
	return (GetConfigOption(setting, true, false) == NULL ||
			(GetConfigOptionFlags(setting, false) & GUC_CUSTOM_PLACEHOLDER) !=
				0) &&
		   OidIsValid(get_extension_oid(extension, true));
}

/* Has the database such an extension, which this session has not loaded? */
bool
sl_keeper_is_absent(void)
{
	return is_unloaded("timescaledb", RESTORING) ||
		   is_unloaded("citus", "citus.version");
}

static bool
is_restoring(void)
{
	const char *value = GetConfigOption(RESTORING, true, false);

	return value != NULL && strcmp(value, "on") == 0 &&
		   !sl_all_tables_are_plain();
}

/*
 * Do tables seem plain that are not?  We must not end a restore's mode to ask,
 * since the extension would go on believing what it saw of a half-restored
 * catalog.
 */
bool
sl_tables_are_disguised(void)
{
	return is_restoring() || sl_keeper_is_absent();
}

/*
 * Keeps a query from leaving out compressed rows.  The caller must roll back
 * afterwards, which makes the extension forget what it has seen.
 */
void
sl_show_all_rows(void)
{
	const char *scan = "timescaledb.enable_columnarscan";

	if (is_restoring())
		sl_set_for_now(RESTORING, "off");
	if (GetConfigOption(scan, true, false) != NULL)
		sl_set_for_now(scan, "on");
}
