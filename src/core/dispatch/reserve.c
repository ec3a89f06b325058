/*-------------------------------------------------------------------------
 *
 * reserve.c
 *	  seqlocal.reserve, which counts as n calls of nextval
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"

#include "core/dispatch/call.h"
#include "core/dispatch/lookup.h"
#include "core/page/page.h"
#include "lib/arguments.h"

PG_FUNCTION_INFO_V1(seqlocal_reserve);

static void
require_session_state(void)
{
	if (sl_session_doubt() != NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot reserve values on this server"),
				errhint("seqlocal.status() says why."));
}

static void
reserve_by_method(SlEntry *entry, int64 count, int64 *first, int64 *last)
{
	SequenceAmState *state = &entry->seq->state;

	if (entry->routine->reserve == NULL)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the access method of sequence \"%s\" cannot reserve "
					   "ranges",
					   get_rel_name(entry->relid)),
				errhint("Use ALTER SEQUENCE ... SET ACCESS METHOD to choose "
						"another method."));
	if (!sl_begin_draw(entry, true))
		require_session_state();

	*first = entry->routine->reserve(state, count);
	*last = sequence_am_step(state, *first, count - 1);
	(void) sl_finish_draw(entry, *last, count);
	sl_buffer_unpin(entry->seq);
}

/* Whatever the server had cached for this session is skipped. */
static void
reserve_builtin(Oid relid, int64 count, int64 *first, int64 *last)
{
	SlSequence seq;
	SlSessionSlot *slot;

	sl_lock_and_read(&seq, relid);
	slot = sl_session_slot(&seq);
	require_session_state();

	*first = sl_page_take_range(&seq.state, count);
	*last = sequence_am_step(&seq.state, *first, count - 1);
	(void) sl_session_record(slot, *last);
}

Datum
seqlocal_reserve(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	int64 count = PG_GETARG_INT64(1);
	SlEntry *entry;
	int64 first;
	int64 last;

	if (count < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("the number of values to reserve must be at least 1"));
	sl_require_writable(relid, "reserve()");

	entry = sl_state_lock(relid);
	if (entry->seq != NULL)
		reserve_by_method(entry, count, &first, &last);
	else
		reserve_builtin(relid, count, &first, &last);
	require_session_state();

	return sl_result_row(fcinfo,
						 (Datum[]){Int64GetDatum(first), Int64GetDatum(last)});
}
