/*-------------------------------------------------------------------------
 *
 * throttle.c
 *	  Leaving the disks and the standbys time for other work
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/latch.h"
#include "storage/procarray.h"
#include "utils/wait_event.h"

#include "features/widen/concurrent/progress.h"
#include "features/widen/concurrent/throttle.h"
#include "features/widen/concurrent/yield.h"
#include "lib/compat.h"

#define STANDBY_POLL_MS 20

/* seqlocal.widen_max_lag, in kilobytes */
static int max_lag = 64 * 1024;

void
sl_throttle_init(void)
{
	DefineCustomIntVariable(
		"seqlocal.widen_max_lag",
		"Sets how much WAL a standby may have yet to replay before widen_concurrently waits for it.",
		"-1 never waits.", &max_lag, max_lag, -1, INT_MAX, PGC_USERSET,
		GUC_UNIT_KB, NULL, NULL, NULL);
}

/*
 * Has the server count the cost of the buffers that we use, as it does for
 * VACUUM, so that sl_delay_point sleeps.  An error does not turn that off.
 */
void
sl_throttle(bool is_on)
{
	if (is_on)
		sl_update_vacuum_costs();
	else
		VacuumCostActive = false;
}

void
sl_widen_sleep(long milliseconds)
{
	(void) WaitLatch(MyLatch, WL_LATCH_SET | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
					 milliseconds, PG_WAIT_EXTENSION);
	ResetLatch(MyLatch);
	sl_check_for_cancel();
}

/*
 * A sender with a database serves a subscriber, which gets none of what we
 * write.  One whose client replays nothing serves an archive or a backup.
 */
static bool
has_lagging_standby(void)
{
	XLogRecPtr flushed = GetFlushRecPtr(NULL);

	for (int i = 0; max_lag >= 0 && i < max_wal_senders; i++)
	{
		WalSnd *sender = &WalSndCtl->walsnds[i];
		const PGPROC *process;
		XLogRecPtr replayed;
		pid_t pid;

		SpinLockAcquire(&sender->mutex);
		pid = sender->pid;
		replayed = sender->apply;
		SpinLockRelease(&sender->mutex);

		if (replayed != InvalidXLogRecPtr &&
			replayed + (uint64) max_lag * 1024 < flushed &&
			(process = BackendPidGetProc(pid)) != NULL &&
			!OidIsValid(process->databaseId))
			return true;
	}
	return false;
}

/* The caller holds no lock and no snapshot. */
void
sl_wait_for_standbys(void)
{
	SlPhase phase;

	if (!has_lagging_standby())
		return;
	phase = sl_progress_phase(SL_PHASE_STANDBY);
	while (has_lagging_standby())
		sl_widen_sleep(STANDBY_POLL_MS);
	(void) sl_progress_phase(phase);
}
