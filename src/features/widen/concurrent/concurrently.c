/*-------------------------------------------------------------------------
 *
 * concurrently.c
 *	  Widening while the application reads and writes
 *
 * We rehearse, and make a shadow of each table as the rehearsal has left it.
 * The shadows are filled, indexed and compared with their tables, in many
 * transactions.  Then we lock, widen the emptied tables, and give them the
 * files of the shadows.  Until that commits, nothing has changed but a
 * trigger.
 *
 * 	tries.c	the three moments under exclusive locks, and stall.c
 * 	stages.c	what happens between them, by shadow.c and mirror.c
 * 	job.c		what stays in the catalogs if the call ends early
 *
 * A call that resumes takes the same steps.  They find the shadows there, and
 * have less to do.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "replication/syncrep.h"
#include "storage/bufmgr.h"
#include "tcop/utility.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "features/widen/concurrent/call.h"
#include "features/widen/concurrent/job.h"
#include "features/widen/concurrent/progress.h"
#include "features/widen/concurrent/row_values.h"
#include "features/widen/concurrent/throttle.h"
#include "features/widen/concurrent/init.h"
#include "features/widen/concurrent/yield.h"
#include "features/widen/search.h"
#include "lib/attempt.h"

PG_FUNCTION_INFO_V1(seqlocal_widen_concurrently);

/* A longer max_stall counts as this. */
#define LONGEST_STALL_MS (3600 * 1000)

/* DDL waits for the present batch, and the application waits behind that. */
#define LONGEST_BATCH_MS 50

void
sl_widen_init(void)
{
	sl_progress_init();
	sl_throttle_init();
}

/*
 * A commit keeps its locks while it waits for a synchronous standby.  So if
 * they block the application, we wait afterwards.  Its own commits come later
 * in the WAL, and wait for ours with their own.
 */
static void
commit(SlWidenCall *call)
{
	bool waits_later = call->blocks_others &&
					   synchronous_commit > SYNCHRONOUS_COMMIT_LOCAL_FLUSH;

	call->blocks_others = false;
	if (waits_later)
		(void) set_config_option("synchronous_commit", "local", PGC_USERSET,
								 PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0,
								 false);
	SPI_commit();
	if (waits_later)
	{
		HOLD_INTERRUPTS();
		SyncRepWaitForLSN(XactLastCommitEnd, true);
		RESUME_INTERRUPTS();
	}
}

/* Each step needs the latest snapshot, whatever the session's default. */
static ErrorData *
transact(SlWidenCall *call, void (*step)(void *call), int sqlstate)
{
	ErrorData *error;
	int level;

	sl_check_for_cancel();
	MemoryContextReset(call->scratch);
	MemoryContextSwitchTo(call->scratch);
	SetConfigOption("transaction_isolation", "read committed", PGC_USERSET,
					PGC_S_SESSION);
	level = sl_widen_fix_settings();
	PushActiveSnapshot(GetTransactionSnapshot());
	error = sl_catch(step, call, sqlstate);
	sl_check_for_cancel();
	sl_throttle(false);
	PopActiveSnapshot();
	AtEOXact_GUC(false, level);
	commit(call);
	MemoryContextSwitchTo(call->context);
	return error;
}

static void
empty_shadows(void *arg)
{
	const SlWidenCall *call = arg;
	ListCell *cell;

	foreach(cell, call->shadows)
		sl_shadow_cut_off(lfirst(cell));
	foreach(cell, call->shadows)
		sl_shadow_empty(lfirst(cell));
}

/*
 * Runs a step and commits.  What it allocates lasts until the next step.  If
 * it fills the disk, the application needs the space more than we need the
 * copies.
 */
void
sl_widen_call_transact(SlWidenCall *call, void (*step)(void *call))
{
	const ErrorData *error = transact(call, step, ERRCODE_DISK_FULL);
	char *message;
	bool is_freed;

	if (error == NULL)
		return;
	message = pstrdup(error->message);
	is_freed = call->is_capturing &&
			   transact(call, empty_shadows, SL_ANY_ERROR) == NULL;
	ereport(
		ERROR, errcode(ERRCODE_DISK_FULL), errmsg_internal("%s", message),
		is_freed ?
			errdetail(
				"Nothing has been widened, and the copies were discarded to free their space.") :
			0,
		errhint(
			"Make room and call widen_concurrently again, or call cancel_widen."));
}

/* A call that resumes need not repeat "also". */
static void
add_earlier_columns(void *arg)
{
	SlWidenCall *call = arg;
	SlRequest *request = &call->common.request;

	MemoryContextSwitchTo(call->context);
	request->also = sl_job_add_named_columns(request->sequence, request->also);
}

/*
 * Finds the obstacles that show without a rehearsal.  That also fills the
 * caches, which the rehearsal would otherwise do under its locks.
 */
