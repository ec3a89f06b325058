/*-------------------------------------------------------------------------
 *
 * attempt.c
 *	  Surviving an error that the server offers no way to foresee
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/backend_status.h"
#include "utils/resowner.h"

#include "lib/attempt.h"

/*
 * Aborting a subtransaction ends the progress report of a running command,
 * such as COPY, although that command goes on.  This starts the report again,
 * with the figures that it had.
 */
static void
resume_progress(ProgressCommandType command, Oid target)
{
	int64 parameters[PGSTAT_NUM_PROGRESS_PARAM];

	if (command == PROGRESS_COMMAND_INVALID)
		return;
	memcpy(parameters, MyBEEntry->st_progress_param, sizeof(parameters));
	pgstat_progress_start_command(command, target);
	for (int i = 0; i < PGSTAT_NUM_PROGRESS_PARAM; i++)
		pgstat_progress_update_param(i, parameters[i]);
}

/* See sl_catch.  Unless "keep" is set, a success is rolled back too. */
static ErrorData *
run_in_subtransaction(void (*action)(void *arg), void *arg, int sqlstate,
					  bool keep)
{
	MemoryContext context = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;
	ProgressCommandType command = MyBEEntry->st_progress_command;
	Oid target = MyBEEntry->st_progress_command_target;
	bool exit_on_error = ExitOnAnyError;
	ErrorData *volatile error = NULL;

	BeginInternalSubTransaction(NULL);
	MemoryContextSwitchTo(context);
	PG_TRY();
	{
		ExitOnAnyError = false;
		action(arg);

		/* A lock timeout that is still pending is the action's error. */
		CHECK_FOR_INTERRUPTS();
		if (keep)
			ReleaseCurrentSubTransaction();
		else
			RollbackAndReleaseCurrentSubTransaction();
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		RollbackAndReleaseCurrentSubTransaction();
	}
	PG_END_TRY();
	ExitOnAnyError = exit_on_error;
	MemoryContextSwitchTo(context);
	CurrentResourceOwner = owner;

	if (error == NULL)
		return NULL;
	if (sqlstate == SL_ANY_ERROR ?
			error->sqlerrcode == ERRCODE_QUERY_CANCELED :
			error->sqlerrcode != sqlstate)
	{
		if (exit_on_error)
			ThrowErrorData(error);
		ReThrowError(error);
	}
	resume_progress(command, target);
	return error;
}

/*
 * Runs an action in a subtransaction, and returns the error if it failed with
 * the given SQLSTATE, or SL_ANY_ERROR.  Any other error is the caller's.
 * exit_on_error is meant for the errors that the user gets to see, so it
 * applies only to those.
 */
ErrorData *
sl_catch(void (*action)(void *arg), void *arg, int sqlstate)
{
	return run_in_subtransaction(action, arg, sqlstate, true);
}

/* Runs an action, and then undoes it, which also releases all its locks. */
void
sl_run_and_roll_back(void (*action)(void *arg), void *arg)
{
	(void) run_in_subtransaction(action, arg, ERRCODE_SUCCESSFUL_COMPLETION,
								 false);
}

/* Like sl_catch, but only says whether the action succeeded. */
bool
sl_attempt(void (*action)(void *arg), void *arg, int sqlstate)
{
	ErrorData *error = sl_catch(action, arg, sqlstate);

	if (error == NULL)
		return true;
	FreeErrorData(error);
	return false;
}
