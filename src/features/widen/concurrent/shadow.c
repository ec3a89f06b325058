/*-------------------------------------------------------------------------
 *
 * shadow.c
 *	  The wide copy of a table, which follows the table until the switch
 *
 * The table is locked against DDL only for the moment of a visit.  So each
 * visit first looks whether the shadow still fits it.  If the table has
 * another file, as after TRUNCATE or REFRESH, the copying starts over.  If it
 * has other columns, that takes another rehearsal, and the call ends.
 *
 * A shadow's rows point into the table's own TOAST table, which the table
 * keeps.  So toasted values are not copied, however often their rows are.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/reloptions.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "commands/progress.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "storage/procarray.h"
#include "utils/backend_progress.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/index_shape.h"
#include "features/widen/concurrent/job.h"
#include "features/widen/concurrent/shadow.h"
#include "features/widen/concurrent/throttle.h"
#include "lib/catalog.h"
#include "lib/run.h"

#define TABLE_POLL_MS 5

/*
 * A shadow never reuses space.  Once most of its versions, and at least this
 * many, are outdated, we start over, or a long wait would fill the disk.
 */
#define MIN_OUTDATED 1000000

typedef struct Visit
{
	SlVisit visit;
	void (*action)(SlVisit *visit);
} Visit;

typedef struct Build
{
	Relation copy;
	const SlIndexShape *shape;
	Oid table;
} Build;

/* All that decides how a relation's rows are stored, as a string to compare */
char *
sl_widen_layout(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	Form_pg_class class = table->rd_rel;
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%u %u %u %c", class->relowner, class->relam,
					 class->reltablespace, class->relpersistence);
	for (int i = 0; i < RelationGetDescr(table)->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(table), i);

		appendStringInfo(&text, ", %d %c", column->attlen, column->attalign);
		if (!column->attisdropped)
			appendStringInfo(&text, " %u %d %u %s", column->atttypid,
							 column->atttypmod, column->attcollation,
							 quote_identifier(NameStr(column->attname)));
	}
	table_close(table, NoLock);
	return text.data;
}

void
sl_widen_report_change(const char *description)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("cannot widen because of a concurrent change to %s",
			   description),
		errdetail("Nothing has been widened."),
		errhint(
			"Call widen_concurrently again, which keeps the copies that still fit, or call cancel_widen."));
}

/* What an index refers to must exist before the switch, as it will be then. */
static void
require_buildable(const SlWidening *plan, Oid index, const SlIndexShape *shape)
{
	Bitmapset *columns = NULL;
	bool is_buildable;
	ListCell *use;
	ListCell *cell;

	pull_varattnos((Node *) list_make2(shape->expressions, shape->predicate),
				   1, &columns);
	is_buildable =
		!bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns);
	foreach(use, sl_dependencies(RelationRelationId, index))
	{
		Form_pg_depend row = lfirst(use);

		foreach(cell, row->refclassid == ProcedureRelationId ?
						  plan->dependents :
						  NIL)
		{
			const SlDependent *dependent = lfirst(cell);

			is_buildable &=
				dependent->address.classId != ProcedureRelationId ||
				dependent->successor != row->refobjid;
		}
	}
	if (!is_buildable)
		sl_widen_obstacle(
			psprintf("index %s", sl_relation_name(index)),
			"It uses the whole row, or a function that is made anew, so it cannot be built beforehand.",
			"Drop it first, and create it again afterwards.  Or use seqlocal.widen.");
}