static void
look_ahead(void *arg)
{
	SlWidenCall *call = arg;
	SlWidening *plan;

	SPI_connect();
	plan = sl_widen_locked_plan(&call->common.request, AccessShareLock);
	sl_widen_find_untied(plan);
	sl_widen_raise_objections(plan);
	call->has_work = sl_widen_commands(plan) != NIL ||
					 sl_job_shadows(plan->request->sequence) != NIL;
	sl_widen_advise(plan);
	SPI_finish();
}

static void
analyze_next(void *arg)
{
	const SlWidenCall *call = arg;
	const SlWidening plan = {.request = &call->common.request};
	Oid relid = linitial_oid(call->analyzed);

	sl_progress_blocks(relid, 0, 0);
	if (get_rel_relkind(relid) != '\0')
		sl_widen_analyze(&plan, list_make1(sl_widen_analysis(&plan, relid)));
}

static void
describe_analyzing(void *arg)
{
	errcontext("analyzing the tables, which are wide now");
}

/* Whoever cancels this must learn that only ANALYZE is left to do. */
static void
analyze(SlWidenCall *call)
{
	ErrorContextCallback context = {error_context_stack, describe_analyzing};

	(void) sl_progress_phase(SL_PHASE_ANALYZING);
	error_context_stack = &context;
	for (; call->analyzed != NIL;
		 call->analyzed = list_delete_first(call->analyzed))
		sl_widen_call_transact(call, analyze_next);
	error_context_stack = context.previous;
}

static void
widen(SlWidenCall *call)
{
	sl_widen_call_transact(call, add_earlier_columns);
	sl_widen_call_look(call, look_ahead);
	if (!call->has_work)
	{
		ereport(NOTICE, errmsg("there is nothing to widen"));
		return;
	}

	sl_widen_call_rehearse(call);
	sl_widen_call_set_up(call);
	sl_widen_warn_of_row_values();
	sl_widen_call_begin_capture(call);
	sl_widen_call_switch(call);
	call->is_capturing = false;
	sl_capture_end();
	analyze(call);
}

static int
read_max_stall(Datum interval)
{
	double milliseconds =
		1000 * DatumGetFloat8(DirectFunctionCall2(
				   interval_part, CStringGetTextDatum("epoch"), interval));

	if (milliseconds < 1)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("max_stall must be at least 1 ms"));
	return (int) Min(milliseconds, LONGEST_STALL_MS);
}

Datum
seqlocal_widen_concurrently(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {"sequence", "also", "reviewed",
										"max_stall"};
	SlWidenCall *call;
	Oid sequence;

	sl_widen_refuse_nulls(fcinfo, names, lengthof(names));
	if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
		((CallContext *) fcinfo->context)->atomic)
		ereport(
			ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
			errmsg("widen_concurrently cannot run inside a transaction block"),
			errhint(
				"Send the CALL by itself, as you would CREATE INDEX CONCURRENTLY."));
	PreventCommandIfReadOnly("widen_concurrently()");
	sequence = PG_GETARG_OID(0);
	(void) sl_widen_require_sequence(sequence);

	/* Of the memory contexts around, only this one survives a commit. */
	SPI_connect_ext(SPI_OPT_NONATOMIC);
	call = palloc0(sizeof(SlWidenCall));
	call->context = CurrentMemoryContext;
	call->rehearsed = AllocSetContextCreate(
		call->context, "seqlocal widen shadows", ALLOCSET_DEFAULT_SIZES);
	call->scratch = AllocSetContextCreate(call->context, "seqlocal widen step",
										  ALLOCSET_DEFAULT_SIZES);
	call->stall.limit = read_max_stall(PG_GETARG_DATUM(3));
	call->common = (SlShadowing){
		.request = sl_widen_request(sequence, PG_GETARG_ARRAYTYPE_P(1),
									PG_GETARG_ARRAYTYPE_P(2)),
		.batch_ms = Min(call->stall.limit / 4, LONGEST_BATCH_MS),
		.reading = GetAccessStrategy(BAS_BULKREAD),
		.writing = GetAccessStrategy(BAS_BULKWRITE)};
	call->common.request.is_concurrent = true;
	call->searches = sl_widen_new_searches();

	PG_TRY();
	{
		sl_watch_for_cancel(true);
		sl_job_lock(sequence, true);
		sl_progress_begin(sequence);
		SPI_commit();
		widen(call);
		sl_job_unlock(sequence);
	}
	PG_FINALLY();
	{
		sl_watch_for_cancel(false);
		sl_throttle(false);
		sl_capture_end();
		sl_progress_end();
	}
	PG_END_TRY();
	SPI_finish();
	PG_RETURN_VOID();
}
