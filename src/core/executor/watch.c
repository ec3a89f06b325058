/*-------------------------------------------------------------------------
 *
 * watch.c
 *	  Taking back the values of rows that are not inserted
 *
 * INSERT ... ON CONFLICT draws a row's values before it finds the conflict.
 * The insert node counts conflicts if it has instrumentation, so we give it
 * some, and step in each time that it asks its source for another row.  If the
 * count has risen, the last row was not inserted, and we undo its draws.
 *
 * A value that the method cannot take back, because somebody has drawn a later
 * one, is kept for the statement's next row.  This transaction has the
 * sequence locked, so no high-water mark that covers the value is returned
 * meanwhile.
 *
 * A value stays used if somebody may have seen it; see witnesses.c.  It also
 * does if it may itself be the conflict.  Otherwise a sequence that is behind
 * its table would offer the same value to every row, and lose them all.
 *
 * A transactional method may skip no value.  Its values go back whoever has
 * seen them, as they would at a rollback.  If one cannot, the statement fails.
 * It also fails if a trigger drops the row, since the trigger may have stored
 * the row elsewhere.  For the same reason it fails if the row conflicts and
 * the value is a "stray": one that a function or subquery drew for it, out of
 * our sight.
 *
 * UPDATE and MERGE also draw before they know if they will write.  If somebody
 * has changed the row meanwhile, they skip it or draw for it again.  A
 * transactional method gets the first values back then too.
 *
 * This mirrors the loop in ExecModifyTable, in executor/nodeModifyTable.c: one
 * call of the source for each row, and one more at the end.  On a new major
 * version, compare that, and the places where ExecInsert counts a conflict.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/instrument.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "core/dispatch/call.h"
#include "core/executor/exposure.h"
#include "core/executor/flow.h"
#include "core/executor/nodes.h"
#include "core/executor/watch.h"

/*
 * A VALUES list has other calls in each row, which are not worth remembering.
 */
#define MAX_KNOWN_CALLS 4

typedef struct Call
{
	const void *call; /* a function call, or a trigger */
	Bitmapset *columns;
	CmdType command; /* of the action that it is part of, in a MERGE */
} Call;

/* A value that was drawn for a row */
typedef struct Draw
{
	Call origin;
	char *scope; /* NULL for nextval */
	int64 value;
	bool transactional;
	SlSessionUndo undo;

	SlRowPlace place; /* empty unless a trigger has told us */
	SlProgress progress;

	/* The entry, and what shows that it is still as it was */
	SlEntry *entry;
	Oid relid;
	const SlSequence *seq;
	Oid storage;
	SlEpoch epoch;
} Draw;

/* An insert node that we are watching */
typedef struct Insert
{
	ModifyTableState *node;
	ExecProcNodeMtd next_row;
	double conflicts; /* the node's count, before the present row */
	List *draws;	  /* the present row's */
	List *spares;	  /* Draws that the method could not take back */
	Oid stray;		  /* a sequence that the present row has a stray of */
	List *calls;
	List *witnesses;
	dlist_node link;
	MemoryContextCallback cleanup;
} Insert;

bool sl_reuse_on_conflict = false;

/* The latest first */
static dlist_head inserts = DLIST_STATIC_INIT(inserts);

void
sl_inserts_init(void)
{
	DefineCustomBoolVariable(
		"seqlocal.reuse_on_conflict",
		"Reuses the sequence values of rows that ON CONFLICT does not insert.",
		NULL, &sl_reuse_on_conflict, false, PGC_USERSET, 0, NULL, NULL, NULL);
}

static Insert *
find_insert(const PlanState *source)
{
	dlist_iter iter;

	dlist_foreach(iter, &inserts)
	{
		Insert *insert = dlist_container(Insert, link, iter.cur);

		if (outerPlanState(insert->node) == source)
			return insert;
	}
	return NULL;
}

/* Has nobody set, altered or discarded the sequence since the draw? */
static bool
is_undisturbed(const Draw *draw)
{
	const SlEntry *entry = draw->entry;

	return entry->relid == draw->relid && entry->seq == draw->seq &&
		   (draw->transactional || !entry->changed) &&
		   sl_locator_number(entry->seq->locator) == draw->storage &&
		   (draw->transactional || sl_epoch_is_current(&draw->epoch));
}

static const SlWitnesses *
witnesses_of(Insert *insert, ResultRelInfo *table, const Bitmapset *columns)
{
	SlWitnesses *witnesses;
	ListCell *cell;

	foreach(cell, insert->witnesses)
	{
		witnesses = lfirst(cell);
		if (witnesses->table == table &&
			bms_equal(witnesses->columns, columns))
			return witnesses;
	}
	witnesses = palloc(sizeof(SlWitnesses));
	*witnesses = (SlWitnesses){table, bms_copy(columns)};
	sl_find_witnesses(insert->node, witnesses);
	insert->witnesses = lappend(insert->witnesses, witnesses);
	return witnesses;
}