/* Notes what the rehearsal has made of a table, before that is rolled back. */
SlShadow *
sl_shadow_describe(const SlShadowing *call, const SlWidening *plan,
				   const SlSetAside *store, const char *old_layout)
{
	Relation table = table_open(store->relid, NoLock);
	SlShadow *shadow = palloc(sizeof(SlShadow));
	ListCell *cell;

	*shadow = (SlShadow){
		.call = call,
		.table = store->class.oid,
		.description = pstrdup(store->description),
		.old_layout = pstrdup(old_layout),
		.layout = sl_widen_layout(store->relid),
		.class = *table->rd_rel,
		.desc = CreateTupleDescCopy(RelationGetDescr(table)),
		.sources = sl_widen_find_sources(store->desc, RelationGetDescr(table),
										 store->description),
		.reserve =
			RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR)};
	foreach(cell, RelationGetIndexList(table))
	{
		shadow->indexes =
			lappend(shadow->indexes, sl_index_shape(lfirst_oid(cell)));
		require_buildable(plan, lfirst_oid(cell), llast(shadow->indexes));
	}
	table_close(table, NoLock);
	return shadow;
}

/*
 * An autovacuum would only be in our way.  One that freezes comes all the
 * same, and must not make the places in the map point past the end.
 */
static Oid
create_relation(const SlShadow *shadow, const char *name, TupleDesc desc)
{
	List *options = list_make2(
		makeDefElem("autovacuum_enabled", (Node *) makeString("off"), -1),
		makeDefElem("vacuum_truncate", (Node *) makeString("off"), -1));
	const FormData_pg_class *class = &shadow->class;
	Oid relid = heap_create_with_catalog(
		name, PG_TOAST_NAMESPACE, class->reltablespace, InvalidOid, InvalidOid,
		InvalidOid, class->relowner, class->relam, desc, NIL,
		RELKIND_TOASTVALUE, class->relpersistence, false, false, ONCOMMIT_NOOP,
		transformRelOptions((Datum) 0, options, NULL, NULL, false, false),
		false, true, true, shadow->table, NULL);

	CommandCounterIncrement();
	return relid;
}

