/*-------------------------------------------------------------------------
 *
 * numbering.c
 *	  What the triggers that number rows have in common
 *
 * Each finds its sequence and its columns at its first call of a statement.
 * Drawing takes USAGE on the sequence, except from add_numbering's own, which
 * like an identity column's is part of its table.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_trigger.h"
#include "rewrite/rewriteHandler.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/dispatch/call.h"
#include "features/gapless/binding.h"
#include "features/gapless/next_in.h"
#include "features/gapless/numbering.h"
#include "features/gapless/tables.h"
#include "lib/arguments.h"
#include "lib/compat.h"

/* How many rows have come with their own numbers */
static uint64 brought = 0;

/* Has every trigger look at the rows again before it draws. */
void
sl_expect_brought_row(void)
{
	brought++;
}

/* Fails unless a function can work in a trigger with this tgtype. */
void
sl_require_trigger_type(SlTriggerKind kind, int16 type, int nargs)
{
	if (kind == SL_KEEP_NUMBER && type == TRIGGER_TYPE_TRUNCATE && nargs >= 2)
		return;
	if (!TRIGGER_FOR_ROW(type) || TRIGGER_FOR_INSTEAD(type) ||
		(TRIGGER_FOR_DELETE(type) &&
		 (kind != SL_KEEP_NUMBER || TRIGGER_FOR_BEFORE(type))) ||
		(kind == SL_NUMBER_ROWS && !TRIGGER_FOR_BEFORE(type)))
		ereport(
			ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
			kind == SL_NUMBER_ROWS ?
				errmsg(
					"number_rows must be fired BEFORE INSERT or UPDATE, FOR EACH ROW") :
				errmsg(
					"this function is only for the triggers that seqlocal.add_numbering makes"));
	if (nargs < 2)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg(
				"the trigger needs a sequence, a column, and the columns of the scope"));
}

/*
 * A trigger has no tie if it was created in a session without the library, as
 * a new partition's copy may be.
 */
static Oid
sequence_of(const Trigger *trigger)
{
	Oid sequence = sl_tied_sequence(trigger->tgoid);
	SlTrigger *row;

	if (OidIsValid(sequence))
		return sequence;
	row = sl_read_trigger(trigger->tgoid);
	if (row != NULL && OidIsValid(sequence = sl_tie_trigger(row)))
		return sequence;
	if (row != NULL && OidIsValid(sequence = sl_named_sequence(row)))
		sl_require_sequence(sequence, ACL_USAGE | ACL_UPDATE);
	ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
			errmsg("sequence \"%s\" does not exist", trigger->tgargs[0]));
}

/* The check at the commit must look where this trigger puts its numbers. */
static bool
is_checked_as(const SlBoundColumn *bound, const SlLayout *layout)
{
	ListCell *cell;

	if (bound == NULL ||
		list_length(bound->column->scope_columns) != layout->ncolumns ||
		(layout->ncolumns == 0 &&
		 sl_compare_scopes(bound->fixed, layout->fixed) != 0))
		return false;
	foreach(cell, bound->column->scope_columns)
	{
		if (strcmp(lfirst(cell),
				   NameStr(layout->columns[foreach_current_index(cell)]
							   .attribute.attname)) != 0)
			return false;
	}
	return true;
}

/*
 * Returns what a trigger keeps, which is zeroed memory of "size" bytes after
 * the SlNumbering at first.
 */
SlNumbering *
sl_begin_numbering(FunctionCallInfo fcinfo, SlTriggerKind kind, Size size)
{
	const TriggerData *call = (TriggerData *) fcinfo->context;
	const Trigger *trigger =
		CALLED_AS_TRIGGER(fcinfo) ? call->tg_trigger : NULL;
	SlNumbering *numbering = fcinfo->flinfo->fn_extra;
	List *scope_columns = NIL;
	const SlBoundColumn *bound;
	const SlBinding *binding;
	MemoryContext caller;
	Oid table;

	if (trigger == NULL)
		sl_require_trigger_type(kind, 0, 0);
	if (numbering != NULL)
		return numbering;
	sl_require_trigger_type(kind, trigger->tgtype, trigger->tgnargs);

	table = RelationGetRelid(call->tg_relation);
	for (int i = 2; i < trigger->tgnargs; i++)
		scope_columns = lappend(scope_columns, trigger->tgargs[i]);
	caller = MemoryContextSwitchTo(fcinfo->flinfo->fn_mcxt);
	numbering = palloc0(size);
	numbering->layout = sl_layout_of(table, trigger->tgargs[1], scope_columns,
									 kind == SL_NUMBER_ROWS ? "" : NULL);
	MemoryContextSwitchTo(caller);
	numbering->kind = kind;
	numbering->sequence = sequence_of(trigger);
	if (call->tg_relation->rd_rel->relkind != RELKIND_RELATION)
		sl_report_foreign(numbering->sequence, table);
	numbering->table_owner = call->tg_relation->rd_rel->relowner;

	binding = sl_binding_of(numbering->sequence);
	bound = sl_find_bound(binding, table, numbering->layout->number.attnum);
	if (!is_checked_as(bound, numbering->layout))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("trigger \"%s\" cannot number column \"%s\"",
				   trigger->tgname, trigger->tgargs[1]),
			errdetail(
				"The column is generated, or gets the numbers of sequence \"%s\" in other scopes too.",
				get_rel_name(numbering->sequence)));
	numbering->is_followed = bound->is_followed;
	if (kind != SL_NUMBER_ROWS)
		sl_require_owned(binding, bound->root->relid,
						 bound->root->column->column.attnum);
	return fcinfo->flinfo->fn_extra = numbering;
}

