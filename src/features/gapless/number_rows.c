/*-------------------------------------------------------------------------
 *
 * number_rows.c
 *	  The triggers that give each row the next number in its scope
 *
 * number_rows is for users' own triggers, and issue_number for those that
 * add_numbering makes.  A row that has a number keeps it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "utils/rel.h"

#include "core/dispatch/statement.h"
#include "features/gapless/at_commit.h"
#include "features/gapless/binding.h"
#include "features/gapless/copies.h"
#include "features/gapless/excluded.h"
#include "features/gapless/follow.h"
#include "features/gapless/numbering.h"
#include "features/gapless/offer.h"
#include "features/gapless/watch.h"

PG_FUNCTION_INFO_V1(seqlocal_number_rows);
PG_FUNCTION_INFO_V1(seqlocal_issue_number);

/* What a BEFORE trigger keeps for the length of a statement */
typedef struct Numberer
{
	SlNumbering numbering; /* must come first */
	bool is_ready;

	/* What may happen to a row after this trigger */
	bool stores_inserts; /* nothing can keep an INSERT's row from its table */
	bool keeps_offers; /* we cannot tell who has a copy of a skipped number */
	List *other_tables;
	SlTriggerWatch watch;
} Numberer;

/* Will a trigger that is not ours get the row after this one? */
static bool
has_later_trigger(const TriggerData *call)
{
	const TriggerDesc *triggers = call->tg_relation->trigdesc;

	for (int i = 0; triggers != NULL && i < triggers->numtriggers; i++)
	{
		const Trigger *other = &triggers->triggers[i];

		if (TRIGGER_FOR_ROW(other->tgtype) &&
			TRIGGER_FOR_BEFORE(other->tgtype) &&
			strcmp(other->tgname, call->tg_trigger->tgname) > 0 &&
			sl_trigger_kind(other->tgfoid) == SL_OTHER_TRIGGER)
			return true;
	}
	return false;
}

/* Partitions are left out: they may be many, and the server routes to them. */
static List *
other_tables_of(Oid sequence, Oid table)
{
	List *tables = NIL;
	ListCell *cell;

	foreach(cell, sl_binding_of(sequence)->columns)
	{
		const SlBoundColumn *bound = lfirst(cell);

		if (bound->relid != table && !bound->column->is_partition)
			tables = lappend_oid(tables, bound->relid);
	}
	return tables;
}

/*
 * If this very trigger has loaded the library, no hook has seen the statement
 * begin, and we cannot find its plan.
 */
static void
look_ahead(Numberer *numberer, const TriggerData *call)
{
	const SlNumbering *numbering = &numberer->numbering;
	MemoryContext caller = MemoryContextSwitchTo(numbering->layout->context);
	const char *column = NameStr(numbering->layout->number.attname);
	bool has_later = has_later_trigger(call);
	bool is_known = sl_watch_trigger(&numberer->watch, call, column) ||
					sl_statement != NULL;

	numberer->stores_inserts =
		is_known && !has_later && numberer->watch.node == NULL;

	if (numberer->watch.node != NULL && numbering->kind == SL_ISSUE_NUMBER)
	{
		numberer->watch.hidden = numbering->layout->number.attnum;
		sl_hide_offers(numberer->watch.node, numberer->watch.table);
	}
	if (has_later)
	{
		numberer->other_tables = other_tables_of(
			numbering->sequence, RelationGetRelid(call->tg_relation));
		numberer->watch.may_be_copied = sl_trigger_may_read(
			call->tg_relation, column, call->tg_trigger->tgname);
		numberer->keeps_offers = !is_known && numberer->watch.may_be_copied;
	}
	numberer->is_ready = true;
	MemoryContextSwitchTo(caller);
}

/* The statement's later draws must go on above such a row. */
static void
note_brought(Numberer *numberer, const TriggerData *call, int64 number)
{
	SlNumbering *numbering = &numberer->numbering;
	bool inserts = TRIGGER_FIRED_BY_INSERT(call->tg_event);
	const char *null_column;
	const char *scope;

	sl_expect_brought_row();
	if (!sl_has_summaries())
		return;
	scope = sl_scope_of_row(numbering, call, sl_new_row(call), &null_column);
	if (null_column == NULL)
		sl_note_brought_number(numbering->sequence,
							   RelationGetRelid(call->tg_relation), scope,
							   number, inserts && numberer->stores_inserts);
}

static HeapTuple
number_row(Numberer *numberer, const TriggerData *call)
{
	SlNumbering *numbering = &numberer->numbering;
	bool inserts = TRIGGER_FIRED_BY_INSERT(call->tg_event);
	TupleTableSlot *row = sl_new_row(call);
	bool *withdrawn = NULL;
	const char *scope;
	HeapTuple tuple;
	int64 number;
	int64 old;

	if (!numberer->is_ready)
		look_ahead(numberer, call);
	if (sl_number_of(numbering->layout, row, &number))
	{
		if (inserts ||
			!sl_number_of(numbering->layout, call->tg_trigslot, &old) ||
			old != number)
			note_brought(numberer, call, number);
		return sl_new_tuple(call);
	}

	/* A second number would leave a gap where the first one was. */
	if (!inserts && sl_number_of(numbering->layout, call->tg_trigslot, &old) &&
		sl_stays_in_scope(numbering, call))
		return sl_with_number(numbering, call->tg_relation, sl_new_tuple(call),
							  old);

	scope = sl_scope_to_draw_in(numbering, call, row);
	sl_close_replaced_offers(row, numberer->numbering.sequence);
	number = sl_draw_for_row(numbering, scope);
	tuple = sl_with_number(numbering, call->tg_relation, sl_new_tuple(call),
						   number);

	if (inserts && numberer->watch.node != NULL)
		withdrawn = sl_watch_offer(&numberer->watch, numbering->entry, call,
								   tuple, scope, number);
	if (!inserts || !(numberer->stores_inserts || numberer->keeps_offers))
		sl_open_offer(call, row, numbering->entry, scope, number,
					  numberer->other_tables, withdrawn);
	return tuple;
}

Datum
seqlocal_number_rows(PG_FUNCTION_ARGS)
{
	SlNumbering *numbering =
		sl_begin_numbering(fcinfo, SL_NUMBER_ROWS, sizeof(Numberer));

	return PointerGetDatum(
		number_row((Numberer *) numbering, (TriggerData *) fcinfo->context));
}

Datum
seqlocal_issue_number(PG_FUNCTION_ARGS)
{
	SlNumbering *numbering =
		sl_begin_numbering(fcinfo, SL_ISSUE_NUMBER, sizeof(Numberer));
	const TriggerData *call = (TriggerData *) fcinfo->context;

	if (TRIGGER_FIRED_BEFORE(call->tg_event))
		return PointerGetDatum(number_row((Numberer *) numbering, call));
	sl_number_stored_row(numbering, call);
	return PointerGetDatum(NULL);
}