static void
drop_indexes(const List *indexes)
{
	ListCell *cell;

	foreach(cell, indexes)
		performDeletion(
			&(ObjectAddress){RelationRelationId, lfirst_oid(cell), 0},
			DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

static uint64
hash_of(const char *layout)
{
	return hash_bytes_extended((const unsigned char *) layout,
							   (int) strlen(layout), 0);
}

/*
 * Ties an empty shadow to the file that its table has now.  A shadow counts as
 * not populated, so that not even pg_read_all_data can bypass row security.
 */
static void
start_copying(const SlShadow *shadow, Relation table)
{
	HeapTuple tuple = sl_class_tuple(shadow->relid);
	Form_pg_class class = (Form_pg_class) GETSTRUCT(tuple);
	SlMap map;

	class->relispopulated = false;
	class->relfrozenxid = GetOldestNonRemovableTransactionId(table);
	sl_map_open(&map, shadow->map);
	map.state = (SlMapState){.layout = hash_of(shadow->old_layout),
							 .table_file = table->rd_rel->relfilenode,
							 .shadow_file = class->relfilenode};
	sl_map_close(&map);
	sl_update_class(tuple);
}

static void
create_shadow(SlShadow *shadow, Relation table)
{
	Relation map;

	shadow->relid = create_relation(shadow, sl_shadow_name(shadow->table),
									CreateTupleDescCopy(shadow->desc));
	shadow->map = create_relation(
		shadow, psprintf("seqlocal_map_%u", shadow->table), sl_map_columns());
	map = table_open(shadow->map, ShareLock);
	sl_map_create_index(map);
	table_close(map, NoLock);
	sl_shadow_link(shadow->relid, shadow->map, shadow->call->request.sequence);
	start_copying(shadow, table);
}

/* Opens the table, which is locked, if it is still as it was rehearsed. */
static Relation
open_table(const SlShadow *shadow)
{
	if (get_rel_relkind(shadow->table) == '\0' ||
		strcmp(sl_widen_layout(shadow->table), shadow->old_layout) != 0)
		sl_widen_report_change(shadow->description);
	return table_open(shadow->table, NoLock);
}

/*
 * Creates the shadow and the trigger, or takes over as much of an earlier
 * call's as still fits.  The caller has an exclusive lock on the table.
 */
void
sl_shadow_set_up(SlShadow *shadow)
{
	Relation table = open_table(shadow);
	Oid found = sl_shadow_of(shadow->table);
	ListCell *cell;

	if (OidIsValid(found) &&
		sl_shadow_sequence(found) != shadow->call->request.sequence)
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("%s is being widened for sequence \"%s\"",
					   shadow->description,
					   sl_relation_name(sl_shadow_sequence(found))),
				errhint("Finish that first, or call cancel_widen."));

	if (OidIsValid(found) &&
		strcmp(sl_widen_layout(found), shadow->layout) == 0)
	{
		List *indexes = sl_widen_indexes_of(found);

		shadow->relid = found;
		shadow->map = sl_shadow_map(found);
		foreach(cell, shadow->indexes)
			(void) sl_take_index(&indexes, lfirst(cell));
		drop_indexes(indexes);
	}
	else
	{
		if (OidIsValid(found))
			sl_shadow_drop(found);
		create_shadow(shadow, table);
	}
	shadow->blocks = RelationGetNumberOfBlocks(table);
	table_close(table, NoLock);
	sl_capture_install(shadow->relid);
}

static void
give_new_file(Oid relid)
{
	Relation relation = table_open(relid, AccessExclusiveLock);

	RelationSetNewRelfilenumber(relation, relation->rd_rel->relpersistence);
	table_close(relation, NoLock);
	(void) sl_reindex(relid);
}

/* Discards all that was copied.  The files go with the commit. */
void
sl_shadow_empty(SlShadow *shadow)
{
	Relation table = table_open(shadow->table, AccessShareLock);

	LockRelationOid(shadow->relid, AccessExclusiveLock);
	sl_shadow_free_toasted(shadow->relid);
	drop_indexes(sl_widen_indexes_of(shadow->relid));
	give_new_file(shadow->relid);
	give_new_file(shadow->map);
	start_copying(shadow, table);
	table_close(table, AccessShareLock);

	shadow->stage = SL_SHADOW_NEW;
	shadow->capture_version = InvalidTransactionId;
}

/* Why the copying has to start over, or NULL */
static const char *
reason_to_restart(const SlVisit *visit)
{
	const SlMapState *state = &visit->map.state;

	if (state->shadow_file != visit->copy->rd_rel->relfilenode ||
		state->length > RelationGetNumberOfBlocks(visit->copy))
		return "The copy was lost, as that of an unlogged table is in a crash.";
	if (state->table_file != visit->table->rd_rel->relfilenode ||
		state->layout != hash_of(visit->shadow->old_layout))
		return "It was truncated, refreshed or rewritten.";
	if (state->outdated >= MIN_OUTDATED &&
		state->outdated > state->appended / 3 * 2)
		return "Most of the copy's rows have changed since they were copied.";
	return NULL;
}

/*
 * DROP TABLE has the table when it comes to wait for the shadow.  So we do not
 * queue for the table, and return false if somebody waits for us.
 */
static bool
lock_table(const SlShadow *shadow, Relation copy)
{
	while (!sl_try_lock(shadow->table, AccessShareLock))
	{
		if (LockHasWaitersRelation(copy, ShareUpdateExclusiveLock))
			return false;
		sl_widen_sleep(TABLE_POLL_MS);
	}
	return true;
}

/*
 * An index has entries for the versions that an older snapshot than ours may
 * see.  If that snapshot ended, their toasted values could be vacuumed away as
 * we read them.  So we take its place, until this transaction ends.
 */
static void
keep_toasted_values(TransactionId horizon)
{
	LWLockAcquire(ProcArrayLock, LW_EXCLUSIVE);
	if (TransactionIdPrecedes(horizon, MyProc->xmin))
		MyProc->xmin = horizon;
	LWLockRelease(ProcArrayLock);
}

static void
run_as_owner(const SlShadow *shadow, void (*action)(void *arg), void *arg)
{
	const SlWidening plan = {.request = &shadow->call->request};

	sl_widen_run(sl_widen_runner(&plan, shadow->class.relowner,
								 SL_TASK_READ_ROWS, shadow->table),
				 action, arg);
}

static void
run_action(void *arg)
{
	Visit *visit = arg;

	visit->action(&visit->visit);
}

static void
prepare_visit(SlVisit *visit)
{
	SlShadow *shadow = visit->shadow;
	TransactionId version = sl_capture_version(shadow->relid);

	if (!TransactionIdIsValid(version))
		sl_widen_report_change(
			psprintf("the triggers of %s", shadow->description));
	shadow->blocks =
		Max(RelationGetNumberOfBlocks(visit->table), visit->map.state.extent);
	if (version != shadow->capture_version)
		sl_dirty_mark_all(shadow->dirty, shadow->blocks);
	shadow->capture_version = version;

	/* A standby's feedback can set the horizon back. */
	visit->horizon = GetOldestNonRemovableTransactionId(visit->table);
	if (TransactionIdPrecedes(visit->horizon,
							  visit->copy->rd_rel->relfrozenxid))
		visit->horizon = visit->copy->rd_rel->relfrozenxid;
	if (OidIsValid(visit->table->rd_rel->reltoastrelid))
		keep_toasted_values(visit->horizon);
	visit->until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
											   shadow->call->batch_ms);
}

