/*-------------------------------------------------------------------------
 *
 * indexes.c
 *	  Building the indexes once every table has its rows again
 *
 * The server rebuilds a table's indexes as soon as the table gets new storage,
 * when the tables that come later are still empty.  It passes over an index
 * that is marked as being dropped, and so does the planner.  Rebuilding such
 * an index makes it valid again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

static void
hide(Oid index)
{
	Relation catalog = table_open(IndexRelationId, RowExclusiveLock);
	HeapTuple tuple = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));
	Form_pg_index form;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for index %u", index);
	form = (Form_pg_index) GETSTRUCT(tuple);
	form->indisvalid = form->indisready = form->indislive = false;
	CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
	CacheInvalidateRelcacheByRelid(form->indrelid);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

/* The caller has locked the table. */
List *
sl_widen_indexes_of(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	List *indexes = RelationGetIndexList(table);

	table_close(table, NoLock);
	return indexes;
}

/* Returns the OIDs of a table's indexes, for sl_widen_build_indexes. */
List *
sl_widen_hide_indexes(Oid relid)
{
	List *indexes = sl_widen_indexes_of(relid);
	ListCell *cell;

	foreach(cell, indexes)
		hide(lfirst_oid(cell));
	return indexes;
}

/*
 * No SQL function is inlined while we build an index, so its expressions are
 * cached in another form than the planner's.
 */
static void
forget_expressions(Oid index)
{
	Relation opened = index_open(index, AccessExclusiveLock);

	opened->rd_indexprs = opened->rd_indpred = NIL;
	index_close(opened, NoLock);
}

static void
build(void *arg)
{
	Oid index = *(Oid *) arg;
	Relation table = table_open(IndexGetRelation(index, false), NoLock);

	sl_widen_limit_workers(RelationGetRelid(table));
	forget_expressions(index);
	sl_reindex_index(index, table->rd_rel->relpersistence);
	CommandCounterIncrement();
	forget_expressions(index);
	table_close(table, NoLock);
}

static bool
is_computed(Oid index)
{
	ObjectAddress address = {RelationRelationId, index, 0};

	return sl_widen_has_expression(&address);
}

static void
ignore_entry(Relation index, ItemPointer row, Datum *values, bool *nulls,
			 bool is_alive, void *arg)
{
}

static void
try_first_block(void *arg)
{
	Relation table = table_open(IndexGetRelation(*(Oid *) arg, false), NoLock);
	Relation index = index_open(*(Oid *) arg, AccessExclusiveLock);

	forget_expressions(*(Oid *) arg);
	if (RelationGetNumberOfBlocks(table) > 0)
		(void) table_index_build_range_scan(
			table, index, BuildIndexInfo(index), false, false, false, 0, 1,
			ignore_entry, NULL, NULL);
	forget_expressions(*(Oid *) arg);
	index_close(index, NoLock);
	table_close(table, NoLock);
}

static void
run_for_index(const SlWidening *plan, Oid index, void (*action)(void *arg))
{
	Oid relid = IndexGetRelation(index, false);

	sl_widen_run(sl_widen_runner(plan, sl_relation_owner(relid),
								 SL_TASK_READ_ROWS, relid),
				 action, &index);
}

/*
 * The functions of an index are not called for an empty table.  So we try them
 * on a few rows beforehand, which also locks whatever they read.  That can
 * take long, so widen_concurrently leaves it to its builds.
 */
void
sl_widen_try_indexes(const SlWidening *plan)
{
	ListCell *table;
	ListCell *cell;

	foreach(table, plan->stored)
	{
		foreach(cell, sl_widen_indexes_of(lfirst_oid(table)))
		{
			if (is_computed(lfirst_oid(cell)))
				run_for_index(plan, lfirst_oid(cell), try_first_block);
		}
	}
}

/* To be called after ANALYZE, which also runs without inlining */
void
sl_widen_forget_expressions(const SlWidening *plan)
{
	ListCell *table;
	ListCell *cell;

	foreach(table, list_concat_copy(plan->tables, plan->stored))
	{
		foreach(cell, sl_widen_indexes_of(sl_widen_successor(
						  plan, RelationRelationId, lfirst_oid(table))))
			forget_expressions(lfirst_oid(cell));
	}
}

/* Those without expressions come first, for the others' functions to use. */
void
sl_widen_build_indexes(const SlWidening *plan, const List *indexes)
{
	List *plain = NIL;
	List *computed = NIL;
	ListCell *cell;

	foreach(cell, indexes)
	{
		if (is_computed(lfirst_oid(cell)))
			computed = lappend_oid(computed, lfirst_oid(cell));
		else
			plain = lappend_oid(plain, lfirst_oid(cell));
	}
	foreach(cell, list_concat(plain, computed))
		run_for_index(plan, lfirst_oid(cell), build);
}
