/*-------------------------------------------------------------------------
 *
 * watch.c
 *	  Taking back the numbers of rows that are not written
 *
 * A transactional method may skip no value.  So we have core/executor/watch.c
 * follow each one that is drawn for a row which might not be written.
 *
 * If the row conflicts, its numbers go back whoever has seen them, as they
 * would at a rollback.  UPDATE and MERGE also draw before they know if they
 * will write.  If somebody has changed the row meanwhile, they skip it or draw
 * for it again, and the first numbers go back then too.
 *
 * If a number cannot go back, the statement fails.  It also fails if a trigger
 * drops the row, since the trigger may have stored the row elsewhere.  For the
 * same reason it fails if the row conflicts, and a function or subquery has
 * drawn a number for it out of our sight.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "core/dispatch/call.h"
#include "core/executor/flow.h"
#include "core/executor/watch.h"
#include "features/gapless/fate.h"
#include "features/gapless/watch.h"

/* A number that was drawn for a row */
typedef struct Number
{
	SlDraw draw;	  /* must come first */
	SlRowPlace place; /* empty unless a trigger has told us */
	SlProgress progress;
	const char *scope; /* NULL for nextval; its text follows the struct */
} Number;

void
sl_report_gap(Oid sequence, const char *detail)
{
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("this statement would leave a gap in sequence \"%s\"",
				   get_rel_name(sequence)),
			errdetail_internal("%s", detail));
}

static Bitmapset *
columns_of(ModifyTableState *node, const Node *call)
{
	return sl_may_lose_rows(node) ? sl_columns_of_call(node, call) : NULL;
}

static void
take_back(const Number *number)
{
	const SlDraw *draw = &number->draw;
	bool is_same = sl_has_same_state(draw);

	if (is_same && number->scope == NULL)
		(void) sl_undo_currval(draw);
	if (!is_same || !sl_take_back(draw, number->scope))
		sl_report_gap(draw->relid,
					  "A later number was drawn before the row was skipped.");
}

/* Takes back the number of a row that has conflicted, unless it is in use. */
static void
settle_conflict(SlWatch *watch, const Number *number)
{
	SlRowPlace row =
		number->place.slot ? number->place : sl_locate_row(watch->node);
	const SlConflict *conflict;

	if (row.slot == NULL)
		sl_report_gap(number->draw.relid,
					  "The row that conflicted cannot be examined.");
	conflict = sl_conflict_of(watch, &number->draw, row.table);
	if (sl_value_may_conflict(watch->node, conflict, row.slot))
		return;
	if (conflict->copied)
		sl_report_gap(
			number->draw.relid,
			"ON CONFLICT refers to the number of a row that is not inserted.");
	take_back(number);
}

static bool
settle(SlWatch *watch, SlDraw *draw, bool conflicted)
{
	const Number *number = (const Number *) draw;
	SlRowFate fate;

	if (conflicted)
	{
		settle_conflict(watch, number);
		return false;
	}
	fate = sl_fate_of_row(watch->node, number->place, number->progress);
	if (fate == SL_ROW_DROPPED)
		sl_report_gap(draw->relid, SL_ROW_NOT_STORED);
	if (fate == SL_ROW_UNUSED)
		take_back(number);
	return false;
}

static const SlWatchRules rules = {columns_of, settle};

static bool
settle_unseen(SlWatch *watch, SlDraw *draw, bool conflicted)
{
	if (conflicted)
		sl_report_gap(
			draw->relid,
			"A function or subquery drew a number for a row that ON CONFLICT did not insert.");
	return false;
}

/* For a number that a function or subquery has drawn for a row */
static const SlWatchRules unseen_rules = {.settle = settle_unseen};

/*
 * Tells each enclosing upsert of a draw that is not one of its columns, and
 * returns whether there is such an upsert.  That does not concern a call which
 * an INSERT stores itself.  Nor one in DO UPDATE, which is for the old row.
 */
static bool
note_unseen(SlEntry *entry, const Node *call)
{
	bool noted = false;
	ListCell *cell;

	foreach(cell, sl_running_nodes(false))
	{
		if (sl_columns_of_call(lfirst(cell), call) != NULL)
			return false;
	}
	foreach(cell, sl_running_nodes(true))
	{
		ModifyTableState *node = lfirst(cell);

		if (!sl_has_on_conflict(node) || node->mt_done)
			continue;

		/* They all have one origin, so that a row has at most one. */
		if (!sl_is_in_do_update(node))
			(void) sl_add_draw(sl_watch(node), entry,
							   (SlOrigin){&unseen_rules, &unseen_rules},
							   sizeof(SlDraw));
		noted = true;
	}
	return noted;
}

/*
 * To be called before a call draws.  If an UPDATE or MERGE is beginning its
 * row again, or a second action for it, this settles the draws so far.
 * Returns the command of the call's action in a MERGE, and otherwise
 * CMD_UNKNOWN.
 */