/* The server computes a generated column only after the BEFORE triggers. */
static Datum
generate(SlNumbering *numbering, Relation rel, int place, TupleTableSlot *row,
		 bool *isnull)
{
	const SlLayout *layout = numbering->layout;
	MemoryContext caller = MemoryContextSwitchTo(layout->context);

	if (numbering->generators == NULL)
	{
		numbering->generators =
			palloc0(layout->ncolumns * sizeof(ExprState *));
		numbering->evaluation = makeNode(ExprContext);
		numbering->evaluation->ecxt_per_query_memory = layout->context;
	}
	if (numbering->generators[place] == NULL)
		numbering->generators[place] =
			ExecInitExpr(expression_planner((Expr *) build_column_default(
							 rel, layout->columns[place].attribute.attnum)),
						 NULL);
	MemoryContextSwitchTo(caller);
	numbering->evaluation->ecxt_per_tuple_memory = caller;
	numbering->evaluation->ecxt_scantuple = row;
	return ExecEvalExpr(numbering->generators[place], numbering->evaluation,
						isnull);
}

/*
 * Returns the scope of one of a trigger's rows, which lasts until the next
 * call.  Sets *null_column to NULL, or else the row has no scope.
 */
const char *
sl_scope_of_row(SlNumbering *numbering, const TriggerData *call,
				TupleTableSlot *row, const char **null_column)
{
	const SlLayout *layout = numbering->layout;
	bool is_stored =
		!TRIGGER_FIRED_BEFORE(call->tg_event) || row != sl_new_row(call);
	Datum values[INDEX_MAX_KEYS];

	for (int i = 0; i < layout->ncolumns; i++)
	{
		const FormData_pg_attribute *column = &layout->columns[i].attribute;
		bool isnull;

		values[i] =
			column->attgenerated && !is_stored ?
				generate(numbering, call->tg_relation, i, row, &isnull) :
				slot_getattr(row, column->attnum, &isnull);
		*null_column = NameStr(column->attname);
		if (isnull)
			return NULL;
	}
	*null_column = NULL;
	return sl_scope_of(numbering->layout, values);
}

/* Likewise, but fails unless the row has a scope that can have a counter. */
const char *
sl_scope_to_draw_in(SlNumbering *numbering, const TriggerData *call,
					TupleTableSlot *row)
{
	const char *null_column;
	const char *scope = sl_scope_of_row(numbering, call, row, &null_column);

	if (null_column != NULL)
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("scope column \"%s\" must not be null", null_column));
	if (scope != NULL)
		sl_check_scope(scope);
	return scope;
}

/* Has the new row of an UPDATE the scope of the old one? */
bool
sl_stays_in_scope(SlNumbering *numbering, const TriggerData *call)
{
	const char *null_column;
	const char *old =
		sl_scope_of_row(numbering, call, call->tg_trigslot, &null_column);

	if (old != NULL)
		old = pstrdup(old);
	return sl_compare_scopes(old,
							 sl_scope_of_row(numbering, call, call->tg_newslot,
											 &null_column)) == 0;
}

/*
 * The checks are repeated if the catalogs or the role have changed.  That also
 * begins a new statement for the method, which then looks at the rows again.
 */
SlEntry *
sl_entry_of(SlNumbering *numbering, bool rows_have_come)
{
	SlEntry *entry = numbering->entry;

	if (entry != NULL && entry->relid == numbering->sequence &&
		entry->state_read == sl_catalog_generation &&
		entry->subscriber != NULL && numbering->user == GetUserId() &&
		!rows_have_come)
		return entry;

	/* A table of one's own must not show other tenants' numbers. */
	if (!numbering->is_followed)
		sl_require_visible_scopes(numbering->sequence, numbering->table_owner);
	numbering->entry = sl_begin_scoped(numbering->sequence,
									   numbering->kind == SL_NUMBER_ROWS ?
										   ACL_USAGE | ACL_UPDATE :
										   ACL_NO_RIGHTS,
									   "number_rows()");
	numbering->user = GetUserId();
	return numbering->entry;
}

int64
sl_draw_for_row(SlNumbering *numbering, const char *scope)
{
	SlEntry *entry = sl_entry_of(numbering, numbering->brought != brought);

	numbering->brought = brought;

	entry->seq->counts[SL_SERVED]++;
	return scope ? entry->routine->next_in(&entry->seq->state, scope, NULL) :
				   entry->routine->nextval(&entry->seq->state);
}

/* Returns a copy of a row with a number, converted as by an assignment. */
HeapTuple
sl_with_number(SlNumbering *numbering, Relation rel, HeapTuple tuple,
			   int64 number)
{
	const SlLayout *layout = numbering->layout;
	int column = layout->number.attnum;
	Datum datum = Int64GetDatum(number);
	bool isnull = false;

	if (layout->number_type != INT8OID)
		datum = DirectFunctionCall1(
			layout->number_type == INT4OID ? int84 : int82, datum);
	if (layout->number.atttypid != layout->number_type)
		domain_check(datum, false, layout->number.atttypid,
					 &numbering->domain_cache, layout->context);
	tuple = heap_modify_tuple_by_cols(tuple, RelationGetDescr(rel), 1, &column,
									  &datum, &isnull);

	/* It must not seem to be stored already; see offer.c. */
	ItemPointerSetInvalid(&tuple->t_self);
	return tuple;
}
