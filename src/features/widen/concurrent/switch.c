/*-------------------------------------------------------------------------
 *
 * switch.c
 *	  Widening the tables, and giving them the files of their shadows
 *
 * This is what widen does, and under the same locks.  But where that would
 * copy the rows into the emptied tables, we exchange files.  The commands are
 * planned and checked anew, so whatever has changed since the first rehearsal
 * counts.  A shadow is used only if it is just what they have made.
 *
 * A shadow lacks what was dead when it was copied or indexed, and remembers
 * that horizon.  Only a snapshot taken on a standby can be older.  We end such
 * a one by a recovery conflict, or wait for it if the standby has been
 * promoted.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "utils/lsyscache.h"

#include "features/widen/concurrent/index_shape.h"
#include "features/widen/concurrent/job.h"
#include "features/widen/recompile.h"
#include "features/widen/concurrent/shadow.h"
#include "features/widen/concurrent/statistics.h"
#include "lib/attempt.h"
#include "lib/catalog.h"

/* Exchanges one field of two rows of pg_class. */
#define EXCHANGE(type, field)                                                 \
	do                                                                        \
	{                                                                         \
		type kept = real->field;                                              \
                                                                              \
		real->field = copy->field;                                            \
		copy->field = kept;                                                   \
	} while (0)

/* An index of a table, and the shadow's that is to replace it, if any */
typedef struct IndexPair
{
	char *name;
	Oid copy;
} IndexPair;

static SlShadow *
shadow_for(const List *shadows, Oid table)
{
	ListCell *cell;

	foreach(cell, shadows)
	{
		if (((SlShadow *) lfirst(cell))->table == table)
			return lfirst(cell);
	}
	sl_widen_report_change(getObjectDescription(
		&(ObjectAddress){RelationRelationId, table, 0}, false));
	pg_unreachable();
}

/*
 * The server skips WAL for a file that this transaction has made, and hides
 * older versions in a relation that it has made.  The relation cache keeps
 * such marks by relation, so they have to change places as the files do.
 */
static void
exchange_marks(Oid relid, Oid shadow)
{
	Relation real = relation_open(relid, NoLock);
	Relation copy = relation_open(shadow, NoLock);

	real->rd_createSubid = sl_storage_subid(real) =
		sl_first_storage_subid(real) = InvalidSubTransactionId;
	RelationAssumeNewRelfilelocator(copy);
	relation_close(copy, NoLock);
	relation_close(real, NoLock);
}

/* Mirrors swap_relation_files, but leaves the TOAST table where it is. */
static void
exchange_files(Oid relid, Oid shadow, const SlShadow *counts)
{
	HeapTuple real_tuple = sl_class_tuple(relid);
	HeapTuple copy_tuple = sl_class_tuple(shadow);
	Form_pg_class real = (Form_pg_class) GETSTRUCT(real_tuple);
	Form_pg_class copy = (Form_pg_class) GETSTRUCT(copy_tuple);
	Relation opened = relation_open(shadow, AccessExclusiveLock);

	EXCHANGE(Oid, relfilenode);
	EXCHANGE(TransactionId, relfrozenxid);
	EXCHANGE(TransactionId, relminmxid);
	real->relpages = counts != NULL ?
						 (int32) RelationGetNumberOfBlocks(opened) :
						 copy->relpages;
	real->reltuples = counts != NULL ? (float4) counts->rows : copy->reltuples;
	real->relallvisible = counts != NULL ? (int32) counts->visible_blocks : 0;
	relation_close(opened, NoLock);

	LockRelationOid(relid, AccessExclusiveLock);
	sl_update_class(real_tuple);
	sl_update_class(copy_tuple);
	exchange_marks(relid, shadow);
}

/* A standby may have a snapshot from before any batch or index build. */
static void
end_older_snapshots(SlVisit *visit)
{
	SlShadow *shadow = visit->shadow;

	if (shadow->blocks == 0 || visit->horizon == shadow->logged_horizon)
		return;
	sl_widen_log_conflict(visit->table, visit->horizon);
	shadow->logged_horizon = visit->horizon;
}

static void
end_all_older_snapshots(void *shadows)
{
	ListCell *cell;

	foreach(cell, (List *) shadows)
	{
		if (!sl_shadow_visit(lfirst(cell), end_older_snapshots, NULL))
			break;
	}
}

