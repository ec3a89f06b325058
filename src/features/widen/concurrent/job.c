/*-------------------------------------------------------------------------
 *
 * job.c
 *	  What an unfinished widening has in the catalogs
 *
 * Each table that is copied has a shadow, which has a map, and a trigger that
 * tells which blocks change.  Shadows and maps are of the kind of TOAST
 * tables.  No dump, publication, pg_upgrade or database-wide command looks at
 * such a relation by itself, but autovacuum still freezes it.
 *
 * A shadow depends on the sequence and on the trigger's function, and its map
 * and trigger depend on it.  Those links are all the record that there is.  It
 * does not depend on its table: to drop an old partition would then have to
 * lock the shadow too, with the parent locked.  So the table may be gone.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "commands/comment.h"
#include "commands/trigger.h"
#include "tcop/utility.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "core/columns/feeds.h"
#include "core/columns/width.h"
#include "features/widen/concurrent/job.h"
#include "features/widen/concurrent/map.h"
#include "features/widen/plan.h"
#include "features/widen/concurrent/stall.h"
#include "features/widen/concurrent/throttle.h"
#include "features/widen/concurrent/yield.h"
#include "lib/arguments.h"
#include "lib/catalog.h"
#include "lib/compat.h"

PG_FUNCTION_INFO_V1(seqlocal_cancel_widen);

/* How long cancel_widen queues for the tables, and then leaves them alone */
#define CANCEL_WAIT_MS 100

static Oid
capture_function(void)
{
	Oid function =
		sl_find_function("seqlocal_internal", "widen_capture", 0, NULL);

	if (!OidIsValid(function))
		ereport(
			ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
			errmsg("function seqlocal_internal.widen_capture does not exist"));
	return function;
}

/* The server locks no part of a relation as an object, so this tag is free. */
static LOCKTAG
job_tag(Oid sequence)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, sequence, 1);
	return tag;
}

/* Only one call at a time may work on a sequence.  Any abort ends the lock. */
void
sl_job_lock(Oid sequence, bool for_session)
{
	LOCKTAG tag = job_tag(sequence);

	if (LockAcquire(&tag, ExclusiveLock, for_session, true) ==
		LOCKACQUIRE_NOT_AVAIL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg("sequence \"%s\" is being widened by another session",
				   sl_relation_name(sequence)),
			errhint(
				"Wait for that call, or cancel it.  See seqlocal.widen_progress."));
}

void
sl_job_unlock(Oid sequence)
{
	LOCKTAG tag = job_tag(sequence);

	(void) LockRelease(&tag, ExclusiveLock, true);
}

/* The objects of a catalog that go with a relation, and are no part of it */
static List *
followers_of(Oid relid, Oid catalog)
{
	List *oids = NIL;
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, relid, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == catalog && row->deptype == DEPENDENCY_AUTO &&
			(catalog != RelationRelationId ||
			 get_rel_relkind(row->objid) == RELKIND_TOASTVALUE))
			oids = lappend_oid(oids, row->objid);
	}
	return oids;
}

List *
sl_job_shadows(Oid sequence)
{
	return followers_of(sequence, RelationRelationId);
}

char *
sl_shadow_name(Oid table)
{
	return psprintf("seqlocal_shadow_%u", table);
}

/* A table has at most one, for whichever sequence. */
Oid
sl_shadow_of(Oid table)
{
	return get_relname_relid(sl_shadow_name(table), PG_TOAST_NAMESPACE);
}

/* The OID that the table had.  If it was dropped, another may have it now. */
static Oid
table_oid(Oid shadow)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relrewrite,
						   ObjectIdGetDatum(shadow));
}

/* A shadow's table, or InvalidOid.  The trigger shows that it is the same. */
Oid
sl_shadow_table(Oid shadow)
{
	Oid table = table_oid(shadow);

	return get_rel_relkind(table) == RELKIND_MATVIEW ||
				   followers_of(shadow, TriggerRelationId) != NIL ?
			   table :
			   InvalidOid;
}

Oid
sl_shadow_sequence(Oid shadow)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(RelationRelationId, shadow))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->refclassid == RelationRelationId &&
			get_rel_relkind(row->refobjid) == RELKIND_SEQUENCE)
			return row->refobjid;
	}
	return InvalidOid;
}

Oid
sl_shadow_map(Oid shadow)
{
	List *maps = followers_of(shadow, RelationRelationId);

	return maps != NIL ? linitial_oid(maps) : InvalidOid;
}

