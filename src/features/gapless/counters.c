/*-------------------------------------------------------------------------
 *
 * counters.c
 *	  Locking and storing a counter, with its table or without
 *
 * A migration tool may drop a table that it does not know, and a partial dump
 * may leave it out.  A scope that is bound to rows goes on from those, with a
 * warning.  Any other has nothing to go by, and fails rather than start over.
 *
 * Locking: without the table there is no row to lock, so one heavyweight lock
 * stands for all the scopes of the sequence.  Making a new table waits for all
 * who draw.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/dispatch/info.h"
#include "features/gapless/counter_rows.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/counters.h"
#include "features/gapless/follow.h"
#include "features/gapless/position.h"
#include "features/gapless/tables.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"

/* The sequences that this transaction has locked a counter of */
static List *drawn_from = NIL;
static LocalTransactionId drawn_in = InvalidLocalTransactionId;

List *
sl_sequences_drawn_from(void)
{
	return drawn_in == MyLocalXid ? drawn_from : NIL;
}

/* The command that gives a sequence a new table of counters */
char *
sl_counters_cure(Oid relid)
{
	return psprintf("ALTER SEQUENCE %s SET ACCESS METHOD %s;",
					sl_relation_name(relid),
					quote_identifier(sl_sequence_method(relid)));
}

/* To be called if the table is missing */
static void
require_rows(Oid relid, const char *scope)
{
	static Oid warned_of = InvalidOid;
	bool is_bound =
		sl_visit_tables(sl_binding_of(relid), scope, true, NULL, NULL);

	if (is_bound && warned_of == relid)
		return;
	warned_of = relid;
	ereport(
		is_bound ? WARNING : ERROR,
		errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("sequence \"%s\" has no table of counters",
			   get_rel_name(relid)),
		is_bound ?
			errdetail(
				"Its numbers go on from the rows, so those of deleted rows may be issued again.") :
			errdetail("No column holds the numbers of %s either.",
					  sl_describe_scope(relid, scope)),
		errhint("Restore table \"%s\", or make a new one: %s",
				sl_counter_table_name(relid), sl_counters_cure(relid)));
}

/* Returns what a counter would be if it had been stored with the last row. */
static SlCounterRow
lock_without_table(const SequenceAmState *options, const char *scope)
{
	SlCounterRow row = {scope};
	LOCKTAG tag;

	require_rows(options->relid, scope);
	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, RelationRelationId, options->relid,
					   1);
	if (LockAcquire(&tag, ExclusiveLock, false, !sl_may_wait()) ==
		LOCKACQUIRE_NOT_AVAIL)
		sl_report_busy_counter(options->relid);

	/*
	 * position.c needs this to tell whether the page's last commit has failed.
	 */
	if (scope == NULL)
		row.has_value = sl_furthest_row(
			options, NULL,
			(SlPosition){options->increment > 0 ? options->min : options->max,
						 false},
			true, &row.value);
	return row;
}

bool
sl_lock_counter(Oid relid, const char *scope, SequenceAmPosition *position)
{
	SlCounterRow row = sl_counter_lock(relid, scope);
	SequenceAmState options = {0};
	MemoryContext caller;
	int64 number;

	if (!OidIsValid(sl_read_options(relid, &options)))
		elog(ERROR, "could not read sequence %u", relid);
	sl_refuse_rival(sl_binding_of(relid));
	if (row.is_unknown)
		row = lock_without_table(&options, scope);
	caller = MemoryContextSwitchTo(TopTransactionContext);
	drawn_from = list_append_unique_oid(sl_sequences_drawn_from(), relid);
	drawn_in = MyLocalXid;
	MemoryContextSwitchTo(caller);

	if (scope == NULL)
	{
		*position = sl_take_over_position(relid, row);
		return true;
	}
	if (row.has_value)
		*position = (SlPosition){row.value, true};
	if (sl_furthest_row(&options, scope, *position, true, &number))
		(void) sl_position_beyond(&options, number, position);
	return position->is_called;
}

void
sl_store_counter(Oid relid, const char *scope, SequenceAmPosition position)
{
	if (!sl_write_position(relid, scope, position))
		require_rows(relid, scope);
}
