/*-------------------------------------------------------------------------
 *
 * seqlocal_trace.c
 *	  Sequence access methods built against the installed header alone
 *
 * They count in backend memory and never touch the sequence relation, so their
 * values show who served them.  Those are not unique.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "extension/seqlocal/sequenceam.h"
#include "fmgr.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(trace_handler);
PG_FUNCTION_INFO_V1(picky_handler);
PG_FUNCTION_INFO_V1(listening_handler);
PG_FUNCTION_INFO_V1(old_handler);
PG_FUNCTION_INFO_V1(future_handler);
PG_FUNCTION_INFO_V1(incomplete_handler);

typedef struct TraceState
{
	SequenceAmState seq;
	int64 offset;
} TraceState;

static int64
trace_nextval(SequenceAmState *state)
{
	TraceState *trace = (TraceState *) state;

	trace->offset += state->increment;
	return state->start + trace->offset;
}

static void
trace_setval(SequenceAmState *state, int64 value, bool is_called)
{
	ereport(NOTICE, errmsg("setval %lld %d", (long long) value, is_called));
}

static void
trace_reset(SequenceAmState *state, SequenceAmReset reason)
{
	/* How often a release comes depends on other backends' invalidations. */
	if (reason == SEQUENCE_AM_RELEASE && ((TraceState *) state)->offset == 0)
		return;
	ereport(NOTICE, errmsg("reset %d", reason));
	((TraceState *) state)->offset = 0;
}

Datum
trace_handler(PG_FUNCTION_ARGS)
{
	static const SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(TraceState),
		.nextval = trace_nextval,
		.setval = trace_setval,
		.reset = trace_reset,
	};

	PG_RETURN_POINTER(&routine);
}

/* One command may propose the same thing any number of times. */
static void
report_once(const char *text)
{
	static char previous[1024];
	static TimestampTz statement;

	if (statement != GetCurrentStatementStartTimestamp() ||
		strcmp(text, previous) != 0)
		ereport(NOTICE, errmsg("%s", text));
	snprintf(previous, sizeof(previous), "%s", text);
	statement = GetCurrentStatementStartTimestamp();
}

/*
 * Reports the proposal, and corrects it: an increment of 1 becomes 10, and the
 * position goes up to a multiple of 10.  One of 666 is refused, and one of 777
 * is moved out of bounds.
 */
static void
picky_validate(SequenceAmProposal *proposal)
{
	static const char *const events[] = {
		[SEQUENCE_AM_CREATE] = "create", [SEQUENCE_AM_SWITCH] = "switch",
		[SEQUENCE_AM_ALTER] = "alter",	 [SEQUENCE_AM_COLUMN] = "column",
		[SEQUENCE_AM_SETVAL] = "setval",
	};
	StringInfoData columns;

	initStringInfo(&columns);
	for (int i = 0; i < proposal->ncolumns; i++)
	{
		const SequenceAmColumn *column = proposal->columns[i];

		appendStringInfo(&columns, "; %s.%s %s %lld..%lld",
						 get_rel_name(column->relid),
						 get_attname(column->relid, column->attnum, false),
						 format_type_be(column->type), (long long) column->min,
						 (long long) column->max);
	}
	report_once(psprintf(
		"%s %s: %s, increment %lld, position %lld%s", events[proposal->event],
		get_rel_name(proposal->options->relid), format_type_be(proposal->type),
		(long long) proposal->increment, (long long) proposal->position,
		columns.data));

	if (proposal->position == 666)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("refused"));
	if (proposal->increment == 1)
		proposal->increment = 10;
	if (proposal->position == 777)
		proposal->position = proposal->options->min - 1;
	else
		proposal->position = (proposal->position + 9) / 10 * 10;
}

static void
picky_drop(Oid relid)
{
	ereport(NOTICE, errmsg("drop %s", get_rel_name(relid)));
}

Datum
picky_handler(PG_FUNCTION_ARGS)
{
	static const SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(TraceState),
		.nextval = trace_nextval,
		.validate = picky_validate,
		.drop = picky_drop,
	};

	PG_RETURN_POINTER(&routine);
}

/* Reports the state too, to show that it is still there. */
static void
report_event(SequenceAmState *state, const char *event)
{
	if (event != NULL)
		ereport(NOTICE, errmsg("%s after %lld values", event,
							   (long long) ((TraceState *) state)->offset));
}

static void
listening_transaction(SequenceAmState *state, XactEvent event)
{
	static const char *const events[XACT_EVENT_PRE_PREPARE + 1] = {
		[XACT_EVENT_PRE_COMMIT] = "before commit",
		[XACT_EVENT_COMMIT] = "commit",
		[XACT_EVENT_PRE_PREPARE] = "before prepare",
		[XACT_EVENT_PREPARE] = "prepare",
		[XACT_EVENT_ABORT] = "abort",
	};

	report_event(state, events[event]);
	if (event == XACT_EVENT_PRE_COMMIT && ((TraceState *) state)->offset == 13)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("refused"));
}

static void
listening_savepoint(SequenceAmState *state, SubXactEvent event,
					SubTransactionId self, SubTransactionId parent)
{
	report_event(state, event == SUBXACT_EVENT_COMMIT_SUB ? "release" :
						event == SUBXACT_EVENT_ABORT_SUB  ? "rollback to" :
															NULL);
}

static int64
listening_peek(const SequenceAmState *options, int64 next)
{
	return next + 100;
}

static void
listening_check(const SequenceAmCheckup *checkup)
{
	if (checkup->has_position && checkup->position == 13)
		checkup->report(checkup, "unlucky", checkup->method,
						psprintf("SELECT setval(%s, 14);",
								 quote_literal_cstr(checkup->sequence)));
}

/* Has traits, and callbacks for the tools and for transactions. */
Datum
listening_handler(PG_FUNCTION_ARGS)
{
	static const SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(TraceState),
		.nextval = trace_nextval,
		.inexact_last_value = true,
		.ignores_cache = true,
		.peek = listening_peek,
		.check = listening_check,
		.transaction = listening_transaction,
		.savepoint = listening_savepoint,
	};

	PG_RETURN_POINTER(&routine);
}

static Datum
routine_of_version(int version)
{
	static SequenceAmRoutine routine = {
		.state_size = sizeof(TraceState),
		.nextval = trace_nextval,
	};

	routine.api_version = version;
	PG_RETURN_POINTER(&routine);
}

Datum
old_handler(PG_FUNCTION_ARGS)
{
	return routine_of_version(SEQUENCE_AM_API_VERSION - 1);
}

Datum
future_handler(PG_FUNCTION_ARGS)
{
	return routine_of_version(SEQUENCE_AM_API_VERSION + 1);
}

Datum
incomplete_handler(PG_FUNCTION_ARGS)
{
	static const SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(SequenceAmState),
	};

	PG_RETURN_POINTER(&routine);
}
