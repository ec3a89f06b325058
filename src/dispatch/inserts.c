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
 * A transactional method may skip no value.  Its values go back whoever has
 * seen them, as they would at a rollback.  If one cannot, the statement fails.
 * It also fails if a trigger drops the row, since the trigger may have stored
 * the row elsewhere.
 *
 * This mirrors the loop in ExecModifyTable, in executor/nodeModifyTable.c: one
 * call of the source for each row, and one more at the end.  On a new major
 * version, compare that, the places where ExecInsert counts a conflict, and
 * the slots that it keeps the row in.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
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
	const void *call; /* a function call, or a trigger */
	Bitmapset *columns;
} Call;

/* A value that was drawn for a row */
typedef struct Draw
{
	Call origin;
	char *scope; /* NULL for nextval */
	int64 value;
	bool transactional;
	SlSessionUndo undo;

	/* Where the row is, if a trigger has told us */
	ResultRelInfo *table;
	TupleTableSlot *slot;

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
	double conflicts; /* the node's counts, before the present row */
	uint64 processed;
	List *draws;  /* the present row's */
	List *spares; /* Draws that the method could not take back */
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

/*
 * Finds the table or partition that the last row went to, and the row's slot.
 */
static ResultRelInfo *
locate_row(ModifyTableState *node, const Draw *draw, TupleTableSlot **slot)
{
	ResultRelInfo *table = node->rootResultRelInfo;

	if ((*slot = draw->slot) != NULL)
		return draw->table;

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
	ResultRelInfo *table = locate_row(insert->node, draw, &slot);
	const SlWitnesses *witnesses =
		witnesses_of(insert, table, draw->origin.columns);
	bool may_be_kept = witnesses->copied ||
					   (!draw->transactional &&
						(witnesses->seen || (witnesses->runs_code &&
											 sl_currval_may_be_called())));
	bool undone;

	if ((may_be_kept && !draw->transactional) ||
		(witnesses->arbiters != NIL &&
		 sl_row_conflicts(table, slot, insert->node->ps.state,
						  witnesses->arbiters)))
		return false;
	if (may_be_kept)
		sl_report_gap(
			draw->relid,
			"ON CONFLICT refers to the number of a row that is not inserted.");

	undone = is_undisturbed(draw) && draw->scope == NULL &&
			 sl_session_undo(&draw->undo, draw->value);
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
		sl_report_gap(
			draw->relid,
			"A later number was drawn before ON CONFLICT skipped the row.");
	return true;
}

/*
 * Has a trigger dropped the last row?  A node in a WITH clause does not count
 * its rows, but a stored row has an address.  A foreign table may store rows
 * later.
 */
static bool
was_dropped(const Insert *insert, const Draw *draw)
{
	ModifyTableState *node = insert->node;
	TupleTableSlot *slot;

	if (node->canSetTag && node->ps.state->es_processed != insert->processed)
		return false;
	if (node->operation == CMD_MERGE && draw->slot == NULL)
		return node->canSetTag;
	return locate_row(node, draw, &slot)->ri_FdwRoutine == NULL &&
		   (node->canSetTag || !ItemPointerIsValid(&slot->tts_tid));
}

static void
free_draw(Draw *draw)
{
	bms_free(draw->origin.columns);
	if (draw->scope != NULL)
		pfree(draw->scope);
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

		if (!conflicted && draw->transactional && was_dropped(insert, draw))
			sl_report_gap(draw->relid, SL_TRIGGER_DROPPED_ROW);
		if (conflicted && undo_draw(insert, draw))
			insert->spares = lcons(draw, insert->spares);
		else
			free_draw(draw);
	}
	list_free(insert->draws);
	insert->draws = NIL;
	insert->conflicts = insert->node->ps.instrument->ntuples2;
	insert->processed = source->state->es_processed;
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
	insert->processed = source->state->es_processed;
	insert->next_row = source->ExecProcNodeReal;
	insert->cleanup = (MemoryContextCallback){forget_insert, insert};
	dlist_push_head(&inserts, &insert->link);
	MemoryContextRegisterResetCallback(CurrentMemoryContext, &insert->cleanup);
	ExecSetExecProcNode(source, settle_and_fetch);
	return insert;
}

