/*-------------------------------------------------------------------------
 *
 * reader.c
 *	  Finding the ends of a column's values, as a query would
 *
 * This decides whether the caller may read a column, and takes the locks.
 * query.c does the reading, or probe.c where that surely gives the same.
 * Privileges are checked first, so that a role can neither learn anything
 * about a table that it may not read, nor lock it.
 *
 * Locking: a table is locked only while it is read, so there is no limit to
 * their number.  And we never wait for a lock while we hold another, or the
 * deadlock detector might choose an application's transaction as its victim.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "core/columns/plain.h"
#include "core/columns/probe.h"
#include "core/columns/query.h"
#include "core/columns/reader.h"
#include "core/columns/width.h"
#include "core/dispatch/cluster.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* A table of more bytes is scanned only on request. */
#define LONG_SCAN (8 * 1024 * 1024)

/* How many of its last pages a guess then reads at first */
#define LAST_PAGES 32

/* How often a query is repeated because the sequence has passed its result */
#define MAX_QUERIES 5

/*
 * Is this a column that is worth reading?  A partitioned table's rows are read
 * in its partitions, and a foreign key holds nothing new.
 */
bool
sl_holds_rows(const SlColumn *column)
{
	return column->link != SL_FOREIGN_KEY &&
		   column->relkind != RELKIND_PARTITIONED_TABLE;
}

/* The column by which a user knows a partition's: the partitioned table's */
const SlColumn *
sl_root_of(const SlColumn *column)
{
	while (column->is_partition && column->parent != NULL)
		column = column->parent;
	return column;
}

/* What a query of the caller's that named this table would run into */
static SlObstacle
check_access(const SequenceAmColumn *column)
{
	Oid user = GetUserId();
	Oid schema = get_rel_namespace(column->relid);
	bool missing = false;

	if (!OidIsValid(schema) ||
		object_aclcheck(NamespaceRelationId, schema, user, ACL_USAGE) !=
			ACLCHECK_OK ||
		(pg_class_aclcheck_ext(column->relid, user, ACL_SELECT, &missing) !=
			 ACLCHECK_OK &&
		 pg_attribute_aclcheck_ext(column->relid, column->attnum, user,
								   ACL_SELECT, &missing) != ACLCHECK_OK))
		return SL_NO_PRIVILEGE;
	if (check_enable_rls(column->relid, InvalidOid, true) == RLS_ENABLED)
		return SL_ROW_SECURITY;
	return SL_NO_OBSTACLE;
}

/* The same, for a query that names some more of the table's columns */
static SlObstacle
check_columns(SequenceAmColumn column, const List *others)
{
	SlObstacle obstacle = check_access(&column);
	ListCell *cell;

	foreach(cell, others)
	{
		column.attnum = get_attnum(column.relid, lfirst(cell));
		if (obstacle == SL_NO_OBSTACLE)
			obstacle =
				column.attnum > 0 ? check_access(&column) : SL_NO_PRIVILEGE;
	}
	return obstacle;
}

/*
 * May the current role read all of a column, and of its scope's?  A query on a
 * parent shows all its children's rows, whatever their grants.
 */
SlObstacle
sl_check_column_access(const SlColumn *column)
{
	SlObstacle obstacle = check_columns(column->column, column->scope_columns);
	const char *name;
	ListCell *cell;

	if (obstacle == SL_NO_OBSTACLE ||
		(name = get_attname(column->column.relid, column->column.attnum,
							true)) == NULL)
		return obstacle;
	for_each_from(cell, sl_lineage_of(column->column.relid), 1)
	{
		SequenceAmColumn above = {lfirst_oid(cell),
								  get_attnum(lfirst_oid(cell), name)};
		SlObstacle here = above.attnum > 0 ?
							  check_columns(above, column->scope_columns) :
							  SL_NO_PRIVILEGE;

		if (here == SL_NO_OBSTACLE)
			return here;
		if (here == SL_ROW_SECURITY)
			obstacle = here;
	}
	return obstacle;
}

/*
 * The owner of a foreign table decides what reading it does, and whose code
 * that runs.  So it must be read as a role that has no privilege which either
 * the owner or the caller lacks.  Converting its rows also runs the checks of
 * its columns' domains, so the same goes for the owners of its types.  Returns
 * InvalidOid if neither the owner nor the caller is such a role.
 */
