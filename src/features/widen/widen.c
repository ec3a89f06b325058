/*-------------------------------------------------------------------------
 *
 * widen.c
 *	  Making a sequence, and all that holds or shows its values, bigint
 *
 * We plan from the catalogs without a lock, which also checks that the caller
 * owns all that would change.  Then we take every lock at once and plan again,
 * since anything may have changed while we waited.  rehearse.c runs the plan,
 * in the transaction of the caller, so an error undoes it all.
 *
 * locks.c cannot foresee what a function or an event trigger reads.  Waiting
 * for that while we hold the tables could deadlock with the application.  So
 * the rehearsal runs in a subtransaction with a short lock_timeout, and if
 * that expires, we let everything go and try again.
 *
 * Each command runs as the owner of its object, in a restricted operation, as
 * VACUUM does.  The caller has the privileges of each such role, and cannot
 * choose the text of a command.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "tcop/utility.h"
#include "utils/builtins.h"

#include "features/widen/concurrent/job.h"
#include "features/widen/storage.h"
#include "features/widen/concurrent/throttle.h"
#include "lib/arguments.h"
#include "lib/attempt.h"
#include "lib/compat.h"
#include "lib/run.h"

PG_FUNCTION_INFO_V1(seqlocal_widen_sequence);

/* How often we rehearse if a lock is busy.  Each pause is a step longer. */
#define DRY_TRIES 4
#define REAL_TRIES 15
#define PAUSE_STEP_MS 50

typedef struct Call
{
	SlRequest request;
	bool is_dry_run;
	bool may_retry; /* would a busy lock now be ours to try again for? */
	MemoryContext context;
	List *commands; /* the result, as strings in that context */
} Call;

/*
 * A dry run holds up the application for no longer than these.  It gives up
 * before the server would cancel an autovacuum for its sake.
 */
static const char *const dry_waits[][2] = {{"lock_timeout", "50ms"},
										   {"deadlock_timeout", "100ms"}};

/* Leaves the commands as a user would paste them in the call's result. */
static void
keep_as_text(Call *call, const List *commands)
{
	MemoryContext previous = MemoryContextSwitchTo(call->context);
	ListCell *cell;

	call->commands = NIL;
	foreach(cell, commands)
	{
		const SlCommand *command = lfirst(cell);
		char *text = psprintf("%s;", command->sql);

		if (command->path != NULL)
			text = psprintf("SET search_path = %s; %s RESET search_path;",
							command->path, text);
		if (command->needs_role)
			text = psprintf("SET ROLE %s; %s RESET ROLE;",
							quote_identifier(GetUserNameFromId(
								command->runner.role, false)),
							text);
		call->commands = lappend(call->commands, text);
	}
	MemoryContextSwitchTo(previous);
}

/* The part of a dry run that blocks nobody */
static void
look_ahead(void *arg)
{
	const SlWidening *plan;

	SPI_connect();
	plan = sl_widen_locked_plan(&((Call *) arg)->request, AccessShareLock);
	sl_widen_advise(plan);
	SPI_finish();
}

static void
list_untried(void *arg)
{
	Call *call = arg;
	SlWidening *plan;

	SPI_connect();
	plan = sl_widen_locked_plan(&call->request, AccessShareLock);
	sl_widen_find_untied(plan);
	sl_widen_raise_objections(plan);
	keep_as_text(call, sl_widen_commands(plan));
	SPI_finish();
}

static void
widen(void *arg)
{
	Call *call = arg;
	int level =
		sl_fix_settings(dry_waits, call->is_dry_run ? lengthof(dry_waits) : 0);
	SlWidening *plan;
	List *commands;
	List *stores;

	/* A real run waits for the tables as long as the user allows. */
	call->may_retry = call->is_dry_run;
	SPI_connect();
	plan = sl_widen_locked_plan(&call->request, AccessExclusiveLock);
	call->may_retry = true;

	sl_stop_waiting();
	if (!call->is_dry_run)
		sl_job_remove(call->request.sequence);
	sl_widen_find_untied(plan);
	commands = sl_widen_commands(plan);
	stores = sl_widen_rehearse(plan, commands);

	if (!call->is_dry_run)
	{
		call->may_retry = false;
		AtEOXact_GUC(false, level);
		sl_widen_report_replication(plan);
	}
	sl_widen_finish(plan, commands, stores, call->is_dry_run);
	keep_as_text(call, commands);
	SPI_finish();
}

static void
widen_and_roll_back(void *arg)
{
	sl_run_and_roll_back(widen, arg);
}

/*
 * Returns the last error if a lock was busy at each try, and otherwise NULL.
 */
static ErrorData *
keep_trying(Call *call, void (*action)(void *arg), int tries)
{
	for (int i = 1;; i++)
	{
		ErrorData *error = sl_catch(action, call, ERRCODE_LOCK_NOT_AVAILABLE);

		if (error == NULL || !call->may_retry || i == tries)
			return error;
		sl_widen_sleep(i * PAUSE_STEP_MS);
	}
}

static void
dry_run(Call *call)
{
	sl_run_and_roll_back(look_ahead, call);
	if (!XactReadOnly &&
		keep_trying(call, widen_and_roll_back, DRY_TRIES) == NULL)
		return;

	sl_run_and_roll_back(list_untried, call);
	if (call->commands != NIL)
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg(
				"the commands are untried, and a real run may find obstacles"),
			RecoveryInProgress() ?
				errdetail("A standby cannot rehearse them.") :
			XactReadOnly ?
				errdetail("A read-only transaction cannot rehearse them.") :
				errdetail(
					"The tables were too busy to be locked for a rehearsal."));
}

static void
real_run(Call *call)
{
	ErrorData *error;

	PreventCommandIfReadOnly("widen()");
	sl_widen_require_sequence(call->request.sequence);
	sl_job_lock(call->request.sequence, false);
	if ((error = keep_trying(call, widen, REAL_TRIES)) != NULL)
		ThrowErrorData(error);
}

Datum
seqlocal_widen_sequence(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {"sequence", "also", "dry_run",
										"reviewed"};
	Call call = {.context = CurrentMemoryContext};
	ListCell *cell;
	int level;

	sl_widen_refuse_nulls(fcinfo, names, lengthof(names));
	call.request = sl_widen_request(PG_GETARG_OID(0), PG_GETARG_ARRAYTYPE_P(1),
									PG_GETARG_ARRAYTYPE_P(3));
	call.is_dry_run = PG_GETARG_BOOL(2);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	level = sl_widen_fix_settings();
	if (call.is_dry_run)
		dry_run(&call);
	else
		real_run(&call);
	AtEOXact_GUC(false, level);

	foreach(cell, call.commands)
		sl_return_row(fcinfo, (Datum[]){CStringGetTextDatum(lfirst(cell))});
	return (Datum) 0;
}