/* The nodes of a WITH clause need not settle their rows in order. */
static void
tell_later_draws(const Draw *undone)
{
	dlist_iter iter;
	ListCell *cell;

	dlist_foreach(iter, &inserts)
	{
		foreach(cell, dlist_container(Insert, link, iter.cur)->draws)
			sl_session_skip_draw(&((Draw *) lfirst(cell))->undo, &undone->undo,
								 undone->value);
	}
}

/* Undoes a draw, unless others have built on it.  Says if it is a spare. */
static bool
undo_draw(Draw *draw)
{
	SlEntry *entry = draw->entry;
	bool undone = is_undisturbed(draw) && draw->scope == NULL &&
				  sl_session_undo(&draw->undo, draw->value);

	if (undone)
		tell_later_draws(draw);
	if (undone && entry->last == draw->value)
		entry->last = draw->undo.value;
	if (!undone && !draw->transactional)
		return false;

	if (is_undisturbed(draw))
	{
		entry->seq->counts[SL_RETURNED]++;
		if (entry->routine->take_back(&entry->seq->state, draw->scope,
									  draw->value))
			return false;
	}
	if (draw->transactional)
		sl_report_gap(draw->relid,
					  "A later number was drawn before the row was skipped.");
	return true;
}

/* May a draw for a conflicting row be undone? */
static bool
is_reusable(Insert *insert, const Draw *draw)
{
	SlRowPlace row = sl_locate_row(insert->node, draw->place);
	const SlWitnesses *witnesses;
	bool may_be_kept;

	if (row.slot == NULL && draw->transactional)
		sl_report_gap(draw->relid,
					  "The row that conflicted cannot be examined.");
	if (row.slot == NULL)
		return false;
	witnesses = witnesses_of(insert, row.table, draw->origin.columns);
	may_be_kept = witnesses->copied ||
				  (!draw->transactional &&
				   (witnesses->seen ||
					(witnesses->runs_code && sl_currval_may_be_called())));

	if ((may_be_kept && !draw->transactional) ||
		(witnesses->arbiters != NIL &&
		 sl_row_conflicts(row.table, row.slot, insert->node->ps.state,
						  witnesses->arbiters)))
		return false;
	if (may_be_kept)
		sl_report_gap(
			draw->relid,
			"ON CONFLICT refers to the number of a row that is not inserted.");
	return true;
}

/* Must a draw be undone, although its row has not conflicted? */
static bool
is_unused(const Insert *insert, const Draw *draw)
{
	SlRowFate fate =
		draw->transactional ?
			sl_fate_of_row(insert->node, draw->place, draw->progress) :
			SL_ROW_WRITTEN;

	if (fate == SL_ROW_DROPPED)
		sl_report_gap(draw->relid, SL_ROW_NOT_STORED);
	return fate == SL_ROW_UNUSED;
}

static void
free_draw(Draw *draw)
{
	bms_free(draw->origin.columns);
	if (draw->scope != NULL)
		pfree(draw->scope);
	pfree(draw);
}

/* Removes the latest draw of the present row, and returns it. */
static Draw *
pop_draw(Insert *insert)
{
	Draw *draw = llast(insert->draws);

	insert->draws = list_delete_last(insert->draws);
	return draw;
}

/* A spare that no row has used is lost after all. */
static void
lose_spares(Insert *insert)
{
	ListCell *cell;

	foreach(cell, insert->spares)
	{
		const Draw *spare = lfirst(cell);

		if (is_undisturbed(spare))
		{
			spare->entry->seq->counts[SL_RETURNED]--;
			spare->entry->seq->counts[SL_LOST]++;
		}
	}
	insert->spares = NIL;
}

/* Stands in for the source's own function. */
static TupleTableSlot *
settle_and_fetch(PlanState *source)
{
	Insert *insert = find_insert(source);
	bool conflicted =
		insert->node->ps.instrument->ntuples2 != insert->conflicts;
	MemoryContext caller = MemoryContextSwitchTo(source->state->es_query_cxt);
	TupleTableSlot *row;

	if (conflicted && OidIsValid(insert->stray))
		sl_report_gap(
			insert->stray,
			"A function or subquery drew a number for a row that ON CONFLICT did not insert.");
	insert->stray = InvalidOid;
	while (insert->draws != NIL)
	{
		Draw *draw = pop_draw(insert);

		if ((conflicted ? is_reusable(insert, draw) :
						  is_unused(insert, draw)) &&
			undo_draw(draw))
			insert->spares = lcons(draw, insert->spares);
		else
			free_draw(draw);
	}
	insert->conflicts = insert->node->ps.instrument->ntuples2;
	MemoryContextSwitchTo(caller);

	row = insert->next_row(source);
	if (TupIsNull(row))
		lose_spares(insert);
	return row;
}