/* All that it takes to remove a sequence's shadows: these are to be locked. */
List *
sl_job_relations(Oid sequence)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, sl_job_shadows(sequence))
		relids = list_concat(relids,
							 list_make3_oid(sl_shadow_table(lfirst_oid(cell)),
											lfirst_oid(cell),
											sl_shadow_map(lfirst_oid(cell))));

	/* One may have been dropped meanwhile. */
	return list_difference_oid(relids, list_make1_oid(InvalidOid));
}

static void
follow(Oid catalog, Oid oid, Oid leader_catalog, Oid leader)
{
	recordDependencyOn(&(ObjectAddress){catalog, oid, 0},
					   &(ObjectAddress){leader_catalog, leader, 0},
					   DEPENDENCY_AUTO);
}

void
sl_shadow_link(Oid shadow, Oid map, Oid sequence)
{
	follow(RelationRelationId, shadow, RelationRelationId, sequence);
	follow(RelationRelationId, shadow, ProcedureRelationId,
		   capture_function());
	follow(RelationRelationId, map, RelationRelationId, shadow);
	CommandCounterIncrement();
}

/* Notes the columns that were named in "also", by a comment on a shadow. */
void
sl_shadow_note_columns(Oid shadow, const List *also)
{
	StringInfoData text;
	ListCell *cell;

	initStringInfo(&text);
	foreach(cell, also)
	{
		const SlColumnId *id = lfirst(cell);

		appendStringInfo(&text, " %u %d", id->relid, id->attnum);
	}
	CreateComments(shadow, RelationRelationId, 0, text.data);
	CommandCounterIncrement();
}

/* Is it still an integer, and not one of a table that has got a reused OID? */
static bool
is_still_there(SlColumnId id)
{
	Oid type = get_atttype(id.relid, id.attnum);
	Oid shadow = sl_shadow_of(id.relid);

	return OidIsValid(type) && sl_is_integer(getBaseType(type)) &&
		   (!OidIsValid(shadow) || sl_shadow_table(shadow) == id.relid);
}

static List *
add_column(List *ids, SlColumnId id)
{
	ListCell *cell;

	foreach(cell, ids)
	{
		const SlColumnId *known = lfirst(cell);

		if (known->relid == id.relid && known->attnum == id.attnum)
			return ids;
	}
	return lappend(ids, memcpy(palloc(sizeof(id)), &id, sizeof(id)));
}

/* Adds those of an earlier call to a list of SlColumnId. */
List *
sl_job_add_named_columns(Oid sequence, List *ids)
{
	ListCell *cell;

	foreach(cell, sl_job_shadows(sequence))
	{
		char *text = GetComment(lfirst_oid(cell), RelationRelationId, 0);
		SlColumnId id;

		while (text != NULL &&
			   (id.relid = strtoul(text, &text, 10)) != InvalidOid)
		{
			id.attnum = (AttrNumber) strtol(text, &text, 10);
			if (is_still_there(id))
				ids = add_column(ids, id);
		}
	}
	return ids;
}

/* The xmin of a catalog's row.  It tells when the row has been updated. */
static TransactionId
version_of(Oid catalog, Oid index, Oid oid)
{
	Relation table = table_open(catalog, AccessShareLock);
	TransactionId xmin = InvalidTransactionId;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	InvalidateCatalogSnapshot();
	ScanKeyInit(&key, 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(oid));
	scan = systable_beginscan(table, index, true, NULL, 1, &key);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)) &&
		(catalog != TriggerRelationId ||
		 ((Form_pg_trigger) GETSTRUCT(tuple))->tgenabled ==
			 TRIGGER_FIRES_ALWAYS))
		xmin = HeapTupleHeaderGetRawXmin(tuple->t_data);
	systable_endscan(scan);
	table_close(table, AccessShareLock);
	return xmin;
}

/*
 * A number that stays the same for as long as the trigger has seen each change
 * of the table, and is invalid while it is disabled.  A materialized view can
 * have no trigger, but each REFRESH updates its row in pg_class.
 */
TransactionId
sl_capture_version(Oid shadow)
{
	Oid table = sl_shadow_table(shadow);
	List *triggers;

	if (get_rel_relkind(table) == RELKIND_MATVIEW)
		return version_of(RelationRelationId, ClassOidIndexId, table);
	if ((triggers = followers_of(shadow, TriggerRelationId)) == NIL)
		return InvalidTransactionId;
	return version_of(TriggerRelationId, TriggerOidIndexId,
					  linitial_oid(triggers));
}