/*
 * Runs an action as the table's owner.  Returns false instead if the copying
 * has had to start over, or somebody needs the shadow.  The transaction should
 * then end.  Needs an active snapshot.
 */
bool
sl_shadow_visit(SlShadow *shadow, void (*action)(SlVisit *visit), void *arg)
{
	Visit call = {{.shadow = shadow, .arg = arg}, action};
	SlVisit *visit = &call.visit;
	const char *reason;

	if ((visit->copy =
			 try_table_open(shadow->relid, ShareUpdateExclusiveLock)) == NULL)
		sl_widen_report_change(shadow->description);
	if (!lock_table(shadow, visit->copy))
	{
		table_close(visit->copy, NoLock);
		return false;
	}
	visit->table = open_table(shadow);
	if (strcmp(sl_widen_layout(shadow->relid), shadow->layout) != 0)
		sl_widen_report_change(shadow->description);
	sl_map_open(&visit->map, shadow->map);

	if ((reason = reason_to_restart(visit)) == NULL)
	{
		prepare_visit(visit);
		run_as_owner(shadow, run_action, &call);
	}
	sl_map_close(&visit->map);
	table_close(visit->copy, NoLock);
	if (reason != NULL)
	{
		ereport(NOTICE, errmsg("copying %s anew", shadow->description),
				errdetail_internal("%s", reason));
		sl_shadow_empty(shadow);
	}
	table_close(visit->table, AccessShareLock);
	return reason == NULL;
}

static void
build_index(void *arg)
{
	const Build *build = arg;

	/* A parallel worker would lend no path. */
	if (sl_widen_needs_path(build->table))
		sl_set_for_now("max_parallel_maintenance_workers", "0");
	pgstat_progress_start_command(PROGRESS_COMMAND_CREATE_INDEX, build->table);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_COMMAND,
								 PROGRESS_CREATEIDX_COMMAND_CREATE);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_ACCESS_METHOD_OID,
								 build->shape->plain.method);
	(void) sl_create_index(build->copy, build->shape);
	pgstat_progress_end_command();
}

/*
 * Builds one of the indexes that the shadow lacks, or returns false if it has
 * all.  The table is not locked meanwhile.  The caller has made a pass in this
 * transaction, so no version is left whose toasted values are gone.
 */
bool
sl_shadow_add_index(SlShadow *shadow)
{
	Build build = {table_open(shadow->relid, ShareLock), NULL, shadow->table};
	List *indexes = RelationGetIndexList(build.copy);
	ListCell *cell;

	foreach(cell, shadow->indexes)
	{
		if (build.shape == NULL &&
			!OidIsValid(sl_take_index(&indexes, lfirst(cell))))
			build.shape = lfirst(cell);
	}
	if (build.shape != NULL)
		run_as_owner(shadow, build_index, &build);
	table_close(build.copy, NoLock);
	return build.shape != NULL;
}
