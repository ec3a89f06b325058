/*-------------------------------------------------------------------------
 *
 * watch.c
 *	  Taking back the numbers of rows that a statement does not write
 *
 * nextval draws a row's number before the statement knows whether it will
 * write the row.  An upsert may find a conflict.  An UPDATE or MERGE may find
 * that somebody has changed the row, and skip it or draw for it again.  So
 * that these can commit, we have core/executor/watch.c follow the number, and
 * take it back.  A number that we lose sight of fails the commit; see
 * verify.c.
 *
 * A number cannot go back if the conflict has used it.  The statement fails
 * then, also if the number is a trigger's offer.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "core/dispatch/call.h"
#include "core/executor/flow.h"
#include "core/executor/watch.h"
#include "features/gapless/copies.h"
#include "features/gapless/fate.h"
#include "features/gapless/offer.h"
#include "features/gapless/scopes.h"
#include "features/gapless/watch.h"

/* A number that was drawn for a row */
typedef struct Number
{
	SlDraw draw; /* must come first */
	SlProgress progress;
	const char *scope; /* NULL for nextval; its text follows the struct */

	/* These are zero unless it is a trigger's offer. */
	SlRowPlace place;
	HeapTuple numbered; /* the row then, if a later trigger may copy from it */
	AttrNumber hidden;	/* its column, if DO UPDATE is not to see it */
	AttrNumber in_target; /* its column in the node's target */
	bool is_withdrawn;
} Number;

static Bitmapset *
columns_of(ModifyTableState *node, const Node *call)
{
	return node->operation != CMD_INSERT || sl_has_on_conflict(node) ?
			   sl_columns_of_call(node, call) :
			   NULL;
}

static void
take_back(const Number *number)
{
	if (number->is_withdrawn || !sl_has_same_state(&number->draw))
		return;
	if (number->scope == NULL && number->place.slot == NULL)
		(void) sl_undo_currval(&number->draw);
	(void) sl_take_back(&number->draw, number->scope);
}

/* May a trigger of the table have read a number that a call has drawn? */
static bool
is_read_by_trigger(SlWatch *watch, const SlDraw *draw, ResultRelInfo *table)
{
	SlConflict *conflict = sl_conflict_of(watch, draw, table);
	Relation rel = table->ri_RelationDesc;
	bool *is_read = conflict->extra;

	if (is_read != NULL)
		return *is_read;
	is_read = conflict->extra = palloc0(sizeof(bool));
	for (int attnum = -1;
		 (attnum = bms_next_member(conflict->in_table, attnum)) >= 0;)
		*is_read |= sl_trigger_may_read(
			rel, get_attname(RelationGetRelid(rel), attnum, false), "");
	return *is_read;
}

/* Adds to a draw's columns those that may have got a copy of its number. */
static void
add_copies(SlWatch *watch, Number *number, SlRowPlace row)
{
	SlOrigin *origin = &number->draw.origin;
	bool is_offer = number->place.slot != NULL;
	ListCell *cell;

	if (is_offer ? number->numbered != NULL :
				   is_read_by_trigger(watch, &number->draw, row.table))
		origin->columns = sl_add_changed_columns(origin->columns, watch->node,
												 row, number->numbered);
	foreach(cell, is_offer ? NIL : outerPlan(watch->node->ps.plan)->targetlist)
	{
		const TargetEntry *entry = lfirst(cell);

		if (!entry->resjunk &&
			sl_calls_currval((Node *) entry->expr, number->draw.relid))
			origin->columns = bms_add_member(origin->columns, entry->resno);
	}
}

static void
report_use(const Number *number, const char *detail, const char *hint)
{
	ereport(
		ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
		errmsg("number %lld of %s was drawn for a row that is not inserted",
			   (long long) number->draw.value,
			   sl_describe_scope(number->draw.relid, number->scope)),
		errdetail_internal("%s", detail), errhint("%s", hint));
}

/* May DO UPDATE have used the number, or a copy? */
static bool
is_used(const ModifyTable *plan, const Number *number,
		const SlConflict *conflict)
{
	Bitmapset *copies;
	bool is_read;

	if (number->hidden == 0)
		return sl_mentions(plan->onConflictSet, INNER_VAR,
						   conflict->excluded) ||
			   (number->place.slot == NULL &&
				sl_calls_currval((Node *) plan->onConflictSet,
								 number->draw.relid));
	if (number->numbered == NULL)
		return false;
	copies = bms_del_member(bms_copy(conflict->excluded), number->in_target);
	is_read = !bms_is_empty(copies) &&
			  (sl_mentions(plan->onConflictSet, INNER_VAR, copies) ||
			   sl_mentions(plan->onConflictWhere, INNER_VAR, copies));
	bms_free(copies);
	return is_read;
}

