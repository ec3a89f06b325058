/*-------------------------------------------------------------------------
 *
 * store.c
 *	  Commands that move a sequence whose method counts in memory
 *
 * setval, ALTER SEQUENCE and their like work on the page.  For a method with
 * counters, the page may lack this transaction's draws, or show those of one
 * that has failed.  So it is brought up to date before such a command, and
 * what the command has stored is adopted afterwards.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "core/dispatch/call.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/position.h"
#include "features/gapless/store.h"

/* Returns NULL unless the sequence's method has counters. */
const SequenceAmRoutine *
sl_counting_method(Oid relid)
{
	const SequenceAmRoutine *routine =
		IsBinaryUpgrade ?
			NULL :
			sl_method_routine_if_usable(sl_sequence_method(relid));

	return sl_has_counters(routine) ? routine : NULL;
}

/*
 * Has a sequence both a method with counters and their table?  The table is
 * looked for first, which spares every other sequence the loading of its
 * method.
 */
bool
sl_uses_counters(Oid relid)
{
	return OidIsValid(sl_find_counter_table(relid)) &&
		   sl_counting_method(relid) != NULL;
}

/* Every dump turns this setting off, and hardly anything else does. */
bool
sl_is_restoring(void)
{
	return !check_function_bodies;
}

/*
 * Locks a sequence's own counter for a setval, and returns whether it has.  A
 * restore must not make that counter's row, which it may be about to load.  It
 * sets a sequence only once, so a second setval is a real one.
 */
bool
sl_before_setval(SlEntry *entry)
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

void
sl_after_setval(SlEntry *entry, bool locked)
{
	SlPosition position;

	if (sl_adopt_position(entry->relid, !locked, &position))
		(void) entry->routine->sync(&entry->seq->state,
									SEQUENCE_AM_AFTER_SETVAL, position);
}

/* For a sequence of any method, which the caller has locked against draws */
void
sl_before_alter(Oid relid)
{
	const SequenceAmRoutine *routine = sl_counting_method(relid);
	SequenceAmState options = {0};

	if (routine != NULL && OidIsValid(sl_read_options(relid, &options)) &&
		!routine->sync(&options, SEQUENCE_AM_BEFORE_ALTER, (SlPosition){0}))
		sl_settle_position(relid);
}

/* A restart also starts every scope over. */
void
sl_after_alter(Oid relid, bool restarted)
{
	const SequenceAmRoutine *routine = sl_counting_method(relid);
	SequenceAmState options = {0};
	SlPosition position;

	if (routine == NULL || !OidIsValid(sl_read_options(relid, &options)))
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