/*
 * To be called in the switch's transaction, before it locks.  A standby gives
 * its snapshots time to end, and must not have our locks meanwhile.  A visit
 * holds the horizon, so the switch will as a rule find nothing more to log.
 */
void
sl_widen_announce_switch(List *shadows)
{
	sl_run_and_roll_back(end_all_older_snapshots, shadows);
}

/* After one pass, each successor has a copy that a second can link to. */
static void
catch_up(SlShadow *shadow)
{
	if (shadow->stage != SL_SHADOW_COMPARED || !sl_mirror_all(shadow, true) ||
		(shadow->has_loose_ends && !sl_mirror_all(shadow, true)) ||
		shadow->unsettled > 0 ||
		!sl_shadow_visit(shadow, end_older_snapshots, NULL))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("the copy of %s is not ready", shadow->description));
}

/* The commands make indexes anew, under the same names. */
static List *
note_indexes(const SlShadow *shadow)
{
	List *pairs = NIL;
	ListCell *cell;

	foreach(cell, sl_widen_indexes_of(shadow->table))
	{
		IndexPair *pair = palloc(sizeof(IndexPair));

		*pair = (IndexPair){get_rel_name(lfirst_oid(cell)),
							sl_copy_of_index(shadow, lfirst_oid(cell))};
		pairs = lappend(pairs, pair);
	}
	return pairs;
}

static Oid
copy_for(const List *pairs, Oid index)
{
	const char *name = get_rel_name(index);
	ListCell *cell;

	foreach(cell, pairs)
	{
		const IndexPair *pair = lfirst(cell);

		if (strcmp(pair->name, name) == 0 && OidIsValid(pair->copy) &&
			sl_index_has_shape(pair->copy, sl_index_shape(index)))
			return pair->copy;
	}
	sl_widen_report_change(psprintf("index %s", sl_relation_name(index)));
	pg_unreachable();
}

static void
adopt_shadow(const SlSetAside *store, const SlShadow *shadow,
			 const List *pairs)
{
	ListCell *cell;

	if (strcmp(sl_widen_layout(store->relid),
			   sl_widen_layout(shadow->relid)) != 0)
		sl_widen_report_change(shadow->description);
	foreach(cell, sl_widen_indexes_of(store->relid))
		exchange_files(lfirst_oid(cell), copy_for(pairs, lfirst_oid(cell)),
					   NULL);
	exchange_files(store->relid, shadow->relid, shadow);
	performDeletion(&(ObjectAddress){RelationRelationId, shadow->relid, 0},
					DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

/*
 * Takes a plan that was made under its locks, and returns the relations that
 * are to be analyzed.  Raises 55P03 if it is worth another try.
 */
List *
sl_widen_switch(SlWidening *plan, const List *shadows)
{
	List *indexes = NIL; /* a list for each of plan->stored */
	List *commands;
	List *statistics;
	List *stores;
	List *analyzed = NIL;
	ListCell *cell;

	foreach(cell, plan->stored)
	{
		SlShadow *shadow = shadow_for(shadows, lfirst_oid(cell));

		catch_up(shadow);
		sl_shadow_unlink(shadow->relid);
		indexes = lappend(indexes, note_indexes(shadow));
	}
	sl_job_remove(plan->request->sequence);

	sl_widen_find_untied(plan);
	commands = sl_widen_commands(plan);
	statistics = sl_widen_save_statistics(plan);
	stores = sl_widen_rehearse(plan, commands);
	foreach(cell, stores)
		adopt_shadow(
			lfirst(cell),
			shadow_for(shadows, ((SlSetAside *) lfirst(cell))->class.oid),
			list_nth(indexes, foreach_current_index(cell)));
	sl_widen_restore_statistics(statistics);
	sl_widen_forget_expressions(plan);
	sl_widen_recompile_all(false);

	foreach(cell, commands)
	{
		const SlCommand *command = lfirst(cell);

		if (command->stage == SL_STAGE_ANALYZE)
			analyzed = lappend_oid(analyzed,
								   sl_widen_successor(plan, RelationRelationId,
													  command->analyzed));
	}
	sl_widen_report_narrowings(plan);
	sl_widen_report_limit(plan);
	return analyzed;
}