static bool
has_on_conflict(const ModifyTableState *node)
{
	return ((ModifyTable *) node->ps.plan)->onConflictAction !=
		   ONCONFLICT_NONE;
}

/*
 * Might a row that a node is given not be inserted?  A partition may have
 * triggers.
 */
static bool
may_lose_rows(const ModifyTableState *node)
{
	const TriggerDesc *triggers = node->rootResultRelInfo->ri_TrigDesc;

	return has_on_conflict(node) || node->mt_partition_tuple_routing != NULL ||
		   (triggers != NULL && triggers->trig_insert_before_row);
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
		return may_lose_rows(node) ? sl_columns_of_call(node, call) : NULL;
	if (!has_on_conflict(node))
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
	Insert *insert = find_insert(outerPlanState(node));
	Draw *draw = palloc(sizeof(Draw));
	ListCell *cell;

	if (insert == NULL)
		insert = watch(node);
	remember_call(insert, origin.call, origin.columns);
	foreach(cell, insert->draws)
	{
		if (((Draw *) lfirst(cell))->origin.call == origin.call)
		{
			free_draw(lfirst(cell));
			insert->draws = foreach_delete_current(insert->draws, cell);
		}
	}
	*draw = (Draw){.origin = {origin.call, bms_copy(origin.columns)},
				   .scope = scope ? pstrdup(scope) : NULL,
				   .transactional = entry->routine->transactional,
				   .entry = entry,
				   .relid = entry->relid,
				   .seq = entry->seq,
				   .storage = sl_locator_number(entry->seq->locator),
				   .epoch = entry->epoch};
	insert->draws = lappend(insert->draws, draw);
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

/* Finds the node whose present row a call is part of, or returns NULL. */
static ModifyTableState *
node_of_call(const SlEntry *entry, Call *origin)
{
	ListCell *cell;

	foreach(cell, running_nodes())
	{
		ModifyTableState *node = lfirst(cell);

		origin->columns =
			columns_of(node, find_insert(outerPlanState(node)), origin->call,
					   entry->routine->transactional);
		if (origin->columns != NULL)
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
		return false;
	draw = add_draw(node, entry, origin, NULL);
	if (!use_spare(find_insert(outerPlanState(node)), entry, value))
		*value =
			(routine->nextval_for_now ? routine->nextval_for_now :
										routine->nextval)(&entry->seq->state);

	sl_session_save(entry->slot, &draw->undo);
	*value = draw->value = sl_finish_draw(entry, *value, 1);
	return true;
}

/* To be called when a call of next_in has drawn a value */
void
sl_note_scoped_call(SlEntry *entry, const Node *call, const char *scope,
					int64 value)
{
	Call origin = {call};
	ModifyTableState *node =
		call && sl_may_take_back(entry) ? node_of_call(entry, &origin) : NULL;

	if (node != NULL)
		add_draw(node, entry, origin, scope)->value = value;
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

/* Will another trigger get the chance to drop a row after this one? */
static bool
has_later_trigger(const ResultRelInfo *table, const Trigger *trigger)
{
	while (++trigger <
		   table->ri_TrigDesc->triggers + table->ri_TrigDesc->numtriggers)
	{
		if (TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW,
								 TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT))
			return true;
	}
	return false;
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
	foreach(cell, running_nodes())
	{
		ModifyTableState *node = lfirst(cell);

		if ((watch->table = table_with_trigger(node, call->tg_trigger)) ==
			NULL)
			continue;
		if (has_on_conflict(node) ||
			has_later_trigger(watch->table, call->tg_trigger))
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
	draw->table = watch->table;
	draw->slot = call->tg_trigslot;
}
