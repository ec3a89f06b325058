/*-------------------------------------------------------------------------
 *
 * next_in.c
 *	  Numbers within a scope: next_in, advance and the view of counters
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
#include "features/gapless/counter_table.h"
#include "features/gapless/next_in.h"
#include "features/gapless/watch.h"
#include "lib/arguments.h"
#include "lib/catalog.h"

PG_FUNCTION_INFO_V1(seqlocal_next_in);
PG_FUNCTION_INFO_V1(seqlocal_advance_in);
PG_FUNCTION_INFO_V1(seqlocal_counters);

typedef struct Listing
{
	ReturnSetInfo *result;
	Oid sequence;
} Listing;

/* Makes the checks of a draw, and returns an entry whose method has scopes. */
SlEntry *
sl_begin_scoped(Oid relid, AclMode any_of, const char *function)
{
	SlEntry *entry;

	sl_require_sequence(relid, any_of);
	if (!isTempNamespace(get_rel_namespace(relid)))
		PreventCommandIfReadOnly(function);
	PreventCommandIfParallelMode(function);

	entry = sl_state_lock(relid);
	if (entry->seq == NULL || entry->routine->next_in == NULL ||
		entry->routine->advance_in == NULL)
		ereport(
			ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
			errmsg("the access method of sequence \"%s\" has no scopes",
				   get_rel_name(relid)),
			errhint(
				"Use ALTER SEQUENCE ... SET ACCESS METHOD to choose one that has."));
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

Datum
seqlocal_next_in(PG_FUNCTION_ARGS)
{
	const char *scope;
	SlEntry *entry;

	sl_refuse_nulls(fcinfo, 2);
	scope = text_to_cstring(PG_GETARG_TEXT_PP(1));
	sl_check_scope(scope);
	entry =
		sl_begin_scoped(PG_GETARG_OID(0), ACL_USAGE | ACL_UPDATE, "next_in()");
	PG_RETURN_INT64(sl_draw_in_scope(entry, fcinfo->flinfo->fn_expr, scope));
}

/* Moves a scope's counter beyond a value, and returns its position. */
int64
sl_advance_scope(Oid relid, const char *scope, int64 value)
{
	SlEntry *entry;
	const SequenceAmState *options;

	sl_check_scope(scope);
	entry = sl_begin_scoped(relid, ACL_UPDATE, "advance()");
	options = &entry->seq->state;
	if (sl_is_beyond(options->increment, value, sl_limit_of(options)))
		ereport(
			ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
			errmsg("advance: value %lld is out of bounds for sequence \"%s\"",
				   (long long) value, get_rel_name(relid)));
	return entry->routine->advance_in(&entry->seq->state, scope, value);
}

Datum
seqlocal_advance_in(PG_FUNCTION_ARGS)
{
	sl_refuse_nulls(fcinfo, 3);
	PG_RETURN_INT64(sl_advance_scope(PG_GETARG_OID(0),
									 text_to_cstring(PG_GETARG_TEXT_PP(2)),
									 PG_GETARG_INT64(1)));
}

static void
list_counter(const SlCounterRow *row, void *arg)
{
	const Listing *listing = arg;
	Datum values[] = {ObjectIdGetDatum(listing->sequence),
					  CStringGetTextDatum(row->scope ? row->scope : ""),
					  Int64GetDatum(row->value)};
	bool nulls[lengthof(values)] = {false, row->scope == NULL};

	tuplestore_putvalues(listing->result->setResult, listing->result->setDesc,
						 values, nulls);
}

static void
list_sequence(Oid relid, void *result)
{
	Listing listing = {result, relid};
	SlPosition own;

	if (sl_store_in_use(relid) == NULL || !sl_may_monitor(relid))
		return;
	if (sl_peek_position(relid, true, &own) && own.is_called)
		list_counter(&(SlCounterRow){NULL, true, own.last_value}, &listing);
	sl_counters_each(relid, list_counter, &listing);
}

Datum
seqlocal_counters(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	sl_for_each_sequence(InvalidOid, list_sequence, NULL, fcinfo->resultinfo);
	PG_RETURN_VOID();
}
