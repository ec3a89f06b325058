/*-------------------------------------------------------------------------
 *
 * locks.c
 *	  Taking every lock that widen needs, before its first command
 *
 * A command that waited for one table while we hold another could deadlock
 * with the application.  So we take all locks beforehand, and wait only while
 * we hold none.  The relations that change are locked as lib/lock.c does it.
 * Those that are merely read, by a view that is made anew, stay open to the
 * application.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_rewrite.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"

static List *
sorted_set(List *relids)
{
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	return relids;
}

static List *
add_tree(List *relids, Oid relid)
{
	if (get_rel_relkind(relid) == '\0')
		return relids;
	return list_concat(relids, find_all_inheritors(relid, NoLock, NULL));
}

/*
 * Dropping a foreign key locks the tables at both of its ends.  Autovacuum
 * works on a TOAST table without a lock on the table that it belongs to.
 */
List *
sl_widen_changed_relations(const SlWidening *plan)
{
	List *relids =
		lappend_oid(list_copy(plan->tables), plan->request->sequence);
	ListCell *cell;
	ListCell *inner;

	foreach(cell, plan->stored)
	{
		FormData_pg_class class;

		if (sl_read_class(lfirst_oid(cell), &class) &&
			OidIsValid(class.reltoastrelid))
			relids = lappend_oid(relids, class.reltoastrelid);
	}
	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (column->is_narrow && column->attribute.attidentity)
			relids = list_concat(relids, getOwnedSequences(column->class.oid));
	}
	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		relids = add_tree(relids, dependent->relid);
		if (dependent->address.classId != ConstraintRelationId)
			continue;
		foreach(inner,
				sl_catalog_rows(ConstraintRelationId, ConstraintOidIndexId,
								Anum_pg_constraint_oid,
								dependent->address.objectId))
			relids = add_tree(relids,
							  ((Form_pg_constraint) lfirst(inner))->confrelid);
	}
	return sorted_set(relids);
}

static List *
add_used_by(List *relids, Oid classid, Oid oid)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(classid, oid))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->refclassid == RelationRelationId)
			relids = list_append_unique_oid(relids, row->refobjid);
	}
	return relids;
}

/* Adds the relations that these lead to, by rules or by inheritance. */
static List *
add_those_behind(List *relids)
{
	ListCell *cell;
	ListCell *inner;

	/* The list grows while it is being walked. */
	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);

		foreach(inner,
				sl_catalog_rows(RewriteRelationId, RewriteRelRulenameIndexId,
								Anum_pg_rewrite_ev_class, relid))
			relids = add_used_by(relids, RewriteRelationId,
								 ((Form_pg_rewrite) lfirst(inner))->oid);
		relids = list_concat_unique_oid(
			relids, find_inheritance_children(relid, NoLock));
	}
	return relids;
}

/* The relations that the dependents name, and those behind them */
static List *
read_relations(const SlWidening *plan)
{
	List *relids = list_copy(plan->tables);
	ListCell *cell;

	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		if (OidIsValid(dependent->relid))
			relids = list_append_unique_oid(relids, dependent->relid);
		relids = add_used_by(relids, dependent->address.classId,
							 dependent->address.objectId);
	}
	return add_those_behind(relids);
}

/*
 * Parsing a rule or a function's body locks the tables that it writes to as a
 * writer would, although nothing is written.
 */
static List *
written_relations(const SlWidening *plan)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);
		List *trees = sl_widen_expressions(&dependent->address);

		relids = list_concat_unique_oid(relids,
										sl_written_relations((Node *) trees));
	}
	return add_those_behind(relids);
}

static void
release(const List *relids, int count, LOCKMODE mode)
{
	for (int i = 0; i < count; i++)
		UnlockRelationOid(list_nth_oid(relids, i), mode);
}

/*
 * Locks the relations that a plan changes, and lists them in "held".  Returns
 * false, holding nothing, if they were never all free at once.
 */
bool
sl_widen_lock(const SlWidening *plan, LOCKMODE mode, List **held)
{
	*held = sl_widen_changed_relations(plan);
	return sl_lock_sequences(*held, mode);
}

/* Takes all the locks at once, or none and returns a relation that is busy. */
static Oid
try_locks(const List *relids, LOCKMODE mode)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (sl_try_lock(lfirst_oid(cell), mode))
			continue;
		release(relids, foreach_current_index(cell), mode);
		return lfirst_oid(cell);
	}
	return InvalidOid;
}

/*
 * Takes a plan that was made under those locks, and adds the locks for what it
 * names.  If one of them is busy, or the plan has come to need others,
 * releases everything and returns false, for the caller to start again.
 */
bool
sl_widen_keep_locks(const SlWidening *plan, LOCKMODE mode, const List *held)
{
	LOCKMODE wanted = AccessShareLock;
	List *read;
	Oid busy;

	if (!equal(sl_widen_changed_relations(plan), held))
	{
		release(held, list_length(held), mode);
		return false;
	}

	read = read_relations(plan);
	busy = try_locks(read, wanted);

	/* Merely to list the commands parses none of them. */
	if (!OidIsValid(busy) && mode != AccessShareLock)
	{
		wanted = RowExclusiveLock;
		busy = try_locks(written_relations(plan), wanted);
		if (OidIsValid(busy))
			release(read, list_length(read), AccessShareLock);
	}
	if (!OidIsValid(busy))
		return true;

	release(held, list_length(held), mode);
	LockRelationOid(busy, wanted);
	UnlockRelationOid(busy, wanted);
	return false;
}
