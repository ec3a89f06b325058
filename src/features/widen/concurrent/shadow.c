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

#include "access/reloptions.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/dependency.h"
#include "catalog/heap.h"
#include "catalog/pg_am.h"
#include "catalog/storage.h"
#include "common/hashfn.h"
#include "nodes/makefuncs.h"
#include "storage/procarray.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/job.h"
#include "features/widen/concurrent/shadow.h"
#include "features/widen/concurrent/throttle.h"
#include "lib/catalog.h"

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

/* All that decides how a relation's rows are stored, as a string to compare */
char *
sl_widen_layout(Oid relid)
{
	Relation table = table_open(relid, NoLock);
	Form_pg_class class = table->rd_rel;
	StringInfoData text;

	initStringInfo(&text);
	appendStringInfo(&text, "%u %d %u %c", class->relowner,
					 table->rd_tableam == GetHeapamTableAmRoutine(),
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

/* Notes what the rehearsal has made of a table, before that is rolled back. */
SlShadow *
sl_shadow_describe(const SlShadowing *call, const SlWidening *plan,
				   const SlSetAside *store, const char *old_layout)
{
	Relation table = table_open(store->relid, NoLock);
	SlShadow *shadow = palloc(sizeof(SlShadow));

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
			RelationGetTargetPageFreeSpace(table, HEAP_DEFAULT_FILLFACTOR),
		.workers = RelationGetParallelWorkers(table, -1)};
	shadow->indexes = sl_describe_indexes(plan, store->relid);
	table_close(table, NoLock);
	return shadow;
}

/*
 * An autovacuum would only be in our way.  One that freezes comes all the
 * same, and must not make the places in the map point past the end.  Nor must
 * it let an index read rows, as BRIN would, since their toasted values may be
 * gone.
 */
static Oid
create_relation(const SlShadow *shadow, const char *name, TupleDesc desc)
{
	List *options = list_make3(
		makeDefElem("autovacuum_enabled", (Node *) makeString("off"), -1),
		makeDefElem("vacuum_index_cleanup", (Node *) makeString("off"), -1),
		makeDefElem("vacuum_truncate", (Node *) makeString("off"), -1));
	const FormData_pg_class *class = &shadow->class;
	Oid relid = heap_create_with_catalog(
		name, PG_TOAST_NAMESPACE, class->reltablespace, InvalidOid, InvalidOid,
		InvalidOid, class->relowner, HEAP_TABLE_AM_OID, desc, NIL,
		RELKIND_TOASTVALUE, class->relpersistence, false, false, ONCOMMIT_NOOP,
		transformRelOptions((Datum) 0, options, NULL, NULL, false, false),
		false, true, true, shadow->table, NULL);

	CommandCounterIncrement();
	return relid;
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
							 .shadow_file = class->relfilenode,
							 .timeline = GetWALInsertionTimeLine()};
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
	recordDependencyOnOwner(RelationRelationId, shadow->relid,
							shadow->class.relowner);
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
	MemoryContext caller;
	Oid found = sl_shadow_of(shadow->table);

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
		shadow->relid = found;
		shadow->map = sl_shadow_map(found);
		sl_drop_unwanted_indexes(shadow);
	}
	else
	{
		if (OidIsValid(found))
			sl_shadow_drop(found);
		create_shadow(shadow, table);
	}
	shadow->blocks = RelationGetNumberOfBlocks(table);
	caller = MemoryContextSwitchTo(GetMemoryChunkContext(shadow));
	shadow->old_indexes = RelationGetIndexList(table);
	MemoryContextSwitchTo(caller);
	table_close(table, NoLock);
	sl_shadow_note_columns(shadow->relid, shadow->call->request.also);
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

/*
 * Frees most of a shadow's space at once, and needs none to do so, unlike
 * sl_shadow_empty.  It cannot be rolled back, but the map then knows of more
 * blocks than there are, and so the next visit starts over.
 */
void
sl_shadow_cut_off(const SlShadow *shadow)
{
	Relation copy = table_open(shadow->relid, AccessExclusiveLock);
	SlMap map;

	sl_map_open(&map, shadow->map);
	if (map.state.length > 0)
		RelationTruncate(copy, 0);
	sl_map_close(&map);
	table_close(copy, NoLock);
}

