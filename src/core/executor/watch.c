/*-------------------------------------------------------------------------
 *
 * watch.c
 *	  Following drawn values until their rows are written
 *
 * A statement draws a row's values before it knows whether it will write the
 * row, and no hook tells us when it has decided.  So we step in each time that
 * the writing node asks its source for another row, which is when it is done
 * with the last.  The node counts conflicts if it has instrumentation, so we
 * give it some.  If the count has risen, the last row was not inserted.
 *
 * What should then happen to the row's values is up to the feature that has
 * drawn them.  Nothing is set up for a statement until one does.
 *
 * This mirrors the loop in ExecModifyTable, in executor/nodeModifyTable.c: one
 * call of the source for each row, and one more at the end.  On a new major
 * version, compare that, and the places where ExecInsert counts a conflict.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/instrument.h"

#include "core/dispatch/call.h"
#include "core/executor/watch.h"

/*
 * A VALUES list has other calls in each row, which are not worth remembering.
 */
#define MAX_KNOWN_ORIGINS 4

/* The latest first.  Each lives in its query's memory. */
static dlist_head watches = DLIST_STATIC_INIT(watches);

static SlWatch *
find_watch(const PlanState *source)
{
	dlist_iter iter;

	dlist_foreach(iter, &watches)
	{
		SlWatch *watch = dlist_container(SlWatch, link, iter.cur);

		if (outerPlanState(watch->node) == source)
			return watch;
	}
	return NULL;
}

/* Removes the latest draw of the present row, and returns it. */
SlDraw *
sl_pop_draw(SlWatch *watch)
{
	SlDraw *draw = llast(watch->draws);

	watch->draws = list_delete_last(watch->draws);
	return draw;
}

void
sl_free_draw(SlDraw *draw)
{
	bms_free(draw->origin.columns);
	pfree(draw);
}

/* Stands in for the source's own function. */
static TupleTableSlot *
settle_and_fetch(PlanState *source)
{
	SlWatch *watch = find_watch(source);
	bool conflicted = watch->node->ps.instrument->ntuples2 != watch->conflicts;
	MemoryContext caller = MemoryContextSwitchTo(source->state->es_query_cxt);
	TupleTableSlot *row;
	ListCell *cell;

	while (watch->draws != NIL)
	{
		SlDraw *draw = sl_pop_draw(watch);

		if (draw->origin.rules->settle(watch, draw, conflicted))
			watch->kept = lcons(draw, watch->kept);
		else
			sl_free_draw(draw);
	}
	watch->conflicts = watch->node->ps.instrument->ntuples2;
	MemoryContextSwitchTo(caller);

	row = watch->next_row(source);
	if (!TupIsNull(row))
		return row;
	foreach(cell, watch->kept)
		((SlDraw *) lfirst(cell))->origin.rules->abandon(lfirst(cell));
	watch->kept = NIL;
	return row;
}

static void
forget_watch(void *watch)
{
	dlist_delete(&((SlWatch *) watch)->link);
}

/* Begins to watch a node in the middle of its present row, unless we do. */
SlWatch *
sl_watch(ModifyTableState *node)
{
	PlanState *source = outerPlanState(node);
	MemoryContext context = node->ps.state->es_query_cxt;
	SlWatch *watch = find_watch(source);

	if (watch != NULL)
		return watch;
	watch = MemoryContextAllocZero(context, sizeof(SlWatch));
	if (node->ps.instrument == NULL)
		node->ps.instrument =
			MemoryContextAllocZero(context, sizeof(*node->ps.instrument));
	watch->node = node;
	watch->conflicts = node->ps.instrument->ntuples2;
	watch->next_row = source->ExecProcNodeReal;
	watch->cleanup = (MemoryContextCallback){forget_watch, watch};
	dlist_push_head(&watches, &watch->link);
	MemoryContextRegisterResetCallback(context, &watch->cleanup);
	ExecSetExecProcNode(source, settle_and_fetch);
	return watch;
}

/* Fills in an origin's columns, if an earlier row has found them. */
static bool
recall_origin(const SlWatch *watch, SlOrigin *origin)
{
	ListCell *cell;

	foreach(cell, watch->origins)
	{
		const SlOrigin *known = lfirst(cell);

		if (known->call == origin->call && known->rules == origin->rules)
		{
			origin->columns = known->columns;
			return true;
		}
	}
	return false;
}

static void
remember_origin(SlWatch *watch, const SlOrigin *origin)
{
	MemoryContext caller;
	SlOrigin *known;

	if (list_length(watch->origins) == MAX_KNOWN_ORIGINS)
		return;
	caller = MemoryContextSwitchTo(watch->node->ps.state->es_query_cxt);
	known = palloc(sizeof(SlOrigin));
	*known =
		(SlOrigin){origin->rules, origin->call, bms_copy(origin->columns)};
	watch->origins = lappend(watch->origins, known);
	MemoryContextSwitchTo(caller);
}