static CmdType
settle_first_try(SlWatch *watch, const Node *call)
{
	ModifyTableState *node = watch->node;
	bool is_merge = node->operation == CMD_MERGE;
	CmdType command =
		is_merge ? sl_action_of_call(node, call)->commandType : CMD_UNKNOWN;
	bool again = false;
	ListCell *cell;

	if (node->operation == CMD_INSERT)
		return command;
	foreach(cell, watch->draws)
	{
		const Number *earlier = lfirst(cell);

		again |= (earlier->draw.origin.call == call && is_merge) ||
				 earlier->progress.command != command ||
				 earlier->progress.rechecks !=
					 sl_progress_of(node, command).rechecks;
	}
	while (again && watch->draws != NIL)
	{
		SlDraw *draw = sl_pop_draw(watch);

		(void) settle(watch, draw, false);
		sl_free_draw(draw);
	}
	return command;
}

static Number *
add_number(SlWatch *watch, SlEntry *entry, SlOrigin origin, CmdType command,
		   const char *scope)
{
	Size length = scope ? strlen(scope) + 1 : 0;
	Number *number =
		sl_add_draw(watch, entry, origin, sizeof(Number) + length);

	number->place = (SlRowPlace){0};
	number->progress = sl_progress_of(watch->node, command);
	number->scope = scope ? memcpy(number + 1, scope, length) : NULL;
	return number;
}

/* Draws for nextval, if the call is part of a row that may not be written. */
static bool
draw_for_row(SlEntry *entry, const Node *call, int64 *value)
{
	SlOrigin origin = {&rules, call};
	SlWatch *watch;
	Number *number;

	if (entry->routine->take_back == NULL)
		return false;
	if ((watch = sl_watch_call(&origin)) == NULL)
	{
		if (!note_unseen(entry, call))
			return false;
		*value = sl_draw(entry);
		return true;
	}
	number =
		add_number(watch, entry, origin, settle_first_try(watch, call), NULL);
	*value = sl_serve_draw(&number->draw, sl_nextval_for_now(entry));
	return true;
}

static bool
is_transactional(const SequenceAmRoutine *routine)
{
	return routine->transactional;
}

/* A rollback would not undo the server's own draw, so that is refused. */
SlDrawHook sl_gapless_draw_hook = {
	.serves = is_transactional,
	.enabled = true,
	.draw = draw_for_row,
	.unrouted = sl_require_draw,
};

/* Must, and can, the numbers of skipped rows go back to this method? */
static bool
takes_back(const SlEntry *entry)
{
	return entry->routine->transactional && entry->routine->take_back != NULL;
}

/* Draws for a call of next_in, and follows the number as for nextval. */
int64
sl_draw_in_scope(SlEntry *entry, const Node *call, const char *scope)
{
	SlOrigin origin = {&rules, call};
	SlWatch *watch = call && takes_back(entry) ? sl_watch_call(&origin) : NULL;
	CmdType command = watch ? settle_first_try(watch, call) : CMD_UNKNOWN;
	int64 value = entry->routine->next_in(&entry->seq->state, scope, NULL);

	entry->seq->counts[SL_SERVED]++;
	if (watch != NULL)
		add_number(watch, entry, origin, command, scope)->draw.value = value;
	else if (entry->routine->transactional)
		(void) note_unseen(entry, call);
	return value;
}

/*
 * To be called at a statement's first call of a trigger that numbers a column.
 * Returns false if no plan node has fired it, as in a COPY.
 */
bool
sl_watch_trigger(SlTriggerWatch *watch, const TriggerData *call, int16 attnum)
{
	const char *name =
		get_attname(RelationGetRelid(call->tg_relation), attnum, false);
	ListCell *cell;

	*watch = (SlTriggerWatch){0};
	foreach(cell, sl_running_nodes(false))
	{
		ModifyTableState *node = lfirst(cell);

		if ((watch->table = sl_table_with_trigger(node, call->tg_trigger)) ==
			NULL)
			continue;
		if (sl_has_on_conflict(node) ||
			sl_has_later_trigger(watch->table, call->tg_trigger))
			watch->node = node;
		watch->columns = bms_make_singleton(get_attnum(
			RelationGetRelid(node->rootResultRelInfo->ri_RelationDesc), name));
		return true;
	}
	return false;
}

/* To be called when that trigger has drawn a value for a row */
void
sl_note_numbered_row(const SlTriggerWatch *watch, SlEntry *entry,
					 const TriggerData *call, const char *scope, int64 value)
{
	SlOrigin origin = {&rules, call->tg_trigger, watch->columns};
	Number *number;

	if (watch->node == NULL || !takes_back(entry))
		return;
	number =
		add_number(sl_watch(watch->node), entry, origin, CMD_UNKNOWN, scope);
	number->draw.value = value;
	number->place = (SlRowPlace){watch->table, call->tg_trigslot};
	if (sl_has_on_conflict(watch->node))
		sl_keep_row_of_trigger(watch->node, call->tg_trigslot);
}