static void
settle_conflict(SlWatch *watch, Number *number)
{
	SlRowPlace row =
		number->place.slot ? number->place : sl_locate_row(watch->node);
	const SlConflict *conflict;

	if (row.slot == NULL)
		return;
	add_copies(watch, number, row);
	conflict = sl_conflict_of(watch, &number->draw, row.table);
	if (is_used((ModifyTable *) watch->node->ps.plan, number, conflict))
		report_use(
			number,
			"DO UPDATE uses it, or a value that may have been made from it.",
			"Leave that column out of DO UPDATE. Make a label with a generated column.");
	if (sl_value_may_conflict(watch->node, conflict, row.slot))
		report_use(
			number,
			"The conflict is over the number, or over a value that may have been made from it.",
			"If another row has that value, move the sequence beyond it with seqlocal.advance.");
	take_back(number);
}

static bool
settle(SlWatch *watch, SlDraw *draw, bool conflicted)
{
	Number *number = (Number *) draw;

	if (conflicted)
		settle_conflict(watch, number);
	else if (watch->node->operation != CMD_INSERT &&
			 !sl_row_was_written(watch->node, number->progress))
		take_back(number);
	if (number->numbered != NULL)
		heap_freetuple(number->numbered);
	return false;
}

static const SlWatchRules rules = {columns_of, settle};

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

	*number = (Number){number->draw};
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
		return false;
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
	return value;
}

/* Each table that a statement writes has its own copy of its triggers. */
static bool
has_trigger(const ResultRelInfo *table, const Trigger *trigger)
{
	for (int i = 0;
		 table->ri_TrigDesc != NULL && i < table->ri_TrigDesc->numtriggers;
		 i++)
	{
		if (&table->ri_TrigDesc->triggers[i] == trigger)
			return true;
	}
	return false;
}

/* Returns NULL unless this node is the one that has fired the trigger. */
static ResultRelInfo *
table_with_trigger(ModifyTableState *node, const Trigger *trigger)
{
	ListCell *cell;

	for (int i = 0; i < node->mt_nrels; i++)
	{
		if (has_trigger(&node->resultRelInfo[i], trigger))
			return &node->resultRelInfo[i];
	}
	foreach(cell, node->ps.state->es_tuple_routing_result_relations)
	{
		ResultRelInfo *table = lfirst(cell);

		if (table->ri_RootResultRelInfo == node->rootResultRelInfo &&
			has_trigger(table, trigger))
			return table;
	}
	return has_trigger(node->rootResultRelInfo, trigger) ?
			   node->rootResultRelInfo :
			   NULL;
}

/*
 * To be called at a statement's first call of a trigger that numbers a column.
 * Returns false if we know of no plan node that has fired it, as in a COPY.
 */
bool
sl_watch_trigger(SlTriggerWatch *watch, const TriggerData *call,
				 const char *column)
{
	ListCell *cell;

	*watch = (SlTriggerWatch){0};
	foreach(cell, sl_running_nodes(false))
	{
		ModifyTableState *node = lfirst(cell);

		if ((watch->table = table_with_trigger(node, call->tg_trigger)) ==
			NULL)
			continue;
		if (sl_has_on_conflict(node))
		{
			watch->node = node;
			watch->columns = bms_make_singleton(get_attnum(
				RelationGetRelid(node->rootResultRelInfo->ri_RelationDesc),
				column));
		}
		return true;
	}
	return false;
}

/*
 * To be called when that trigger has numbered a row of an upsert.  Returns a
 * flag for sl_open_offer, which lasts until the node's next row, or NULL.
 */
bool *
sl_watch_offer(const SlTriggerWatch *watch, SlEntry *entry,
			   const TriggerData *call, HeapTuple numbered, const char *scope,
			   int64 value)
{
	SlOrigin origin = {&rules, call->tg_trigger, watch->columns};
	Number *number;

	if (!takes_back(entry))
		return NULL;
	number =
		add_number(sl_watch(watch->node), entry, origin, CMD_UNKNOWN, scope);
	number->draw.value = value;
	number->place = (SlRowPlace){watch->table, call->tg_trigslot};
	number->hidden = watch->hidden;
	number->in_target = bms_singleton_member(watch->columns);
	sl_keep_row_of_trigger(watch->node, call->tg_trigslot);
	if (watch->may_be_copied)
	{
		MemoryContext caller =
			MemoryContextSwitchTo(watch->node->ps.state->es_query_cxt);

		number->numbered = heap_copytuple(numbered);
		MemoryContextSwitchTo(caller);
	}
	return &number->is_withdrawn;
}

/*
 * To be called when a node's row has conflicted.  Withdraws its hidden offers,
 * and marks their columns as null in an array.
 */
void
sl_drop_hidden_offers(ModifyTableState *node, const TupleTableSlot *row,
					  bool *nulls)
{
	ListCell *cell;

	foreach(cell, sl_watch(node)->draws)
	{
		const Number *number = lfirst(cell);

		if (number->draw.origin.rules != &rules || number->hidden == 0 ||
			number->place.slot != row)
			continue;
		sl_withdraw_offer(row, number->draw.relid);
		nulls[number->hidden - 1] = true;
	}
}