static Oid
foreign_reader(Relation rel)
{
	TupleDesc columns = RelationGetDescr(rel);
	Oid owner = rel->rd_rel->relowner;
	Oid role = superuser_arg(owner) ? GetUserId() : owner;

	for (int i = 0; i < columns->natts; i++)
	{
		Oid type = TupleDescAttr(columns, i)->atttypid;

		for (; type >= FirstNormalObjectId;
			 type = GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype,
									ObjectIdGetDatum(type)))
		{
			if (!has_privs_of_role(sl_type_owner(type), role))
				return InvalidOid;
		}
	}
	return has_privs_of_role(GetUserId(), role) ? role : InvalidOid;
}

/*
 * Returns an index that shows a column's ends without a query, if there is one
 * and the table is surely an ordinary one.
 */
static Oid
index_to_probe(Relation rel, int16 attnum)
{
	if (rel->rd_rel->relam != HEAP_TABLE_AM_OID || !sl_all_tables_are_plain())
		return InvalidOid;
	return sl_find_index(rel, attnum, false);
}

/* The indexes that reading a column opens.  The planner opens all. */
static List *
indexes_to_lock(Relation rel, int16 attnum)
{
	Oid index = index_to_probe(rel, attnum);

	return OidIsValid(index) ? list_make1_oid(index) :
							   RelationGetIndexList(rel);
}

static void
unlock(Relation rel, const List *indexes, int count)
{
	for (int i = 0; i < count; i++)
		UnlockRelationOid(list_nth_oid(indexes, i), AccessShareLock);
	relation_close(rel, AccessShareLock);
}

/*
 * Locks some indexes of a table.  Returns false, having closed the table, if
 * it had to wait for one; the caller must then start over.
 */
static bool
lock_indexes(Relation rel, const List *indexes)
{
	ListCell *cell;

	foreach(cell, indexes)
	{
		if (sl_try_lock(lfirst_oid(cell), AccessShareLock))
			continue;
		unlock(rel, indexes, foreach_current_index(cell));
		LockRelationOid(lfirst_oid(cell), AccessShareLock);
		UnlockRelationOid(lfirst_oid(cell), AccessShareLock);
		return false;
	}
	return true;
}

static void
probe(Relation rel, Oid oid, const SlSeries *series, SlEnds *ends)
{
	Relation index = index_open(oid, AccessShareLock);
	int64 id;

	for (int end = 0; end < 2; end++)
	{
		if (!sl_probe_index(rel, index, GetActiveSnapshot(), series, end == 1,
							&id))
			break;
		(void) sl_note_value(series, id, ends);
	}
	index_close(index, AccessShareLock);
}

static bool
is_long_scan(Relation rel, int16 attnum, const SlSearch *search)
{
	return !search->may_scan &&
		   (rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE ||
			(!OidIsValid(sl_find_index(rel, attnum, false)) &&
			 RelationGetNumberOfBlocks(rel) > LONG_SCAN / BLCKSZ));
}

/*
 * Rows on another server are read with a later snapshot than ours, and may
 * have been drawn since the search began.  So it is brought up to date after
 * the query too.
 */
static void
query(Relation rel, int16 attnum, BlockNumber first_page, SlSearch *search,
	  SlEnds *ends)
{
	const SlSeries *series = &search->series;
	Oid role = rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE ?
				   foreign_reader(rel) :
				   rel->rd_rel->relowner;
	SlEnds found;

	if (!OidIsValid(role))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("foreign table \"%s\" could run another role's code",
					   RelationGetRelationName(rel)));
	for (int i = 0; i < MAX_QUERIES; i++)
	{
		found = (SlEnds){0};
		sl_query_column(rel, attnum, role, first_page, series, &found);
		if (found.found && search->after_snapshot != NULL)
			search->after_snapshot(search);
		if (!found.found ||
			sl_is_beyond(series->step, series->first, found.furthest))
			return;
		if (!sl_is_beyond(series->step, series->first, found.nearest))
			break;
	}
	(void) sl_note_value(series, found.nearest, ends);
	(void) sl_note_value(series, found.furthest, ends);
}

