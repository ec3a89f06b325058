/*-------------------------------------------------------------------------
 *
 * number_rows.c
 *	  The trigger that gives each row the next number in its scope
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/dispatch/call.h"
#include "features/gapless/copy.h"
#include "features/gapless/next_in.h"
#include "features/gapless/scopes.h"
#include "features/gapless/triggers.h"
#include "features/gapless/watch.h"

PG_FUNCTION_INFO_V1(seqlocal_number_rows);

/* What one trigger keeps for the length of a statement */
typedef struct Numbering
{
	SequenceAmFurthest furthest; /* must come first */
	const TriggerData *call;
	const char *scope; /* the present row's */

	Oid sequence;
	SlEntry *entry; /* NULL before the first draw */
	Oid user;		/* has the privilege */
	SlLayout *layout;
	List *scope_columns;
	Oid domain; /* the number column's, or InvalidOid */
	void *domain_cache;
	SlTriggerWatch watch;
	SlCopyTally *tally; /* NULL except in a COPY */

	/* The tables that have no index on the scope, and all their numbers */
	List *scanned;
	HTAB *numbers;
} Numbering;

/* Adds what one table holds in the present row's scope to "found". */
static void
search_table(Numbering *numbering, Relation rel, HTAB *found)
{
	const char *column = numbering->call->tg_trigger->tgargs[1];
	SlLayout *layout = sl_layout_of(rel, column, numbering->scope_columns);
	MemoryContext caller;

	if (list_member_oid(numbering->scanned, RelationGetRelid(rel)) ||
		sl_numbers_probe(found, rel, layout, numbering->layout,
						 numbering->call->tg_trigslot))
		return;

	/* One scan serves every new scope of the statement. */
	caller = MemoryContextSwitchTo(numbering->layout->context);
	if (numbering->numbers == NULL)
		numbering->numbers = sl_numbers_create();
	numbering->scanned =
		lappend_oid(numbering->scanned, RelationGetRelid(rel));
	MemoryContextSwitchTo(caller);
	sl_numbers_scan(numbering->numbers, rel, layout, SnapshotSelf);
}

/*
 * Finds the furthest number that a scope without a counter has already.  Its
 * rows may be in any partition of the table that the trigger was created on.
 */
static bool
find_furthest(const SequenceAmFurthest *furthest, int64 *value)
{
	Numbering *numbering =
		(Numbering *) unconstify(SequenceAmFurthest *, furthest);
	const SequenceAmState *options = &numbering->entry->seq->state;
	const Trigger *trigger = numbering->call->tg_trigger;
	MemoryContext scratch = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal furthest", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	List *tables =
		list_make1_oid(RelationGetRelid(numbering->call->tg_relation));
	HTAB *found = sl_numbers_create();
	const SlNumbers *numbers;
	ListCell *cell;

	if (trigger->tgisclone)
		tables = find_all_inheritors(sl_trigger_origin(trigger->tgoid),
									 AccessShareLock, NULL);
	foreach(cell, tables)
	{
		Relation rel;

		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_RELATION)
			continue;
		rel = table_open(lfirst_oid(cell), NoLock);
		search_table(numbering, rel, found);
		table_close(rel, NoLock);
	}
	if (numbering->numbers != NULL &&
		(numbers = hash_search(numbering->numbers, &numbering->scope,
							   HASH_FIND, NULL)) != NULL)
		sl_numbers_add(found, numbering->scope,
					   options->increment > 0 ? numbers->highest :
												numbers->lowest);

	if ((numbers = hash_search(found, &numbering->scope, HASH_FIND, NULL)) !=
		NULL)
		*value = options->increment > 0 ? Min(numbers->highest, options->max) :
										  Max(numbers->lowest, options->min);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return numbers != NULL;
}