static void
forget_insert(void *insert)
{
	dlist_delete(&((Insert *) insert)->link);
}

/* Begins to watch a node in the middle of its present row, unless we do. */
static Insert *
watched(ModifyTableState *node)
{
	PlanState *source = outerPlanState(node);
	MemoryContext context = node->ps.state->es_query_cxt;
	Insert *insert = find_insert(source);

	if (insert != NULL)
		return insert;
	insert = MemoryContextAllocZero(context, sizeof(Insert));
	if (node->ps.instrument == NULL)
		node->ps.instrument =
			MemoryContextAllocZero(context, sizeof(*node->ps.instrument));
	insert->node = node;
	insert->conflicts = node->ps.instrument->ntuples2;
	insert->next_row = source->ExecProcNodeReal;
	insert->cleanup = (MemoryContextCallback){forget_insert, insert};
	dlist_push_head(&inserts, &insert->link);
	MemoryContextRegisterResetCallback(context, &insert->cleanup);
	ExecSetExecProcNode(source, settle_and_fetch);
	return insert;
}

/*
 * The columns that a call's values go to, if they can be taken back from there
 */
static Bitmapset *
columns_of(ModifyTableState *node, const Insert *insert, const Node *call,
		   bool transactional)
{
	Bitmapset *columns;
	ListCell *cell;

	foreach(cell, insert ? insert->calls : NIL)
	{
		if (((Call *) lfirst(cell))->call == call)
			return ((Call *) lfirst(cell))->columns;
	}
	if (transactional)
		return sl_may_lose_rows(node) ? sl_columns_of_call(node, call) : NULL;
	if (!sl_has_on_conflict(node))
		return NULL;
	columns = sl_columns_of_call(node, call);
	if (bms_num_members(columns) != 1 ||
		!sl_is_whole_column(node, call, bms_singleton_member(columns)))
		return NULL;
	return columns;
}

static void
remember_call(Insert *insert, const Node *call, const Bitmapset *columns)
{
	Call *known;
	ListCell *cell;

	foreach(cell, insert->calls)
	{
		if (((Call *) lfirst(cell))->call == call ||
			foreach_current_index(cell) + 1 == MAX_KNOWN_CALLS)
			return;
	}
	known = palloc(sizeof(Call));
	*known = (Call){call, bms_copy(columns)};
	insert->calls = lappend(insert->calls, known);
}

/*
 * Adds a Draw to a node's present row.  If the call has drawn since the last
 * row already, that was for a row which the source has dropped.
 */
static Draw *
add_draw(ModifyTableState *node, SlEntry *entry, Call origin,
		 const char *scope)
{
	MemoryContext caller = MemoryContextSwitchTo(node->ps.state->es_query_cxt);
	Insert *insert = watched(node);
	Draw *draw = palloc(sizeof(Draw));
	ListCell *cell;

	remember_call(insert, origin.call, origin.columns);
	foreach(cell, insert->draws)
	{
		if (((Draw *) lfirst(cell))->origin.call == origin.call)
		{
			free_draw(lfirst(cell));
			insert->draws = foreach_delete_current(insert->draws, cell);
		}
	}
	*draw = (Draw){
		.origin = {origin.call, bms_copy(origin.columns), origin.command},
		.scope = scope ? pstrdup(scope) : NULL,
		.transactional = entry->routine->transactional,
		.progress = sl_progress_of(node, origin.command),
		.entry = entry,
		.relid = entry->relid,
		.seq = entry->seq,
		.storage = sl_locator_number(entry->seq->locator),
		.epoch = entry->epoch};
	insert->draws = lappend(insert->draws, draw);
	MemoryContextSwitchTo(caller);
	return draw;
}

/*
 * To be called before a call draws.  If an UPDATE or MERGE is beginning its
 * row again, or a second action for it, this settles the draws so far.
 */
static void
settle_first_try(ModifyTableState *node, const Call *origin)
{
	Insert *insert = find_insert(outerPlanState(node));
	bool again = false;
	ListCell *cell;

	if (insert == NULL || node->operation == CMD_INSERT)
		return;
	foreach(cell, insert->draws)
	{
		const Draw *earlier = lfirst(cell);

		again |= (earlier->origin.call == origin->call &&
				  node->operation == CMD_MERGE) ||
				 earlier->origin.command != origin->command ||
				 earlier->progress.rechecks !=
					 sl_progress_of(node, origin->command).rechecks;
	}
	while (again && insert->draws != NIL)
	{
		Draw *draw = pop_draw(insert);

		if (is_unused(insert, draw))
			(void) undo_draw(draw);
		free_draw(draw);
	}
}