/*
 * Finds the node whose present row the running call is part of, begins to
 * watch it, and fills in the origin's columns.  Returns NULL if the rules want
 * none.
 */
SlWatch *
sl_watch_call(SlOrigin *origin)
{
	ListCell *cell;

	foreach(cell, sl_running_nodes(false))
	{
		ModifyTableState *node = lfirst(cell);
		SlWatch *watch = find_watch(outerPlanState(node));

		if (watch != NULL && recall_origin(watch, origin))
			return watch;
		origin->columns = origin->rules->columns_of(node, origin->call);
		if (origin->columns == NULL)
			continue;

		/* Most statements have only one row, and would never recall it. */
		if (watch == NULL)
			watch = sl_watch(node);
		else
			remember_origin(watch, origin);
		sl_keep_rows(node);
		return watch;
	}
	return NULL;
}

/*
 * Adds a draw to the present row, and returns it: "size" bytes that begin with
 * an SlDraw.  If the call has drawn since the last row already, that was for a
 * row which the source has dropped, and is forgotten.
 */
void *
sl_add_draw(SlWatch *watch, SlEntry *entry, SlOrigin origin, Size size)
{
	MemoryContext caller =
		MemoryContextSwitchTo(watch->node->ps.state->es_query_cxt);
	SlDraw *draw = palloc(size);
	ListCell *cell;

	foreach(cell, watch->draws)
	{
		if (((SlDraw *) lfirst(cell))->origin.call == origin.call)
		{
			sl_free_draw(lfirst(cell));
			watch->draws = foreach_delete_current(watch->draws, cell);
		}
	}
	*draw = (SlDraw){
		.origin = {origin.rules, origin.call, bms_copy(origin.columns)},
		.entry = entry,
		.relid = entry->relid,
		.seq = entry->seq,
		.storage = sl_locator_number(entry->seq->locator)};
	watch->draws = lappend(watch->draws, draw);
	MemoryContextSwitchTo(caller);
	return draw;
}

/* Like sl_finish_draw, but so that sl_undo_currval can follow. */
int64
sl_serve_draw(SlDraw *draw, int64 value)
{
	sl_session_save(draw->entry->slot, &draw->undo);
	return draw->value = sl_finish_draw(draw->entry, value, 1);
}

/* For "settle": what part a draw can have in a conflict in this table */
SlConflict *
sl_conflict_of(SlWatch *watch, const SlDraw *draw, ResultRelInfo *table)
{
	SlConflict *conflict;
	ListCell *cell;

	foreach(cell, watch->described)
	{
		conflict = lfirst(cell);
		if (conflict->table == table &&
			bms_equal(conflict->columns, draw->origin.columns))
			return conflict;
	}
	conflict = palloc(sizeof(SlConflict));
	*conflict = (SlConflict){table, bms_copy(draw->origin.columns)};
	sl_describe_conflict(watch->node, conflict);
	watch->described = lappend(watch->described, conflict);
	return conflict;
}

/*
 * Does the sequence have the state and the storage that it had at the draw?
 * Only then may the next two functions be called.
 */
bool
sl_has_same_state(const SlDraw *draw)
{
	const SlEntry *entry = draw->entry;

	return entry->relid == draw->relid && entry->seq == draw->seq &&
		   sl_locator_number(entry->seq->locator) == draw->storage;
}

/*
 * Makes currval and lastval what they would be without a draw, or returns
 * false.  The nodes of a WITH clause need not settle their rows in order, so
 * the draws that are still open must not bring this value back either.
 */
bool
sl_undo_currval(const SlDraw *draw)
{
	dlist_iter iter;
	ListCell *cell;

	if (!sl_session_undo(&draw->undo, draw->value))
		return false;
	dlist_foreach(iter, &watches)
	{
		foreach(cell, dlist_container(SlWatch, link, iter.cur)->draws)
			sl_session_skip_draw(&((SlDraw *) lfirst(cell))->undo, &draw->undo,
								 draw->value);
	}
	if (draw->entry->last == draw->value)
		draw->entry->last = draw->undo.value;
	return true;
}

/*
 * Offers a value to its method, and returns whether that will issue it again.
 */
bool
sl_take_back(const SlDraw *draw, const char *scope)
{
	SlEntry *entry = draw->entry;
	SlSequence *seq = entry->seq;
	bool taken;

	/*
	 * Should the method raise an error, what we vouch for stays true until the
	 * transaction ends or the entry is invalidated.  Either one withdraws it.
	 */
	if (entry->state_read == sl_catalog_generation)
		seq->vouched_in = entry->locked_in;
	seq->counts[SL_RETURNED]++;
	taken = entry->routine->take_back(&seq->state, scope, draw->value);
	seq->vouched_in = InvalidLocalTransactionId;
	return taken;
}
