/*-------------------------------------------------------------------------
 *
 * next_in.c
 *	  The SQL functions for scopes, and the view of counters
 *
 * None of these changes currval or lastval, which an application may be about
 * to ask for the row's id.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "funcapi.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/columns/series.h"
#include "core/dispatch/call.h"
#include "core/dispatch/info.h"
#include "core/dispatch/lookup.h"
#include "features/gapless/binding.h"
#include "features/gapless/counter_rows.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/follow.h"
#include "features/gapless/next_in.h"
#include "features/gapless/watch.h"
#include "lib/arguments.h"
#include "lib/catalog.h"

PG_FUNCTION_INFO_V1(seqlocal_next_in);
PG_FUNCTION_INFO_V1(seqlocal_advance_in);
PG_FUNCTION_INFO_V1(seqlocal_restart_scope);
PG_FUNCTION_INFO_V1(seqlocal_counters);

typedef struct Listing
{
	ReturnSetInfo *result;
	Oid sequence;
} Listing;

/* Takes a sequence's method, or NULL for the server's own. */
void
sl_require_scopes(Oid relid, const SequenceAmRoutine *routine)
{
	if (routine == NULL || routine->next_in == NULL ||
		routine->advance_in == NULL)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("the access method of sequence \"%s\" has no scopes",
				   get_rel_name(relid)),
			errhint(
				"Use ALTER SEQUENCE ... SET ACCESS METHOD to choose one that has."));
}

/*
 * Makes the checks of a draw, and returns an entry whose method has scopes.
 * The role needs one of the privileges, if any are given.
 */
SlEntry *
sl_begin_scoped(Oid relid, AclMode any_of, const char *function)
{
	SlEntry *entry;

	if (any_of != ACL_NO_RIGHTS)
		sl_require_sequence(relid, any_of);
	if (!isTempNamespace(get_rel_namespace(relid)))
		PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);

	entry = sl_state_lock(relid);
	sl_require_scopes(relid, entry->seq ? entry->routine : NULL);
	sl_require_draw(entry);
	return entry;
}

void
sl_check_scope(const char *scope)
{
	if (strlen(scope) > SL_MAX_SCOPE_BYTES)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("scope is too long"),
				errdetail("It has %zu bytes, and the most is %d.",
						  strlen(scope), SL_MAX_SCOPE_BYTES));
}

/*
 * Begins a call whose first argument is a sequence, and whose last is a scope.
 * Sets *is_bound to whether a column can hold that scope.
 */
static SlEntry *
begin_call(FunctionCallInfo fcinfo, AclMode any_of, const char *function,
		   const char **scope, bool *is_bound)
{
	Oid relid = PG_GETARG_OID(0);

	sl_refuse_nulls(fcinfo, PG_NARGS());
	*scope = text_to_cstring(PG_GETARG_TEXT_PP(PG_NARGS() - 1));
	sl_require_sequence(relid, any_of);
	PreventCommandIfParallelMode(function);
	sl_require_visible_scopes(relid, InvalidOid);
	*is_bound = sl_resolve_scope(sl_binding_of(relid), scope);
	sl_check_scope(*scope);
	return sl_begin_scoped(relid, ACL_NO_RIGHTS, function);
}

/* A scope that has neither rows nor a counter may have had a counter once. */
static void
refuse_if_lost(Oid relid, const char *scope)
{
	if (sl_scopes_were_lost(relid) && !sl_counter_read(relid, scope).has_value)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the last number of %s is not known",
				   sl_describe_scope(relid, scope)),
			errdetail(
				"The table of counters replaces one that was lost, and no column holds the scope's numbers."),
			errhint(
				"Set each scope that was in use with seqlocal.advance, and commit. Then allow new ones: DELETE FROM %s WHERE NOT scoped AND scope = '" SL_LOST_MARK
				"';",
				sl_relation_name(sl_find_counter_table(relid))));
}

Datum
seqlocal_next_in(PG_FUNCTION_ARGS)
{
	const char *scope;
	bool is_bound;
	SlEntry *entry = begin_call(fcinfo, ACL_USAGE | ACL_UPDATE, "next_in()",
								&scope, &is_bound);

	if (!is_bound)
		refuse_if_lost(entry->relid, scope);
	PG_RETURN_INT64(sl_draw_in_scope(entry, fcinfo->flinfo->fn_expr, scope));
}

/* Moves a scope's counter beyond a value, and returns its position. */
Datum
seqlocal_advance_in(PG_FUNCTION_ARGS)
{
	const char *scope;
	bool is_bound;
	SlEntry *entry =
		begin_call(fcinfo, ACL_UPDATE, "advance()", &scope, &is_bound);
	SequenceAmState *state = &entry->seq->state;
	int64 value = PG_GETARG_INT64(1);

	if (sl_is_beyond(state->increment, value, sl_limit_of(state)))
		ereport(
			ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("advance: value %lld is out of bounds for sequence \"%s\"",
				   (long long) value, get_rel_name(state->relid)));
	PG_RETURN_INT64(entry->routine->advance_in(state, scope, value));
}

Datum
seqlocal_restart_scope(PG_FUNCTION_ARGS)
{
	const char *scope;
	bool is_bound;
	SlEntry *entry =
		begin_call(fcinfo, ACL_UPDATE, "restart_scope()", &scope, &is_bound);

	if (entry->routine->restart_in == NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"the access method of sequence \"%s\" cannot restart a scope",
				get_rel_name(entry->relid)));
	entry->routine->restart_in(&entry->seq->state, scope);
	sl_forget_summaries();
	PG_RETURN_VOID();
}

static bool
list_counter(const SlCounterRow *row, void *arg)
{
	const Listing *listing = arg;
	Datum values[] = {ObjectIdGetDatum(listing->sequence),
					  CStringGetTextDatum(row->scope ? row->scope : ""),
					  Int64GetDatum(row->value)};
	bool nulls[lengthof(values)] = {false, row->scope == NULL};

	tuplestore_putvalues(listing->result->setResult, listing->result->setDesc,
						 values, nulls);
	return true;
}

static void
list_sequence(Oid relid, void *result)
{
	Listing listing = {result, relid};
	SlPosition own;

	if (sl_store_in_use(relid) == NULL || !sl_may_monitor(relid) ||
		sl_scopes_are_hidden(relid, InvalidOid))
		return;
	if (sl_peek_position(relid, true, &own) && own.is_called)
		(void) list_counter(&(SlCounterRow){NULL, true, own.last_value},
							&listing);
	sl_counters_each(relid, NULL, list_counter, &listing);
}

Datum
seqlocal_counters(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	sl_for_each_sequence(sl_sequences_in(InvalidOid), list_sequence, NULL,
						 fcinfo->resultinfo);
	PG_RETURN_VOID();
}