/* The server would leave relhastriggers set until the next VACUUM. */
static void
drop_trigger(Oid shadow)
{
	List *triggers = followers_of(shadow, TriggerRelationId);
	Oid table = sl_shadow_table(shadow);
	HeapTuple tuple;

	if (triggers == NIL)
		return;
	performDeletion(
		&(ObjectAddress){TriggerRelationId, linitial_oid(triggers), 0},
		DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	if (sl_catalog_rows(TriggerRelationId, TriggerRelidNameIndexId,
						Anum_pg_trigger_tgrelid, table) != NIL)
		return;
	tuple = sl_class_tuple(table);
	((Form_pg_class) GETSTRUCT(tuple))->relhastriggers = false;
	sl_update_class(tuple);
}

/* Gives a shadow's table a working trigger, unless it has one. */
void
sl_capture_install(Oid shadow)
{
	CreateTrigStmt *command = makeNode(CreateTrigStmt);
	ObjectAddress trigger;

	if (TransactionIdIsValid(sl_capture_version(shadow)))
		return;
	drop_trigger(shadow);

	command->trigname = "seqlocal_widen";
	command->row = true;
	command->timing = TRIGGER_TYPE_AFTER;
	command->events =
		TRIGGER_TYPE_INSERT | TRIGGER_TYPE_UPDATE | TRIGGER_TYPE_DELETE;
	trigger = CreateTriggerFiringOn(command, NULL, table_oid(shadow),
									InvalidOid, InvalidOid, InvalidOid,
									capture_function(), InvalidOid, NULL, true,
									false, TRIGGER_FIRES_ALWAYS);
	follow(TriggerRelationId, trigger.objectId, RelationRelationId, shadow);
	CommandCounterIncrement();
}

/* Removes the trigger, and takes the shadow out of its sequence's job. */
void
sl_shadow_unlink(Oid shadow)
{
	drop_trigger(shadow);
	(void) deleteDependencyRecordsFor(RelationRelationId, shadow, false);
	CommandCounterIncrement();
}

/*
 * Deletes the values that the table's TOAST table holds for a shadow alone. If
 * the table has a new file, they are gone, and others may have their numbers.
 */
void
sl_shadow_free_toasted(Oid shadow)
{
	Relation table = try_table_open(sl_shadow_table(shadow), AccessShareLock);
	SlMap map;

	if (table == NULL)
		return;
	sl_map_open(&map, sl_shadow_map(shadow));
	if (map.state.table_file == table->rd_rel->relfilenode)
		sl_map_delete_toasted(&map, table, NULL);
	sl_map_close(&map);
	table_close(table, AccessShareLock);
}

void
sl_shadow_drop(Oid shadow)
{
	sl_shadow_free_toasted(shadow);
	drop_trigger(shadow);
	performDeletion(&(ObjectAddress){RelationRelationId, shadow, 0},
					DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

void
sl_job_remove(Oid sequence)
{
	ListCell *cell;

	foreach(cell, sl_job_shadows(sequence))
		sl_shadow_drop(lfirst_oid(cell));
}

static void
remove_job(void *sequence)
{
	sl_job_remove(*(Oid *) sequence);
}

/* Tries for the locks until it gets them, or lock_timeout has passed. */
static void
lock_and_remove(SlStall *stall, Oid sequence)
{
	TimestampTz start = GetCurrentTimestamp();

	while (!sl_outwait_holders(stall->relids, true) ||
		   sl_stall(stall, remove_job, &sequence, true) != NULL)
	{
		if (LockTimeout > 0 && TimestampDifferenceExceeds(
								   start, GetCurrentTimestamp(), LockTimeout))
			ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
					errmsg("could not lock the tables of sequence \"%s\"",
						   sl_relation_name(sequence)));
		sl_widen_sleep(CANCEL_WAIT_MS);
	}
}

Datum
seqlocal_cancel_widen(PG_FUNCTION_ARGS)
{
	SlStall stall = {.limit = INT_MAX, .patience = CANCEL_WAIT_MS};
	Oid sequence;
	ListCell *cell;

	sl_refuse_nulls(fcinfo, 1);
	sequence = PG_GETARG_OID(0);
	(void) sl_widen_require_sequence(sequence);
	PreventCommandIfReadOnly("cancel_widen()");
	sl_job_lock(sequence, false);

	AcceptInvalidationMessages();
	sl_stall_choose(&stall, sl_job_relations(sequence));
	if (stall.relids == NIL)
		PG_RETURN_BOOL(false);

	/* There may be many, so this comes before the exclusive locks. */
	foreach(cell, sl_job_shadows(sequence))
		sl_shadow_free_toasted(lfirst_oid(cell));
	PG_TRY();
	{
		sl_watch_for_cancel(true);
		lock_and_remove(&stall, sequence);
	}
	PG_FINALLY();
	{
		sl_watch_for_cancel(false);
	}
	PG_END_TRY();
	PG_RETURN_BOOL(true);
}