/*
 * The server extends a busy table by many pages at once, and those are empty.
 */
static void
query_last_pages(Relation rel, int16 attnum, SlSearch *search, SlEnds *ends)
{
	BlockNumber pages = RelationGetNumberOfBlocks(rel);
	SlEnds found = {0};

	for (BlockNumber count = LAST_PAGES;
		 count <= LONG_SCAN / BLCKSZ && !found.found; count *= 2)
		query(rel, attnum, pages - Min(count, pages), search, &found);
	if (!found.found)
		return;
	(void) sl_note_value(&search->series, found.nearest, ends);
	(void) sl_note_value(&search->series, found.furthest, ends);
}

/*
 * Adds a column's members of a series to "ends".  The caller has locked the
 * table, and has made the checks.  The snapshot is taken only now, whatever
 * the isolation level, because to an older one a table that was rewritten
 * meanwhile looks empty.
 */
void
sl_read_locked(Relation rel, int16 attnum, SlSearch *search, SlEnds *ends)
{
	Oid index = index_to_probe(rel, attnum);

	PushActiveSnapshot(GetLatestSnapshot());
	if (search->after_snapshot != NULL)
		search->after_snapshot(search);
	if (OidIsValid(index))
		probe(rel, index, &search->series, ends);
	else if (!is_long_scan(rel, attnum, search))
		query(rel, attnum, 0, search, ends);
	else
		query_last_pages(rel, attnum, search, ends);
	PopActiveSnapshot();
}

/*
 * What could hide rows that are kept elsewhere.  Only on this server can we
 * exempt the owner from policies, and choose the snapshot.
 */
static SlObstacle
obstacle_elsewhere(Relation rel)
{
	if (sl_keeper_is_absent())
		return SL_KEEPER_ABSENT;
	if (sl_cluster == NULL || !sl_cluster->has_table(RelationGetRelid(rel)))
		return SL_NO_OBSTACLE;
	if (check_enable_rls(RelationGetRelid(rel), rel->rd_rel->relowner, true) ==
		RLS_ENABLED)
		return SL_FORCED_SECURITY;
	return IsolationUsesXactSnapshot() ? SL_OLD_SNAPSHOT : SL_NO_OBSTACLE;
}

/* The rest of read_column, for a table that is locked */
static SlObstacle
read_if_possible(Relation rel, int16 attnum, SlSearch *search, SlEnds *ends)
{
	Form_pg_attribute attribute =
		TupleDescAttr(RelationGetDescr(rel), attnum - 1);
	bool is_foreign = rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE;
	SlObstacle obstacle;

	if (attribute->attisdropped)
		return SL_NO_OBSTACLE;
	if (!sl_type_holds_ids(getBaseType(attribute->atttypid)))
		return SL_WRONG_TYPE;
	if (search->unique_only && !OidIsValid(sl_find_index(rel, attnum, true)))
		return SL_NO_OBSTACLE;
	if (is_foreign && !OidIsValid(foreign_reader(rel)))
		return SL_FOREIGN_OWNER;
	if ((obstacle = obstacle_elsewhere(rel)) != SL_NO_OBSTACLE)
		return obstacle;
	if (!RelationIsPermanent(rel) && RecoveryInProgress())
		return SL_UNLOGGED;
	if (is_long_scan(rel, attnum, search) &&
		(!search->is_guess || rel->rd_rel->relam != HEAP_TABLE_AM_OID))
		return SL_LONG_SCAN;
	sl_read_locked(rel, attnum, search, ends);
	return SL_NO_OBSTACLE;
}

/*
 * Adds to "ends" the members of a series that a column holds, or says why that
 * cannot be done.  A table that has been dropped holds none.
 *
 * A view is never read: it may hide rows, and it runs its owner's functions
 * with the reader's privileges.
 */