/* Discards all that was copied.  The files go with the commit. */
void
sl_shadow_empty(SlShadow *shadow)
{
	Relation table = table_open(shadow->table, AccessShareLock);

	LockRelationOid(shadow->relid, AccessExclusiveLock);
	sl_shadow_free_toasted(shadow->relid);
	(void) sl_drop_other_indexes(shadow, NIL);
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
		return "The copy was lost, to a full disk or, if unlogged, to a crash.";
	if (state->table_file != visit->table->rd_rel->relfilenode ||
		state->layout != hash_of(visit->shadow->old_layout))
		return "It was truncated, refreshed or rewritten.";
	if (state->outdated >= MIN_OUTDATED &&
		state->outdated > state->appended / 3 * 2)
		return "Most of the copy's rows have changed since they were copied.";
	return NULL;
}

/*
 * Whoever has the table may come to wait for a lock of ours, as DROP SEQUENCE
 * does for the shadow.  So we do not queue, and soon give up.  A comparison
 * would have to start over, and so tries for longer.
 */
static bool
lock_table(const SlShadow *shadow, Relation copy)
{
	TimestampTz until = TimestampTzPlusMilliseconds(
		GetCurrentTimestamp(), shadow->stage == SL_SHADOW_INDEXED ?
								   DeadlockTimeout :
								   shadow->call->batch_ms);

	while (!sl_try_lock(shadow->table, AccessShareLock))
	{
		sl_widen_sleep(TABLE_POLL_MS);
		if (GetCurrentTimestamp() >= until ||
			LockHasWaitersRelation(copy, ShareUpdateExclusiveLock))
			return false;
	}
	return true;
}

/* Runs an action as the table's owner. */
void
sl_shadow_run(const SlShadow *shadow, void (*action)(void *arg), void *arg)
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
	TransactionId latest = visit->map.state.horizon;

	if (!TransactionIdIsValid(version))
		sl_widen_report_change(
			psprintf("the triggers of %s", shadow->description));
	shadow->blocks =
		Max(RelationGetNumberOfBlocks(visit->table), visit->map.state.extent);
	if (version != shadow->capture_version)
		sl_dirty_mark_all(shadow->dirty, shadow->blocks);
	shadow->capture_version = version;

	/* A standby's feedback can set the horizon back. */
	visit->horizon = sl_widen_hold_horizon(visit->table);
	if (TransactionIdPrecedes(visit->horizon,
							  visit->copy->rd_rel->relfrozenxid))
		visit->horizon = visit->copy->rd_rel->relfrozenxid;

	/* What a batch has found dead must not be copied a second time. */
	if (TransactionIdPrecedes(visit->horizon, latest) &&
		!TransactionIdFollows(latest, ReadNextTransactionId()))
		visit->horizon = latest;
	shadow->failover_horizon =
		visit->map.state.timeline != GetWALInsertionTimeLine() ?
			visit->horizon :
			InvalidTransactionId;
	visit->until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
											   shadow->call->batch_ms);
}

static bool
make_visit(SlShadow *shadow, void (*action)(SlVisit *visit), void *arg)
{
	Visit call = {{.shadow = shadow, .arg = arg}, action};
	SlVisit *visit = &call.visit;
	const char *reason;
	bool is_fit;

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

	reason = reason_to_restart(visit);
	is_fit = reason == NULL && !sl_drop_outdated_indexes(shadow);
	if (is_fit)
	{
		prepare_visit(visit);
		sl_shadow_run(shadow, run_action, &call);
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
	return is_fit;
}

/*
 * Runs an action as the table's owner.  Returns false instead if the
 * shadow has gone back a stage, or the table is busy.  The transaction should
 * then end.  Needs an active snapshot.  What the action allocates is freed.
 */
bool
sl_shadow_visit(SlShadow *shadow, void (*action)(SlVisit *visit), void *arg)
{
	MemoryContext context = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal widen visit", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	bool is_fit = make_visit(shadow, action, arg);

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return is_fit;
}
