/*-------------------------------------------------------------------------
 *
 * reader.c
 *	  Finding the ends of a column's values, without running anybody's code
 *
 * This decides whether the caller may read a column, and takes the locks.
 * scan.c does the reading.  Privileges are checked first, so that a role can
 * neither learn anything about a table that it may not read, nor lock it.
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
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/syscache.h"

#include "core/columns/reader.h"
#include "core/columns/scan.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* A table of more bytes is scanned only on request. */
#define LONG_SCAN (8 * 1024 * 1024)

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

/*
 * May the current role read all of a column, and of its scope's?  A query on a
 * parent shows all its children's rows, whatever their grants.
 */
SlObstacle
sl_check_column_access(const SlColumn *column)
{
	SlObstacle obstacle = SL_NO_PRIVILEGE;

	for (; column != NULL; column = column->parent)
	{
		SlObstacle here = check_access(&column->column);
		ListCell *cell;

		foreach(cell, column->scope_columns)
		{
			SequenceAmColumn other = {
				column->column.relid,
				get_attnum(column->column.relid, lfirst(cell))};

			if (here == SL_NO_OBSTACLE)
				here = check_access(&other);
		}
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
 * Opens a column's index, if it has one.  Returns false, having closed the
 * table, if it had to wait for the index; the caller must then start over.
 */
static bool
open_index(Relation rel, int16 attnum, Relation *index)
{
	Oid oid = sl_find_index(rel, attnum, false);

	*index = NULL;
	if (!OidIsValid(oid))
		return true;
	if (sl_try_lock(oid, AccessShareLock))
	{
		*index = index_open(oid, NoLock);
		return true;
	}
	relation_close(rel, AccessShareLock);
	LockRelationOid(oid, AccessShareLock);
	UnlockRelationOid(oid, AccessShareLock);
	return false;
}

/* The rest of read_column, for a table that is locked */
static SlObstacle
read_locked(Relation rel, Relation index, int16 attnum, SlSearch *search,
			SlEnds *ends)
{
	Form_pg_attribute attribute =
		TupleDescAttr(RelationGetDescr(rel), attnum - 1);

	if (attribute->attisdropped)
		return SL_NO_OBSTACLE;
	if (!sl_type_holds_ids(getBaseType(attribute->atttypid)))
		return SL_WRONG_TYPE;
	if (search->unique_only && !OidIsValid(sl_find_index(rel, attnum, true)))
		return SL_NO_OBSTACLE;

	if (rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
	{
		Oid role = foreign_reader(rel);

		if (!OidIsValid(role))
			return SL_FOREIGN_OWNER;
		if (!search->may_scan)
			return SL_LONG_SCAN;
		sl_scan_foreign(rel, attnum, role, &search->series, ends);
		return SL_NO_OBSTACLE;
	}

	if (!RelationIsPermanent(rel) && RecoveryInProgress())
		return SL_UNLOGGED;
	if (index == NULL && !search->may_scan &&
		RelationGetNumberOfBlocks(rel) > LONG_SCAN / BLCKSZ)
		return SL_LONG_SCAN;
	sl_scan_table(rel, index, attnum, search, ends);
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
	Relation index;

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
	} while (!open_index(rel, attnum, &index));

	/* Whoever we waited for may have taken the privilege away. */
	obstacle = rel->rd_rel->relkind == RELKIND_VIEW ?
				   SL_IS_VIEW :
				   sl_check_column_access(column);
	if (obstacle == SL_NO_OBSTACLE)
		obstacle = read_locked(rel, index, attnum, search, ends);
	if (index != NULL)
		index_close(index, AccessShareLock);
	relation_close(rel, AccessShareLock);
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
		[SL_IS_VIEW] = "It belongs to a view, which may hide rows.",
		[SL_IS_OTHER_TEMP] =
			"It belongs to a temporary table of another session.",
		[SL_WRONG_TYPE] = "It holds neither numbers nor text.",
		[SL_FOREIGN_OWNER] =
			"It belongs to a foreign table that could run another role's code.",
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