static SlObstacle
read_column(const SlColumn *column, SlSearch *search, SlEnds *ends)
{
	Oid relid = column->column.relid;
	int16 attnum = column->column.attnum;
	SlObstacle obstacle;
	Relation rel;
	List *indexes;

	Assert(sl_holds_rows(column));
	if (column->link == SL_DERIVED)
		return column->overrides_parent ? SL_IS_OVERRIDDEN : SL_IS_DERIVED;
	if (column->relkind == RELKIND_VIEW)
		return SL_IS_VIEW;
	if (isOtherTempNamespace(get_rel_namespace(relid)))
		return SL_IS_OTHER_TEMP;
	if (!sl_type_holds_ids(column->column.type))
		return SL_WRONG_TYPE;
	if ((obstacle = sl_check_column_access(column)) != SL_NO_OBSTACLE)
		return get_rel_name(relid) ? obstacle : SL_NO_OBSTACLE;

	do
	{
		CHECK_FOR_INTERRUPTS();
		if ((rel = try_relation_open(relid, AccessShareLock)) == NULL)
			return SL_NO_OBSTACLE;
		indexes = indexes_to_lock(rel, attnum);
	} while (!lock_indexes(rel, indexes));

	/* Whoever we waited for may have taken the privilege away. */
	obstacle = rel->rd_rel->relkind == RELKIND_VIEW ?
				   SL_IS_VIEW :
				   sl_check_column_access(column);
	if (obstacle == SL_NO_OBSTACLE)
		obstacle = read_if_possible(rel, attnum, search, ends);
	unlock(rel, indexes, list_length(indexes));
	return obstacle;
}

typedef struct Attempt
{
	const SlColumn *column;
	SlSearch *search;
	SlEnds *ends;
	SlObstacle obstacle;
} Attempt;

static void
attempt_reading(void *arg)
{
	Attempt *attempt = arg;

	attempt->obstacle =
		read_column(attempt->column, attempt->search, attempt->ends);
}

/*
 * Like read_column, but tells the comparison's caller why not, and returns
 * false.
 */
bool
sl_compare_column(SlComparison *comparison, const SlColumn *column,
				  SlSearch *search, SlEnds *ends)
{
	Attempt attempt = {column, search, ends};
	const ErrorData *error = sl_catch(attempt_reading, &attempt, SL_ANY_ERROR);

	if (error == NULL && attempt.obstacle == SL_NO_OBSTACLE)
		return true;

	/* Nothing is missed of a table that has been dropped meanwhile. */
	if (get_rel_name(column->column.relid) != NULL)
		comparison->skipped(comparison, column, attempt.obstacle, error);
	return false;
}

/* Says why a column was not read, in a sentence about the column. */
char *
sl_describe_obstacle(SlObstacle obstacle)
{
	static const char *const sentences[] = {
		[SL_IS_DERIVED] =
			"Its default is not a plain nextval of the sequence.",
		[SL_IS_OVERRIDDEN] =
			"It inherits from a column of the sequence, but has a default of its own.",
		[SL_IS_REPLACED] = "A trigger may replace the sequence's value.",
		[SL_IS_VIEW] = "It belongs to a view, which may hide rows.",
		[SL_IS_OTHER_TEMP] =
			"It belongs to a temporary table of another session.",
		[SL_WRONG_TYPE] = "It holds neither numbers nor text.",
		[SL_FOREIGN_OWNER] =
			"It belongs to a foreign table that could run another role's code.",
		[SL_KEEPER_ABSENT] =
			"An extension that may keep its rows elsewhere is not loaded.",
		[SL_FORCED_SECURITY] =
			"Row security is forced on its owner, as whom other servers would read it.",
		[SL_OLD_SNAPSHOT] =
			"Other servers show their latest rows only in READ COMMITTED.",
		[SL_UNLOGGED] = "An unlogged table has no rows on a standby.",
		[SL_LONG_SCAN] = "It would take a scan of a large or foreign table.",
	};
	const char *role = quote_identifier(GetUserNameFromId(GetUserId(), false));

	if (obstacle == SL_NO_PRIVILEGE)
		return psprintf("Role %s may not read it.", role);
	if (obstacle == SL_ROW_SECURITY)
		return psprintf("Row security may hide rows from role %s.", role);
	return pstrdup(sentences[obstacle]);
}

/*
 * Says that a column was not read, and why: for an error, or else an obstacle.
 */
char *
sl_describe_unread(const SlColumn *column, SlObstacle obstacle,
				   const ErrorData *error)
{
	return psprintf(
		"Column %s was not read. %s", sl_column_name(&column->column),
		error ? psprintf("Reading it failed: %s.", error->message) :
				sl_describe_obstacle(obstacle));
}
