/*-------------------------------------------------------------------------
 *
 * storage.c
 *	  Setting the rows of tables aside, and getting ready to bring them back
 *
 * The commands run on empty tables, so they take no time, and an obstacle
 * shows before any row is copied.  A table is emptied as by TRUNCATE, which
 * leaves its old file in place until the commit.  Its TOAST table is cut loose
 * meanwhile, since ALTER TABLE would drop that, and the old rows point into
 * it.
 *
 * The caller holds exclusive locks on the tables, and on their TOAST tables.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_constraint.h"
#include "commands/matview.h"
#include "commands/tablecmds.h"
#include "storage/bufmgr.h"
#include "storage/predicate.h"
#include "storage/proc.h"
#include "storage/procarray.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/storage.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/*
 * No other session can see a temporary table, so that is left to ALTER TABLE.
 */
static List *
add_if_stored(List *relids, Oid relid)
{
	FormData_pg_class class;

	if (sl_read_class(relid, &class) && RELKIND_HAS_TABLE_AM(class.relkind) &&
		class.relispopulated && class.relpersistence != RELPERSISTENCE_TEMP)
		return list_append_unique_oid(relids, relid);
	return relids;
}

/* The relations whose rows a command would read or lose */
List *
sl_widen_stored_relations(const SlWidening *plan)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (column->is_narrow || column->is_readded)
			relids = add_if_stored(relids, column->class.oid);
	}
	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		if (dependent->address.classId == RelationRelationId ||
			(dependent->address.classId == ConstraintRelationId &&
			 (char) GetSysCacheOid1(
				 CONSTROID, Anum_pg_constraint_contype,
				 ObjectIdGetDatum(dependent->address.objectId)) !=
				 CONSTRAINT_FOREIGN))
			relids = add_if_stored(relids, dependent->relid);
	}
	return relids;
}

static void
rename_toast(Oid toast, const char *name)
{
	RenameRelationInternal(toast, name, true, false);
	RenameRelationInternal(toast_get_valid_index(toast, AccessExclusiveLock),
						   psprintf("%s_index", name), true, true);
}

/*
 * Gives a table a TOAST table, or none, and the bounds of the transaction ids
 * in its rows.  The TOAST table that it had is left without an owner.
 */
static void
relink(Oid relid, Oid toast, const FormData_pg_class *bounds)
{
	HeapTuple tuple = sl_class_tuple(relid);
	Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);

	if (OidIsValid(class->reltoastrelid))
		(void) deleteDependencyRecordsForClass(
			RelationRelationId, class->reltoastrelid, RelationRelationId,
			DEPENDENCY_INTERNAL);
	if (OidIsValid(toast))
		recordDependencyOn(&(ObjectAddress){RelationRelationId, toast, 0},
						   &(ObjectAddress){RelationRelationId, relid, 0},
						   DEPENDENCY_INTERNAL);
	class->reltoastrelid = toast;
	class->relfrozenxid = bounds->relfrozenxid;
	class->relminmxid = bounds->relminmxid;
	sl_update_class(tuple);
}

/*
 * ALTER TABLE rebuilds every index, and makes it valid if it can.  Without
 * rows it always could.
 */
static void
refuse_invalid_indexes(Relation table)
{
	ListCell *cell;

	foreach(cell,
			sl_catalog_rows(IndexRelationId, IndexIndrelidIndexId,
							Anum_pg_index_indrelid, RelationGetRelid(table)))
	{
		Form_pg_index index = lfirst(cell);

		if (!index->indisvalid)
			sl_widen_obstacle(
				psprintf("index %s", sl_relation_name(index->indexrelid)),
				"It is not valid.", "Drop it, or rebuild it by REINDEX.");
	}
}

/*
 * Returns a table's horizon, and keeps it there for as long as we have a
 * snapshot.  If the oldest other one ended, an index build would leave out
 * versions that we have kept, and their toasted values could be vacuumed away
 * as we read them.
 */