/*
 * Notes a transactional draw with each enclosing upsert, and returns whether
 * there is one.  A call that an INSERT stores itself is no stray.  Nor is one
 * in DO UPDATE, which is for the existing row.
 */
static bool
note_stray(const SlEntry *entry, const Node *call)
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
		if (!sl_is_in_do_update(node))
			watched(node)->stray = entry->relid;
		noted = true;
	}
	return noted;
}

/* Finds the node whose present row a call is part of, or returns NULL. */
static ModifyTableState *
node_of_call(const SlEntry *entry, Call *origin)
{
	ListCell *cell;

	foreach(cell, sl_running_nodes(false))
	{
		ModifyTableState *node = lfirst(cell);

		origin->columns =
			columns_of(node, find_insert(outerPlanState(node)), origin->call,
					   entry->routine->transactional);
		if (origin->columns == NULL)
			continue;
		if (node->operation == CMD_MERGE)
			origin->command =
				sl_action_of_call(node, origin->call)->commandType;
		sl_keep_rows(node);
		return node;
	}
	return NULL;
}

static bool
use_spare(Insert *insert, const SlEntry *entry, int64 *value)
{
	ListCell *cell;

	foreach(cell, insert->spares)
	{
		Draw *spare = lfirst(cell);

		if (spare->entry == entry && is_undisturbed(spare))
		{
			*value = spare->value;
			insert->spares = foreach_delete_current(insert->spares, cell);
			free_draw(spare);
			return true;
		}
	}
	return false;
}

/*
 * Draws a value so that it can be taken back, if the running call is part of a
 * row that may not be inserted.  Otherwise returns false, and will for the
 * rest of the statement.  sl_begin_draw must have allowed the draw.
 */
bool
sl_draw_for_row(SlEntry *entry, const Node *call, int64 *value)
{
	const SequenceAmRoutine *routine = entry->routine;
	Call origin = {call};
	ModifyTableState *node = node_of_call(entry, &origin);
	Draw *draw;

	if (node == NULL)
	{
		if (!routine->transactional || !note_stray(entry, call))
			return false;
		*value = sl_draw(entry);
		return true;
	}
	settle_first_try(node, &origin);
	draw = add_draw(node, entry, origin, NULL);
	if (!use_spare(find_insert(outerPlanState(node)), entry, value))
		*value =
			(routine->nextval_for_now ? routine->nextval_for_now :
										routine->nextval)(&entry->seq->state);

	sl_session_save(entry->slot, &draw->undo);
	*value = draw->value = sl_finish_draw(entry, *value, 1);
	return true;
}

/* Draws for a call of next_in, likewise. */
int64
sl_draw_in_scope(SlEntry *entry, const Node *call, const char *scope)
{
	Call origin = {call};
	ModifyTableState *node =
		call && sl_may_take_back(entry) ? node_of_call(entry, &origin) : NULL;
	int64 value;

	if (node != NULL)
		settle_first_try(node, &origin);
	value = entry->routine->next_in(&entry->seq->state, scope, NULL);
	entry->seq->counts[SL_SERVED]++;
	if (node != NULL)
		add_draw(node, entry, origin, scope)->value = value;
	else if (entry->routine->transactional)
		(void) note_stray(entry, call);
	return value;
}

/*
 * To be called at a statement's first call of a trigger that numbers a column
 */
void
sl_watch_trigger(SlRowWatch *watch, const TriggerData *call, int16 attnum)
{
	const char *name =
		get_attname(RelationGetRelid(call->tg_relation), attnum, false);
	ListCell *cell;

	*watch = (SlRowWatch){0};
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
		return;
	}
	watch->tally = sl_copy_tally(call->tg_trigger->tgname);
}

/* To be called when that trigger has drawn a value for a row */
void
sl_note_numbered_row(const SlRowWatch *watch, SlEntry *entry,
					 const TriggerData *call, const char *scope, int64 value)
{
	Draw *draw;

	if (watch->tally != NULL)
		watch->tally->sequence = entry->relid;
	if (watch->node == NULL || !sl_may_take_back(entry))
		return;
	draw = add_draw(watch->node, entry,
					(Call){call->tg_trigger, watch->columns}, scope);
	draw->value = value;
	draw->place = (SlRowPlace){watch->table, call->tg_trigslot};
	sl_keep_row_of_trigger(watch->node, call->tg_trigslot);
}
