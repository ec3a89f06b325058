/*-------------------------------------------------------------------------
 *
 * run.c
 *	  Running SQL, and running it as an object's owner
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/guc.h"

#include "lib/run.h"

/*
 * Runs a utility command as the current role, and makes its changes visible.
 */
void
sl_run_command(const char *command)
{
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\"", command);
	SPI_finish();
	CommandCounterIncrement();
}

/*
 * Runs an action as another role, in a restricted operation, as VACUUM does.
 *
 * That is how a tool runs whatever may call the code of an object's owner.
 * The code gets no privilege of the caller's, and can leave nothing behind in
 * the session for the caller to run later: no setting, and no temporary
 * object.  After an error, the abort restores the role and the settings.
 */
void
sl_run_as(Oid role, void (*action)(void *arg), void *arg)
{
	int level = NewGUCNestLevel();
	int context;
	Oid user;

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(role, context | SECURITY_LOCAL_USERID_CHANGE |
									 SECURITY_RESTRICTED_OPERATION);
	action(arg);
	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(user, context);
}

/* Changes a setting until the present level of settings ends. */
void
sl_set_for_now(const char *name, const char *value)
{
	(void) set_config_option(name, value, PGC_SUSET, PGC_S_SESSION,
							 GUC_ACTION_SAVE, true, 0, false);
}

/*
 * Gives some settings fixed values.  Takes pairs of a name and a value, and
 * returns the level that the caller must give to AtEOXact_GUC afterwards.
 */
int
sl_fix_settings(const char *const (*settings)[2], int count)
{
	int level = NewGUCNestLevel();

	for (int i = 0; i < count; i++)
		sl_set_for_now(settings[i][0], settings[i][1]);
	return level;
}

/*
 * Makes a wait for a lock fail almost at once, until the present level of
 * settings ends.  That is for whoever holds locks that others may need.
 */
void
sl_stop_waiting(void)
{
	sl_set_for_now("lock_timeout", "5ms");
}
