/*-------------------------------------------------------------------------
 *
 * inserts.c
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
 * This mirrors the loop in ExecModifyTable, in executor/nodeModifyTable.c: one
 * call of the source for each row, and one more at the end.  On a new major
 * version, compare that, the places where ExecInsert counts a conflict, and
 * the slots that it keeps the row in.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/execPartition.h"
#include "executor/instrument.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "dispatch/call.h"
#include "dispatch/flow.h"
#include "dispatch/inserts.h"
#include "dispatch/statement.h"
#include "dispatch/witnesses.h"

/*
 * A VALUES list has other calls in each row, which are not worth remembering.
 */
#define MAX_KNOWN_CALLS 4

typedef struct Call
{
	const Node *call;
	Bitmapset *columns;
} Call;

/* A value that was drawn for a row */
typedef struct Draw
{
	Call origin;
	int64 value;
	SlSessionUndo undo;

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
		   !entry->changed &&
		   sl_locator_number(entry->seq->locator) == draw->storage &&
		   sl_epoch_is_current(&draw->epoch);
}

/*
 * Finds the table or partition that the last row went to, and the row's slot.
 */
static ResultRelInfo *
locate_row(ModifyTableState *node, TupleTableSlot **slot)
{
	ResultRelInfo *table = node->rootResultRelInfo;

	*slot = TTS_EMPTY(table->ri_newTupleSlot) ? sl_source_slot(node) :
												table->ri_newTupleSlot;
	if (node->mt_partition_tuple_routing != NULL)
	{
		table =
			ExecFindPartition(node, table, node->mt_partition_tuple_routing,
							  *slot, node->ps.state);
		if (table->ri_PartitionTupleSlot != NULL)
			*slot = table->ri_PartitionTupleSlot;
	}
	return table;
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

/*
 * Undoes a draw for a conflicting row, if that is safe.  Says if it is a
 * spare.
 */
static bool
undo_draw(Insert *insert, Draw *draw)
{
	SlEntry *entry = draw->entry;
	TupleTableSlot *slot;
	ResultRelInfo *table = locate_row(insert->node, &slot);
	const SlWitnesses *witnesses =
		witnesses_of(insert, table, draw->origin.columns);

	if (witnesses->copied || witnesses->seen ||
		(witnesses->runs_code && sl_currval_may_be_called()) ||
		(witnesses->arbiters != NIL &&
		 sl_row_conflicts(table, slot, insert->node->ps.state,
						  witnesses->arbiters)) ||
		!is_undisturbed(draw) || !sl_session_undo(&draw->undo, draw->value))
		return false;

	if (entry->last == draw->value)
		entry->last = draw->undo.value;
	entry->seq->counts[SL_RETURNED]++;
	return !entry->routine->take_back(&entry->seq->state, NULL, draw->value);
}

static void
free_draw(Draw *draw)
{
	bms_free(draw->origin.columns);
	pfree(draw);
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

	for (int i = list_length(insert->draws) - 1; i >= 0; i--)
	{
		Draw *draw = list_nth(insert->draws, i);

		if (conflicted && undo_draw(insert, draw))
			insert->spares = lcons(draw, insert->spares);
		else
			free_draw(draw);
	}
	list_free(insert->draws);
	insert->draws = NIL;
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

/* Begins to watch a node, which is in the middle of its present row. */
static Insert *
watch(ModifyTableState *node)
{
	PlanState *source = outerPlanState(node);
	Insert *insert = palloc0(sizeof(Insert));

	if (node->ps.instrument == NULL)
		node->ps.instrument = palloc0(sizeof(*node->ps.instrument));
	insert->node = node;
	insert->conflicts = node->ps.instrument->ntuples2;
	insert->next_row = source->ExecProcNodeReal;
	insert->cleanup = (MemoryContextCallback){forget_insert, insert};
	dlist_push_head(&inserts, &insert->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &insert->cleanup);
	ExecSetExecProcNode(source, settle_and_fetch);
	return insert;
}

/*
 * The columns that a call's values go to, if they can be taken back from there
 */
static Bitmapset *
columns_of(ModifyTableState *node, const Insert *insert, const Node *call)
{
	Bitmapset *columns;
	ListCell *cell;

	foreach(cell, insert ? insert->calls : NIL)
	{
		if (((Call *) lfirst(cell))->call == call)
			return ((Call *) lfirst(cell))->columns;
	}
	if (((ModifyTable *) node->ps.plan)->onConflictAction == ONCONFLICT_NONE)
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
 * Returns a new Draw if a call belongs to a node's rows.  If the call has
 * drawn since the last row already, that was for a row which the source has
 * dropped.
 */
static Draw *
new_draw(ModifyTableState *node, const Node *call, Insert **insert)
{
	Bitmapset *columns;
	MemoryContext caller;
	Draw *draw;
	ListCell *cell;

	*insert = find_insert(outerPlanState(node));
	if ((columns = columns_of(node, *insert, call)) == NULL)
		return NULL;

	caller = MemoryContextSwitchTo(node->ps.state->es_query_cxt);
	if (*insert == NULL)
		*insert = watch(node);
	remember_call(*insert, call, columns);
	foreach(cell, (*insert)->draws)
	{
		if (((Draw *) lfirst(cell))->origin.call == call)
		{
			free_draw(lfirst(cell));
			(*insert)->draws = foreach_delete_current((*insert)->draws, cell);
		}
	}
	draw = palloc0(sizeof(Draw));
	draw->origin = (Call){call, bms_copy(columns)};
	(*insert)->draws = lappend((*insert)->draws, draw);
	MemoryContextSwitchTo(caller);
	return draw;
}

/* The insert nodes of the innermost query, that of its WITH clause included */
static List *
running_nodes(void)
{
	const ErrorContextCallback *frame = error_context_stack;
	const QueryDesc *query;

	while (frame != NULL && frame->callback != sl_query_frame)
		frame = frame->previous;
	if (frame == NULL)
		return NIL;
	query = frame->arg;
	if (!IsA(query->planstate, ModifyTableState))
		return query->estate->es_auxmodifytables;
	return lcons(query->planstate,
				 list_copy(query->estate->es_auxmodifytables));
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
	Insert *insert = NULL;
	Draw *draw = NULL;
	ListCell *cell;

	foreach(cell, running_nodes())
	{
		if ((draw = new_draw(lfirst(cell), call, &insert)) != NULL)
			break;
	}
	if (draw == NULL)
		return false;

	draw->entry = entry;
	draw->relid = entry->relid;
	draw->seq = entry->seq;
	draw->storage = sl_locator_number(entry->seq->locator);
	draw->epoch = entry->epoch;
	if (!use_spare(insert, entry, value))
		*value =
			(routine->nextval_for_now ? routine->nextval_for_now :
										routine->nextval)(&entry->seq->state);

	sl_session_save(entry->slot, &draw->undo);
	*value = draw->value = sl_finish_draw(entry, *value, 1);
	return true;
}
