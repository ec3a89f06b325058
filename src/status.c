/*-------------------------------------------------------------------------
 *
 * status.c
 *	  seqlocal.status()
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_sequence.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/columns/feeds.h"
#include "core/columns/plain.h"
#include "core/dispatch/cluster.h"
#include "core/dispatch/entry.h"
#include "core/routing/arguments.h"
#include "core/routing/targets.h"
#include "core/syntax/syntax.h"
#include "features/repair/follow/follow.h"
#include "hooks.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/shmem.h"
#include "overtaken.h"

PG_FUNCTION_INFO_V1(seqlocal_status);

#define PRELOAD_CURE                                                          \
	"Add seqlocal to shared_preload_libraries in postgresql.conf, "           \
	"ahead of any other library but citus, and restart the server."

/* A feature is available unless there is a reason. */
static void
report(ReturnSetInfo *result, const char *feature, const char *reason,
	   const char *cure)
{
	bool available = reason == NULL;
	Datum values[4] = {CStringGetTextDatum(feature), BoolGetDatum(available)};
	bool nulls[4] = {false, false, available, available};

	if (!available)
	{
		values[2] = CStringGetTextDatum(reason);
		values[3] = CStringGetTextDatum(cure);
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
report_using(ReturnSetInfo *result)
{
	const char *reason = sl_using_unavailable_reason();

	report(result, "using_syntax",
		   reason ? psprintf("The parser is unchanged: %s.", reason) : NULL,
		   sl_using_syntax_enabled() ?
			   "Use ALTER SEQUENCE ... SET ACCESS METHOD instead." :
			   "Turn seqlocal.using_syntax on before the library loads, or "
			   "use ALTER SEQUENCE ... SET ACCESS METHOD instead.");
}

/* A table that another extension has taken over, and that a method fills */
static Oid
find_other_table(void)
{
	ListCell *sequence;
	ListCell *cell;

	foreach(sequence, sl_sequences_in(InvalidOid))
	{
		if (strcmp(sl_sequence_method(lfirst_oid(sequence)), SL_BUILTIN) == 0)
			continue;
		foreach(cell, sl_columns_fed_by(lfirst_oid(sequence)))
		{
			const SlColumn *fed = lfirst(cell);
			bool is_plain;

			if (fed->link == SL_FOREIGN_KEY || fed->parent != NULL ||
				!sl_try_lock(fed->column.relid, AccessShareLock))
				continue;
			is_plain = sl_table_is_plain(fed->column.relid);
			UnlockRelationOid(fed->column.relid, AccessShareLock);
			if (!is_plain)
				return fed->column.relid;
		}
	}
	return InvalidOid;
}

/* Citus stops the server from starting unless it is the first library. */
static void
report_copy(ReturnSetInfo *result)
{
	const char *instead = "Use INSERT ... SELECT where that matters.";
	Oid table;

	if (!sl_copy_is_routed())
		report(
			result, "copy",
			"A library that was loaded earlier has to see each COPY, so "
			"the server runs it, at builtin speed.",
			sl_cluster != NULL ?
				psprintf("Citus must be loaded first. %s", instead) :
				"List seqlocal first in shared_preload_libraries, and restart the "
				"server.");
	else if (sl_is_overtaken() && OidIsValid(table = find_other_table()))
		report(
			result, "copy",
			psprintf(
				"Another extension runs COPY into its own tables, such as %s, at builtin speed.",
				sl_relation_name(table)),
			instead);
	else
		report(result, "copy", NULL, NULL);
}

static void
report_shared_memory(ReturnSetInfo *result)
{
	const char *reason = NULL;

	if (!sl_epochs_available())
		reason = "There is no room, so values are reserved one at a time.";
	else if (!sl_stats_available())
		reason = "There is no room for statistics.";
	report(result, "shared_memory", reason, PRELOAD_CURE);
}

/* The cure names the schema that this version of the extension has. */
static void
report_routing(ReturnSetInfo *result)
{
	const char *schema = get_namespace_name(sl_target_schema());
	const char *reason = NULL;

	if (!sl_may_use_schema(ACL_ID_PUBLIC))
		reason =
			"PUBLIC lacks USAGE on the schema of the functions that plans "
			"call, so the server draws for the arguments of EXECUTE, at "
			"builtin speed.";
	for (SlTarget target = 0; target < SL_NO_TARGET; target++)
	{
		if (target != SL_STORED_ID && !OidIsValid(sl_target_oid(target)))
			reason =
				"A function that plans call is missing, or PUBLIC lacks "
				"EXECUTE on it, or other roles can create functions beside "
				"it.  The server draws in its place, at builtin speed.";
	}
	if (reason == NULL && sl_follows_ids &&
		!OidIsValid(sl_target_oid(SL_STORED_ID)))
	{
		report(
			result, "routing",
			"The function that plans call for explicit ids is missing, or "
			"PUBLIC lacks EXECUTE on it.  Sequences follow only COPY and "
			"replication.",
			"ALTER EXTENSION seqlocal UPDATE; GRANT EXECUTE ON FUNCTION " SL_INTERNAL_SCHEMA
			".routed_id TO PUBLIC;");
		return;
	}
	report(result, "routing", reason,
		   psprintf("GRANT USAGE ON SCHEMA %1$s TO PUBLIC; GRANT EXECUTE ON "
					"FUNCTION %1$s.routed_nextval, %1$s.routed_identity2, "
					"%1$s.routed_identity4, %1$s.routed_identity8, "
					"%1$s.routed_setval(regclass, bigint), "
					"%1$s.routed_setval(regclass, bigint, boolean), "
					"%1$s.routed_argument TO PUBLIC;",
					schema ? schema : SL_INTERNAL_SCHEMA));
}

/*
 * The server's memory is checked when a sequence is first opened, which may
 * not have happened yet.  So we open any that is not busy.  In a database
 * without sequences there is nothing to check, and nothing that depends on it.
 */
static void
check_session_state(void)
{
	static bool checked = false;
	Relation catalog = table_open(SequenceRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	HeapTuple tuple;

	while (!checked && HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Oid relid = ((Form_pg_sequence) GETSTRUCT(tuple))->seqrelid;
		bool was_locked = sl_holds_lock(relid, RowExclusiveLock, false);
		SlSequence seq = {0};

		if (isAnyTempNamespace(get_rel_namespace(relid)) ||
			!sl_try_lock(relid, RowExclusiveLock))
			continue;
		if (sl_sequence_read(&seq, relid))
		{
			SlSessionSlot *slot = sl_session_slot(&seq);

			if (slot != NULL && !was_locked)
				sl_session_unlock(slot);
			checked = true;
		}
		UnlockRelationOid(relid, RowExclusiveLock);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
}

static void
report_session_state(ReturnSetInfo *result)
{
	const char *doubt;

	check_session_state();
	doubt = sl_session_doubt();
	report(result, "session_state",
		   doubt ? psprintf("Every sequence is served as a builtin one, "
							"because the server's currval cannot be set: %s.",
							doubt) :
				   NULL,
		   "Use an unmodified PostgreSQL, of a version that seqlocal "
		   "supports.");
}

Datum
seqlocal_status(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	report(result, "preloaded",
		   sl_preloaded ? NULL :
						  "Sessions that do not load the library treat every "
						  "sequence as builtin.",
		   PRELOAD_CURE);
	report_using(result);
	report_copy(result);
	report_shared_memory(result);
	report_routing(result);
	report_session_state(result);
	PG_RETURN_VOID();
}