TransactionId
sl_widen_hold_horizon(Relation table)
{
	TransactionId horizon = GetOldestNonRemovableTransactionId(table);
	TransactionId xmin;

	/* Its horizon is older than other tables', and would become theirs. */
	if (RelationIsUsedAsCatalogTable(table))
		sl_widen_obstacle(sl_relation_name(RelationGetRelid(table)),
						  "It is used as a catalog table.",
						  "Reset its option user_catalog_table first.");

	/* Our xmin must give this horizon, or each call would set it back. */
	xmin = Max(horizon + sl_deferred_xids(), FirstNormalTransactionId);
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	if (TransactionIdPrecedes(xmin, MyProc->xmin))
		MyProc->xmin = xmin;
	LWLockRelease(ProcArrayLock);
	return horizon;
}

static void
set_aside(void *arg)
{
	SlSetAside *store = arg;
	Relation table = table_open(store->relid, NoLock);
	Oid toast = table->rd_rel->reltoastrelid;

	if (table->rd_tableam != GetHeapamTableAmRoutine())
		sl_widen_obstacle(
			store->description,
			"Its access method cannot keep the rows for older snapshots.",
			"Change it to \"heap\" first.");
	CheckTableNotInUse(table, "widen");
	refuse_invalid_indexes(table);

	store->file = sl_relation_locator(table);
	store->blocks = RelationGetNumberOfBlocks(table);
	store->desc = CreateTupleDescCopyConstr(RelationGetDescr(table));
	store->horizon = sl_widen_hold_horizon(table);
	TransferPredicateLocksToHeapRelation(table);
	RelationSetNewRelfilenumber(table, table->rd_rel->relpersistence);
	table_close(table, NoLock);

	if (OidIsValid(toast))
	{
		relink(store->relid, InvalidOid, &store->class);
		rename_toast(toast, psprintf("pg_toast_%u_narrow", store->relid));
		CommandCounterIncrement();
	}
	(void) sl_reindex(store->relid);
}

static void
run_as_owner(const SlWidening *plan, SlSetAside *store, SlTask task,
			 void (*action)(void *arg))
{
	sl_widen_run(
		sl_widen_runner(plan, store->class.relowner, task, store->relid),
		action, store);
}

/* Empties the relations, and returns what it takes to fill them again. */
List *
sl_widen_set_aside(const SlWidening *plan)
{
	List *stores = NIL;
	ListCell *cell;

	foreach(cell, plan->stored)
	{
		SlSetAside *store = palloc0(sizeof(SlSetAside));

		store->relid = lfirst_oid(cell);
		store->description = getObjectDescription(
			&(ObjectAddress){RelationRelationId, store->relid, 0}, false);
		if (!sl_read_class(store->relid, &store->class))
			elog(ERROR, "cache lookup failed for relation %u", store->relid);
		run_as_owner(plan, store, SL_TASK_READ_ROWS, set_aside);
		stores = lappend(stores, store);
	}
	return stores;
}

static void
prepare_copy(void *arg)
{
	SlSetAside *store = arg;
	Relation table = table_open(store->relid, NoLock);
	FormData_pg_class class = *table->rd_rel;
	Oid toast = store->class.reltoastrelid;

	if (RelationGetNumberOfBlocks(table) > 0)
		sl_widen_obstacle(
			store->description,
			"It got new rows while the old ones were set aside.",
			"If an event trigger changes it, disable that meanwhile.");
	store->sources = sl_widen_find_sources(
		store->desc, RelationGetDescr(table), store->description);
	if (class.relkind == RELKIND_MATVIEW)
		SetMatViewPopulatedState(table, true);
	table_close(table, NoLock);

	relink(store->relid, OidIsValid(toast) ? toast : class.reltoastrelid,
		   &store->class);
	if (OidIsValid(toast))
	{
		if (OidIsValid(class.reltoastrelid))
			performDeletion(
				&(ObjectAddress){RelationRelationId, class.reltoastrelid, 0},
				DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
		rename_toast(toast, psprintf("pg_toast_%u", store->relid));
		CommandCounterIncrement();
	}
}

/*
 * Does all that could meet an obstacle, for every table, before any is copied.
 */
void
sl_widen_prepare_copies(const SlWidening *plan, const List *stores)
{
	ListCell *cell;

	foreach(cell, stores)
	{
		SlSetAside *store = lfirst(cell);

		store->relid =
			sl_widen_successor(plan, RelationRelationId, store->relid);
		run_as_owner(plan, store, SL_TASK_DEFINE, prepare_copy);
	}
}