static Numbering *
begin_numbering(FunctionCallInfo fcinfo)
{
	const TriggerData *call = (TriggerData *) fcinfo->context;
	MemoryContext caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	Numbering *numbering = palloc0(sizeof(Numbering));
	char **arguments;
	Oid type;

	if (!CALLED_AS_TRIGGER(fcinfo) || !TRIGGER_FIRED_BEFORE(call->tg_event) ||
		!TRIGGER_FIRED_FOR_ROW(call->tg_event) ||
		!TRIGGER_FIRED_BY_INSERT(call->tg_event))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			errmsg("number_rows must be fired BEFORE INSERT, FOR EACH ROW"));
	if (call->tg_trigger->tgnargs < 2)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"number_rows needs a sequence, a column, and the columns of the scope"));

	arguments = call->tg_trigger->tgargs;
	numbering->furthest.find = find_furthest;
	numbering->sequence = sl_numbering_sequence(
		RelationGetRelid(call->tg_relation), arguments[0]);
	if (!OidIsValid(numbering->sequence))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation \"%s\" does not exist", arguments[0]));
	for (int i = 2; i < call->tg_trigger->tgnargs; i++)
		numbering->scope_columns =
			lappend(numbering->scope_columns, arguments[i]);
	numbering->layout = sl_layout_of(call->tg_relation, arguments[1],
									 numbering->scope_columns);
	type = TupleDescAttr(RelationGetDescr(call->tg_relation),
						 numbering->layout->number - 1)
			   ->atttypid;
	numbering->domain =
		type != numbering->layout->number_type ? type : InvalidOid;
	if (!sl_watch_trigger(&numbering->watch, call, numbering->layout->number))
		numbering->tally = sl_copy_tally(call->tg_trigger->tgname);
	MemoryContextSwitchTo(caller);
	return numbering;
}

/* Converts a number for its column, as an assignment would. */
static Datum
datum_for(Numbering *numbering, int64 number)
{
	Oid type = numbering->layout->number_type;
	Datum datum = Int64GetDatum(number);

	if (type != INT8OID)
		datum = DirectFunctionCall1(type == INT4OID ? int84 : int82, datum);
	if (OidIsValid(numbering->domain))
		domain_check(datum, false, numbering->domain, &numbering->domain_cache,
					 numbering->layout->context);
	return datum;
}

/* The checks are repeated if the catalogs or the role have changed. */
static int64
draw(Numbering *numbering)
{
	SlEntry *entry = numbering->entry;

	if (entry == NULL || entry->relid != numbering->sequence ||
		entry->state_read != sl_catalog_generation ||
		entry->subscriber == NULL || numbering->user != GetUserId())
	{
		entry = numbering->entry = sl_begin_scoped(
			numbering->sequence, ACL_USAGE | ACL_UPDATE, "number_rows()");
		numbering->user = GetUserId();
	}
	entry->seq->counts[SL_SERVED]++;
	return entry->routine->next_in(&entry->seq->state, numbering->scope,
								   &numbering->furthest);
}

Datum
seqlocal_number_rows(PG_FUNCTION_ARGS)
{
	const TriggerData *call = (TriggerData *) fcinfo->context;
	Numbering *numbering = fcinfo->flinfo->fn_extra;
	const char *null_column;
	bool isnull = false;
	int64 number;
	Datum datum;
	int column;

	if (numbering == NULL || !CALLED_AS_TRIGGER(fcinfo) ||
		!TRIGGER_FIRED_BY_INSERT(call->tg_event))
		numbering = fcinfo->flinfo->fn_extra = begin_numbering(fcinfo);
	numbering->call = call;
	numbering->scope =
		sl_scope_of(numbering->layout, call->tg_trigslot, &null_column);
	if (numbering->tally != NULL)
		numbering->tally->rows++;

	if (sl_number_of(numbering->layout, call->tg_trigslot, &number))
	{
		if (numbering->numbers != NULL && numbering->scope != NULL)
			sl_numbers_add(numbering->numbers, numbering->scope, number);
		return PointerGetDatum(call->tg_trigtuple);
	}
	if (numbering->scope == NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("scope column \"%s\" must not be null", null_column));
	sl_check_scope(numbering->scope);

	number = draw(numbering);
	if (numbering->tally != NULL)
		numbering->tally->sequence = numbering->sequence;
	sl_note_numbered_row(&numbering->watch, numbering->entry, call,
						 numbering->scope, number);
	datum = datum_for(numbering, number);
	column = numbering->layout->number;
	return PointerGetDatum(heap_modify_tuple_by_cols(
		call->tg_trigtuple, RelationGetDescr(call->tg_relation), 1, &column,
		&datum, &isnull));
}
