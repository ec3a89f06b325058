/*-------------------------------------------------------------------------
 *
 * reuse.c
 *	  seqlocal.reuse_on_conflict: upserts that waste no ids
 *
 * INSERT ... ON CONFLICT draws a row's values before it finds the conflict.
 * With the setting on, we have core/executor/watch.c follow each value, and
 * undo the draw if the row is not inserted.  A value stays used if it may
 * itself be the conflict, or if somebody may have seen it; see exposure.c.
 *
 * A method cannot take a value back once somebody has drawn a later one.  Such
 * a value is kept for the statement's next row.  This transaction has the
 * sequence locked, so no high-water mark that covers the value is returned
 * meanwhile.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/guc.h"

#include "core/dispatch/state.h"
#include "core/executor/flow.h"
#include "core/executor/watch.h"
#include "features/upserts/exposure.h"
#include "features/upserts/upserts.h"

typedef struct Id
{
	SlDraw draw; /* must come first */
	SlEpoch epoch;
} Id;

/* Only a value that is the whole of one column can be seen by nobody else. */
static Bitmapset *
columns_of(ModifyTableState *node, const Node *call)
{
	Bitmapset *columns;

	if (!sl_has_on_conflict(node))
		return NULL;
	columns = sl_columns_of_call(node, call);
	if (bms_num_members(columns) != 1 ||
		!sl_is_whole_column(node, call, bms_singleton_member(columns)))
		return NULL;
	return columns;
}

/* Has nobody set, altered or discarded the sequence since the draw? */
static bool
is_undisturbed(const SlDraw *draw)
{
	return sl_has_same_state(draw) && !draw->entry->changed &&
		   sl_epoch_is_current(&((const Id *) draw)->epoch);
}

/* May the draw for a row that has conflicted be undone? */
static bool
is_reusable(SlWatch *watch, const SlDraw *draw)
{
	SlRowPlace row = sl_locate_row(watch->node);
	SlConflict *conflict;

	if (row.slot == NULL)
		return false;
	conflict = sl_conflict_of(watch, draw, row.table);
	return !sl_value_may_be_kept(watch->node, conflict) &&
		   !sl_value_may_conflict(watch->node, conflict, row.slot);
}

/* True if the method refused the value, so that the next row should use it */
static bool
settle(SlWatch *watch, SlDraw *draw, bool conflicted)
{
	return conflicted && is_reusable(watch, draw) && is_undisturbed(draw) &&
		   sl_undo_currval(draw) && !sl_take_back(draw, NULL);
}

/* A value that no later row has used is lost after all. */
static void
abandon(const SlDraw *draw)
{
	if (!is_undisturbed(draw))
		return;
	draw->entry->seq->counts[SL_RETURNED]--;
	draw->entry->seq->counts[SL_LOST]++;
}

static const SlWatchRules rules = {columns_of, settle, abandon};

/* Returns a value that an earlier row has left, or else a new one. */
static int64
next_value(SlWatch *watch, SlEntry *entry)
{
	ListCell *cell;

	foreach(cell, watch->kept)
	{
		SlDraw *kept = lfirst(cell);
		int64 value = kept->value;

		if (kept->entry == entry && is_undisturbed(kept))
		{
			watch->kept = foreach_delete_current(watch->kept, cell);
			sl_free_draw(kept);
			return value;
		}
	}
	return sl_nextval_for_now(entry);
}

/* Draws, if the running call is part of a row that may conflict. */
static bool
draw_for_row(SlEntry *entry, const Node *call, int64 *value)
{
	SlOrigin origin = {&rules, call};
	SlWatch *watch = sl_watch_call(&origin);
	Id *id;

	if (watch == NULL)
		return false;
	id = sl_add_draw(watch, entry, origin, sizeof(Id));
	id->epoch = entry->epoch;
	*value = sl_serve_draw(&id->draw, next_value(watch, entry));
	return true;
}

/* A transactional method gets its values back whatever the setting says. */
static bool
serves(const SequenceAmRoutine *routine)
{
	return routine->take_back != NULL && !routine->transactional;
}

void
sl_upserts_init(void)
{
	static SlDrawHook hook = {.serves = serves, .draw = draw_for_row};

	DefineCustomBoolVariable(
		"seqlocal.reuse_on_conflict",
		"Reuses the sequence values of rows that ON CONFLICT does not insert.",
		NULL, &hook.enabled, false, PGC_USERSET, 0, NULL, NULL, NULL);
	sl_register_draw_hook(&hook);
}
