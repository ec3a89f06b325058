/*-------------------------------------------------------------------------
 *
 * commands.c
 *	  Commands that tie a table to a sequence without changing the table
 *
 * A plan reports the ids of the columns that were tied when it was made, and
 * ties.c remembers those.  Both last until the table is invalidated.  But the
 * server does not invalidate a table for OWNED BY, for its domain's default,
 * or for a change to its parent alone.  So we do, in any session, since
 * others may have the setting on.  A tie that goes needs nothing: moves.c
 * asks again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "core/columns/defaults.h"
#include "core/columns/feeds.h"
#include "core/ddl/changes.h"
#include "core/dispatch/registry.h"
#include "features/repair/follow/follow.h"

/* The table is not locked, and may be gone. */
static void
invalidate(Oid relid)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(relid));

	if (!HeapTupleIsValid(tuple))
		return;
	CacheInvalidateRelcacheByTuple(tuple);
	ReleaseSysCache(tuple);
}

static void
invalidate_descendants(Oid relid)
{
	ListCell *cell;

	if (!OidIsValid(relid))
		return;
	for_each_from(cell, find_all_inheritors(relid, NoLock, NULL), 1)
		invalidate(lfirst_oid(cell));
}

static void
invalidate_fed(Oid sequence)
{
	ListCell *cell;

	foreach(cell, sl_columns_fed_by(sequence))
	{
		const SlColumn *fed = lfirst(cell);

		if (fed->link == SL_DIRECT)
			invalidate(fed->column.relid);
	}
}

static void
invalidate_owner(const RangeVar *sequence, const List *options)
{
	ListCell *cell;

	foreach(cell, options)
	{
		const DefElem *option = lfirst_node(DefElem, cell);

		/* A name of one part is NONE. */
		if (strcmp(option->defname, "owned_by") == 0 &&
			list_length((List *) option->arg) > 1)
			invalidate_fed(RangeVarGetRelid(sequence, NoLock, true));
	}
}

/* To be called after CREATE SEQUENCE, and ALTER SEQUENCE, TABLE or DOMAIN */
void
sl_follow_after_command(const Node *stmt)
{
	bool changes_parent = sl_has_subcommand(stmt, AT_ColumnDefault) ||
						  sl_has_subcommand(stmt, AT_AddInherit);
	ListCell *cell;

	if ((IsA(stmt, AlterTableStmt) && !changes_parent) ||
		!sl_extension_installed())
		return;

	CommandCounterIncrement();
	if (changes_parent)
		invalidate_descendants(RangeVarGetRelid(
			((AlterTableStmt *) stmt)->relation, NoLock, true));
	else if (IsA(stmt, CreateSeqStmt))
		invalidate_owner(((CreateSeqStmt *) stmt)->sequence,
						 ((CreateSeqStmt *) stmt)->options);
	else if (IsA(stmt, AlterSeqStmt))
		invalidate_owner(((AlterSeqStmt *) stmt)->sequence,
						 ((AlterSeqStmt *) stmt)->options);
	else
	{
		TypeName *domain =
			makeTypeNameFromNameList(((AlterDomainStmt *) stmt)->typeName);

		foreach(cell,
				sl_sequences_of_domain(LookupTypeNameOid(NULL, domain, true)))
			invalidate_fed(lfirst_oid(cell));
	}
	CommandCounterIncrement();
}
