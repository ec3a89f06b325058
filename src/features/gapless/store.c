/*-------------------------------------------------------------------------
 *
 * store.c
 *	  Counters, as the commands and the tools see them
 *
 * setval, ALTER SEQUENCE and their like work on the page.  For a method with
 * counters, the page may lack this transaction's draws, or show those of one
 * that has failed.  So it is brought up to date before such a command, and
 * what the command has stored is adopted afterwards.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "utils/acl.h"

#include "core/ddl/label.h"
#include "core/dispatch/call.h"
#include "features/gapless/binding.h"
#include "features/gapless/checks.h"
#include "features/gapless/counter_rows.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/counters.h"
#include "features/gapless/follow.h"
#include "features/gapless/link.h"
#include "features/gapless/position.h"
#include "features/gapless/setup.h"
#include "features/gapless/store.h"
#include "lib/lock.h"

typedef struct Furthest
{
	int64 step;
	SlPosition *position;
} Furthest;

static bool
has_counters(const SequenceAmRoutine *routine)
{
	return routine->sync != NULL;
}

static bool
has_table(Oid relid)
{
	return OidIsValid(sl_find_counter_table(relid));
}

/*
 * Locks a sequence's own counter for a setval, and returns whether it has.  A
 * restore must not make that counter's row, which it may be about to load.  It
 * sets a sequence only once, so a second setval is a real one.
 */
static bool
before_setval(SlEntry *entry)
{
	SlCounterRow row = {0};

	if (sl_is_restoring())
		row = sl_counter_read(entry->relid, NULL);
	if ((sl_is_restoring() &&
		 (!row.has_value ||
		  (row.is_copy && !sl_position_is_restored(entry->seq)))) ||
		!sl_begin_draw(entry, true))
		return false;
	return entry->routine->sync(&entry->seq->state, SEQUENCE_AM_BEFORE_SETVAL,
								(SlPosition){0});
}

static void
after_setval(SlEntry *entry, bool locked)
{
	SlPosition position;

	sl_forget_summaries();
	if (sl_adopt_position(entry->relid, !locked, &position))
		(void) entry->routine->sync(&entry->seq->state,
									SEQUENCE_AM_AFTER_SETVAL, position);
}

/*
 * If this transaction has not drawn, the page may still show a failed one's.
 */
static void
before_alter(Oid relid, const SequenceAmRoutine *routine)
{
	SequenceAmState options = {0};

	if (OidIsValid(sl_read_options(relid, &options)) &&
		!routine->sync(&options, SEQUENCE_AM_BEFORE_ALTER, (SlPosition){0}))
		sl_settle_position(relid);
}

/* A restart also starts every scope over. */
static void
after_alter(Oid relid, const SequenceAmRoutine *routine, bool restarted)
{
	SequenceAmState options = {0};
	SlPosition position;

	sl_forget_summaries();
	if (!OidIsValid(sl_read_options(relid, &options)))
		return;
	if (!sl_adopt_position(relid, false, &position))
		return;
	(void) routine->sync(&options,
						 restarted ? SEQUENCE_AM_AFTER_RESTART :
									 SEQUENCE_AM_AFTER_ALTER,
						 position);
	if (restarted)
		sl_counters_delete(relid);
	else
		sl_refresh_counter(relid);
}

/*
 * The server will go on from the page, so that should have the true position.
 * If a transaction is drawing, it will put it there when it commits.
 */
static void
detach(Oid relid)
{
	if (!sl_lock_unless_drawing(relid))
		return;
	if (sl_position_has_marker(relid))
		sl_settle_position(relid);
	UnlockRelationOid(relid, SL_ALTER_LOCK);
}

static void
attach(Oid relid, bool by_label, bool had_method)
{
	if (!had_method)
		sl_validate_bound(relid, sl_columns_fed_by(relid));
	sl_attach_counters(relid, by_label, had_method);
}

static void
validate_columns(Oid relid, const List *columns)
{
	sl_validate_bound(relid, columns);
	sl_hide_counters(relid);
}

static bool
move_up_to(const SlCounterRow *row, void *arg)
{
	Furthest *furthest = arg;

	if (!sl_is_beyond(furthest->step, furthest->position->last_value,
					  row->value))
		*furthest->position = (SlPosition){row->value, true};
	return true;
}

/* A monitor must see a scope that runs out, and is nobody's tenant. */
static bool
find_furthest(const SequenceAmState *options, SlPosition *position)
{
	if (!has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS) &&
		sl_scopes_are_hidden(options->relid, InvalidOid))
		return false;
	sl_counters_each(options->relid, NULL, move_up_to,
					 &(Furthest){options->increment, position});
	return true;
}

static bool
follows(Oid relid, const SequenceAmColumn *column)
{
	const SlBoundColumn *bound =
		sl_find_bound(sl_binding_of(relid), column->relid, column->attnum);

	return bound != NULL && bound->is_followed;
}

const SlStore sl_counter_store = {
	.serves = has_counters,
	.has_place_for = has_table,
	.held = sl_sequences_drawn_from,
	.read = sl_committed_position,
	.before_setval = before_setval,
	.after_setval = after_setval,
	.before_alter = before_alter,
	.after_alter = after_alter,
	.attach = attach,
	.validate_columns = validate_columns,
	.detach = detach,
	.find_furthest = find_furthest,
	.follows = follows,
	.check = sl_check_numbers,
};
