/*-------------------------------------------------------------------------
 *
 * yield.c
 *	  Giving up a long step for whoever needs one of its locks
 *
 * To build an index or to compare takes time by the size of the table.  We do
 * not lock the table meanwhile, but we do lock its shadow, and the functions
 * in the index.  A command such as ALTER DOMAIN or DROP TYPE locks the table
 * and then one of those, and the application would wait behind it.
 *
 * So we give the step up, as an autovacuum would.  A comparison looks for
 * waiters by itself.  An index build calls no code of ours, so a timer looks,
 * and cancels it.
 *
 * The server has one flag for all cancels, and a function in an index may
 * catch one and return anything.  So we keep our own record of both kinds.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <signal.h>

#include "miscadmin.h"
#include "storage/ipc.h"
#include "storage/lock.h"
#include "storage/proc.h"
#include "tcop/tcopprot.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/yield.h"
#include "lib/attempt.h"

#define LOOK_INTERVAL_MS 10

typedef struct Step
{
	void (*action)(void *arg);
	void *arg;
} Step;

static TimeoutId timer = MAX_TIMEOUTS; /* until it is registered */
static volatile sig_atomic_t has_yielded = false;
static volatile sig_atomic_t is_cancelled = false; /* by somebody else */

/* Our locks.  These change only while the timer is off. */
static const LockInstanceData *held;
static int held_count;

static bool
is_in_the_way(const LOCKTAG *tag, LOCKMODE mode)
{
	for (int i = 0; i < held_count; i++)
	{
		if (memcmp(&held[i].locktag, tag, sizeof(LOCKTAG)) != 0)
			continue;
		for (LOCKMODE own = AccessShareLock; own <= MaxLockMode; own++)
		{
			if ((held[i].holdMask & LOCKBIT_ON(own)) != 0 &&
				DoLockModesConflict(mode, own))
				return true;
		}
	}
	return false;
}

/* Notes the locks on relations and objects that we have now, and will keep. */
void
sl_note_own_locks(void)
{
	LockData *all = GetLockStatusData();

	held = all->locks;
	held_count = 0;
	for (int i = 0; i < all->nelements; i++)
	{
		LockInstanceData lock = all->locks[i];

		if (lock.pid == MyProcPid &&
			(lock.locktag.locktag_type == LOCKTAG_RELATION ||
			 lock.locktag.locktag_type == LOCKTAG_OBJECT))
			all->locks[held_count++] = lock;
	}
}

/*
 * Does a command wait for one of those?  A VACUUM holds up nobody, and does
 * not count.
 *
 * This takes no lock, since a signal handler calls it.  The entries of the
 * lock table are never unmapped, and a misreading costs only a repeated step.
 */
bool
sl_own_locks_are_wanted(void)
{
	for (uint32 i = 0; i < ProcGlobal->allProcCount; i++)
	{
		const volatile PGPROC *process = &ProcGlobal->allProcs[i];
		const LOCK *lock = process->waitLock;
		LOCKMODE mode = process->waitLockMode;

		if (lock != NULL && mode > ShareUpdateExclusiveLock &&
			is_in_the_way(&lock->tag, mode))
			return true;
	}
	return false;
}

void
sl_report_yielding(void)
{
	ereport(NOTICE, errmsg("making way for another session's command"),
			errdetail("The present index build or comparison starts over."));
}

/*
 * A cancel that is pending already needs no other.  While the process exits,
 * the list of our locks is gone.
 */
static void
cancel_if_wanted(void)
{
	if (proc_exit_inprogress || QueryCancelPending ||
		!sl_own_locks_are_wanted())
		return;
	has_yielded = true;
	QueryCancelPending = true;
	InterruptPending = true;
}

/*
 * A lock timeout sends this signal too, and is for the waiter to handle.  The
 * server would report only that one if a cancel came at the same moment.
 */
static void
note_cancel(int signal_number, siginfo_t *sender, void *context)
{
	int saved_errno = errno;

	if (proc_exit_inprogress)
		return;
	if (sender->si_pid != MyProcPid ||
		!get_timeout_indicator(LOCK_TIMEOUT, false) ||
		get_timeout_indicator(STATEMENT_TIMEOUT, false))
		is_cancelled = true;
	QueryCancelPending = true;
	InterruptPending = true;
	SetLatch(MyLatch);
	errno = saved_errno;
}

/* Turns the record of the user's cancels on or off. */
void
sl_watch_for_cancel(bool on)
{
	/* pqsignal does not tell a handler who has sent the signal. */
	struct sigaction action = {.sa_sigaction = note_cancel,
							   .sa_flags = SA_SIGINFO | SA_RESTART};

	is_cancelled = false;
	sigemptyset(&action.sa_mask);
	if (!on)
		pqsignal(SIGINT, StatementCancelHandler);
	else if (sigaction(SIGINT, &action, NULL) != 0)
		elog(ERROR, "sigaction() failed: %m");
}

/* To be called before a commit, and before anything that takes long */
void
sl_check_for_cancel(void)
{
	CHECK_FOR_INTERRUPTS();
	if (is_cancelled)
		ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
				errmsg("canceling statement"));
}

/* To be called once by an action of sl_run_yielding, when it has its locks */
void
sl_yield_from_now(void)
{
	sl_note_own_locks();
	enable_timeout_every(timer, GetCurrentTimestamp(), LOOK_INTERVAL_MS);
}

static void
run_step(void *arg)
{
	const Step *step = arg;

	PG_TRY();
	{
		step->action(step->arg);
	}
	PG_FINALLY();
	{
		disable_timeout(timer, false);

		/* This replaces whatever has become of our cancel. */
		if (has_yielded)
		{
			QueryCancelPending = false;
			ereport(ERROR, errcode(ERRCODE_QUERY_CANCELED),
					errmsg("canceling an index build"));
		}
	}
	PG_END_TRY();
}

/*
 * Runs an action, which may be undone for a waiter.  The caller should then
 * commit, to release its own locks too.
 */
void
sl_run_yielding(void (*action)(void *arg), void *arg)
{
	ErrorData *error;

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, cancel_if_wanted);
	has_yielded = false;
	error = sl_catch(run_step, &(Step){action, arg}, ERRCODE_QUERY_CANCELED);
	if (error == NULL)
		return;
	if (!has_yielded)
		ReThrowError(error);
	sl_report_yielding();
}
