/*-------------------------------------------------------------------------
 *
 * tries.c
 *	  The moments in which widen_concurrently locks the tables
 *
 * There are three: the rehearsal, adding the triggers, and the switch.  None
 * does anything that depends on the number of rows.  Each is tried until it
 * succeeds, but if it is the work itself that keeps taking too long, the call
 * ends.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "storage/procarray.h"
#include "utils/memutils.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/call.h"
#include "features/widen/concurrent/job.h"
#include "features/widen/concurrent/progress.h"
#include "features/widen/concurrent/row_values.h"
#include "features/widen/recompile.h"
#include "features/widen/search.h"
#include "features/widen/concurrent/throttle.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/run.h"

/*
 * The switch does more than the rehearsal, and must leave time to get the
 * locks.
 */
#define SWITCH_TO_REHEARSAL 1.5

/*
 * What a step usually takes.  That counts for as much as so many that we have
 * timed.
 */
#define USUAL_STEP_MS 0.7
#define USUAL_STEPS 20

/* How many tries may be too slow.  The later it is, the more is at stake. */
#define SLOW_REHEARSALS 3
#define SLOW_TRIES 10

/* After so many rounds of catching up in vain, we say so. */
#define VAIN_ROUNDS 2

/* After a try, the application is left alone for this many times as long. */
#define PAUSE_FACTOR 4

#define LOOK_PAUSE_MS 100

#define NOTICE_INTERVAL_MS (60 * 1000)
#define FIRST_NOTICE_MS (5 * 1000)

static void
try_again(const char *reason)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg_internal("%s", reason));
}

/* Plans again, since anything may have changed while we waited. */
static SlWidening *
plan_under_locks(SlWidenCall *call)
{
	SlWidening *plan = sl_widen_plan(&call->common.request);
	ListCell *cell;

	plan->locked = sl_widen_changed_relations(plan);
	foreach(cell, plan->locked)
	{
		if (!sl_holds_lock(lfirst_oid(cell), AccessExclusiveLock, false))
			try_again("the schema has changed meanwhile");
	}
	if (!sl_widen_keep_locks(plan, AccessExclusiveLock, plan->locked))
		try_again("a table that a view or a rule uses is locked");
	if (sl_widen_use_searches(call->searches, plan) > call->stall.limit / 4)
		try_again("a function, a view or a table has changed meanwhile");

	/* This need only be about right; see judge_time. */
	call->expected_steps =
		6 + 4 * list_length(plan->dependents) + 3 * list_length(plan->tables);
	return plan;
}

static void
rehearse(void *arg)
{
	SlWidenCall *call = arg;
	SlWidening *plan;
	List *layouts = NIL;
	List *stores;
	ListCell *cell;

	SPI_connect();
	plan = plan_under_locks(call);
	list_sort(plan->stored, list_oid_cmp);
	foreach(cell, plan->stored)
		layouts = lappend(layouts, sl_widen_layout(lfirst_oid(cell)));
	sl_widen_find_untied(plan);
	stores = sl_widen_rehearse(plan, sl_widen_commands(plan));
	sl_widen_recompile_all(false);

	call->shadows = NIL;
	MemoryContextReset(call->rehearsed);
	MemoryContextSwitchTo(call->rehearsed);
	foreach(cell, stores)
		call->shadows =
			lappend(call->shadows,
					sl_shadow_describe(
						&call->common, plan, lfirst(cell),
						list_nth(layouts, foreach_current_index(cell))));
	SPI_finish();
}

/* An earlier call may have left shadows that are no longer needed. */
static void
set_up(void *arg)
{
	SlWidenCall *call = arg;
	List *unused = sl_job_shadows(call->common.request.sequence);
	ListCell *cell;

	(void) sl_widen_require_sequence(call->common.request.sequence);
	call->expected_steps = list_length(call->shadows);
	foreach(cell, call->shadows)
	{
		const SlShadow *shadow = lfirst(cell);

		sl_stall_step();
		unused = list_delete_oid(unused, sl_shadow_of(shadow->table));
		sl_shadow_set_up(lfirst(cell));
	}
	foreach(cell, unused)
		sl_shadow_drop(lfirst_oid(cell));
}

static void
switch_over(void *arg)
{
	SlWidenCall *call = arg;
	List *analyzed;

	/* A bulk statement may have ended while we were in the queue. */
	if (sl_widen_call_dirty_blocks(call) > 2 * call->few_blocks)
		try_again("too many blocks have changed meanwhile");
	SPI_connect();
	analyzed = sl_widen_switch(plan_under_locks(call), call->shadows);
	MemoryContextSwitchTo(call->context);
	call->analyzed = list_copy(analyzed);
	SPI_finish();
}

static void
stall(void *arg)
{
	SlWidenCall *call = arg;

	if (call->work == switch_over)
		sl_widen_announce_switch(call->shadows);
	call->failure =
		sl_stall(&call->stall, call->work, call, call->work != rehearse);
	call->blocks_others = call->failure == NULL && call->work != rehearse;
}

/*
 * Ends the call if the work has been too slow too often.  Returns whether it
 * was this time.  For work that was broken off, we go by how far it had got.
 */
static bool
judge_time(SlWidenCall *call)
{
	const SlStall *last = &call->stall;
	double needed = last->worked;

	elog(
		DEBUG1,
		"try %lld has held the locks for %.1f ms, and made %d of about %d steps",
		(long long) call->tries, last->worked, last->steps,
		call->expected_steps);
	if (last->has_overrun)
		needed +=
			Max(call->expected_steps - last->steps, 0) *
			(last->worked - last->before_steps + USUAL_STEPS * USUAL_STEP_MS) /
			(last->steps + USUAL_STEPS);
	else if (call->failure != NULL || call->work != rehearse)
		return false;
	if (call->work == rehearse)
		needed *= SWITCH_TO_REHEARSAL;
	call->work_ms = needed;
	if (needed <= last->limit)
		return false;

	call->best_ms =
		call->slow_tries == 0 ? needed : Min(call->best_ms, needed);
	if (++call->slow_tries >=
		(call->work == rehearse ? SLOW_REHEARSALS : SLOW_TRIES))
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg("cannot widen within a max_stall of %d ms", last->limit),
			errdetail("The work would lock the tables for about %.0f ms.",
					  ceil(call->best_ms)),
			errhint("Call it with max_stall => '%.0f ms'.",
					10 * ceil(2 * call->best_ms / 10)));
	return true;
}

static void
report_waiting(SlWidenCall *call, const char *reason)
{
	if (call->next_notice == 0)
		call->next_notice = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
														FIRST_NOTICE_MS);
	if (GetCurrentTimestamp() < call->next_notice)
		return;
	ereport(
		NOTICE,
		errmsg("still trying for the locks, after %lld tries",
			   (long long) call->tries),
		errdetail_internal("%s", reason),
		errhint(
			"End the long transactions, or call again with a longer max_stall."));
	call->next_notice =
		TimestampTzPlusMilliseconds(GetCurrentTimestamp(), NOTICE_INTERVAL_MS);
}

static void
begin_trying(SlWidenCall *call, void (*work)(void *call))
{
	call->work = work;
	call->slow_tries = 0;
	call->next_notice = 0;
}

static void
look_without_waiting(void *arg)
{
	SlWidenCall *call = arg;

	sl_stop_waiting();
	call->failure = sl_catch(call->look, call, ERRCODE_LOCK_NOT_AVAILABLE);
}

/*
 * Runs a step that reads definitions.  That locks the tables in them, in no
 * particular order.  To wait for one could thus hold up DDL on another, or get
 * it aborted as a deadlock, so we let go and start over.
 */
void
sl_widen_call_look(SlWidenCall *call, void (*look)(void *call))
{
	call->look = look;
	for (;;)
	{
		sl_widen_call_transact(call, look_without_waiting);
		if (call->failure == NULL)
			return;
		report_waiting(call, "A table that a definition uses is locked.");
		sl_widen_sleep(LOOK_PAUSE_MS);
	}
}

static void
choose_locks(void *arg)
{
	SlWidenCall *call = arg;
	const SlRequest *request = &call->common.request;
	SlWidening *plan;
	List *relids;
	ListCell *cell;

	SPI_connect();
	plan = sl_widen_plan(request);
	sl_widen_search_ahead(call->searches, plan);

	/* What the rehearsal finds matters more, and is reported first. */
	if (call->work != rehearse)
	{
		(void) sl_widen_use_searches(call->searches, plan);
		sl_widen_refuse_row_holders(plan);
	}
	relids = list_concat(sl_widen_changed_relations(plan),
						 sl_job_relations(request->sequence));
	foreach(cell, call->shadows)
		relids = lappend_oid(relids, ((SlShadow *) lfirst(cell))->table);
	MemoryContextSwitchTo(call->context);
	sl_stall_choose(&call->stall, relids);
	SPI_finish();
}

/*
 * Returns whether those who had locks on the tables have all finished.  They
 * may have committed an obstacle, so we then look again.
 */
static bool
outwait(SlWidenCall *call, bool with_vacuum)
{
	sl_widen_call_look(call, choose_locks);
	if (sl_outwait_holders(call->stall.relids, with_vacuum))
	{
		sl_widen_call_look(call, choose_locks);
		return true;
	}
	sl_progress_tries(++call->tries);
	report_waiting(
		call,
		"A long transaction or a vacuum is using a table.  Only this call has to wait for that.");
	return false;
}

static bool
try_once(SlWidenCall *call)
{
	TimestampTz start = GetCurrentTimestamp();
	int limit = call->stall.limit;

	sl_progress_tries(++call->tries);
	call->stall.patience = (int) Max(limit - call->work_ms, limit / 4 + 1);
	sl_widen_call_transact(call, stall);
	if (!judge_time(call) && call->failure == NULL)
		return true;

	if (call->failure != NULL)
		report_waiting(
			call,
			call->stall.locked_at == 0 ?
				"The transactions that were running did not all end in time." :
				psprintf("The last try ended with: %s.",
						 call->failure->message));
	sl_widen_sleep(PAUSE_FACTOR * TimestampDifferenceMilliseconds(
									  start, GetCurrentTimestamp()));
	return false;
}

static void
keep_trying(SlWidenCall *call, void (*work)(void *call))
{
	begin_trying(call, work);
	while (!outwait(call, true) || !try_once(call))
		CHECK_FOR_INTERRUPTS();
}

/* Raises an error for any obstacle, and otherwise describes the shadows. */
void
sl_widen_call_rehearse(SlWidenCall *call)
{
	(void) sl_progress_phase(SL_PHASE_REHEARSING);
	call->work_ms = call->stall.limit / 2.0;
	keep_trying(call, rehearse);
}

void
sl_widen_call_set_up(SlWidenCall *call)
{
	double rehearsed_ms = call->work_ms;

	keep_trying(call, set_up);
	call->work_ms = rehearsed_ms;
}

static bool
is_close(const SlWidenCall *call)
{
	return sl_widen_call_dirty_blocks(call) <= call->few_blocks;
}

/*
 * Has a session a snapshot that a shadow would show the wrong rows?  It can
 * have got one as a standby, of which the primary knew nothing.  The switch
 * ends those on standbys, but not those that have outlasted a promotion.
 */
static bool
has_older_snapshot(const SlWidenCall *call)
{
	ListCell *cell;

	foreach(cell, call->shadows)
	{
		TransactionId limit = ((SlShadow *) lfirst(cell))->failover_horizon;
		int count;

		/* An xmin may also be older for a transaction in another database. */
		if (!TransactionIdIsValid(limit))
			continue;
		TransactionIdRetreat(limit);
		pfree(GetCurrentVirtualXIDs(limit, true, false,
									PROC_IN_VACUUM | PROC_IN_LOGICAL_DECODING,
									&count));
		if (count > 0)
			return true;
	}
	return false;
}

/*
 * Goes on until the tables are wide.  A block stays dirty while a transaction
 * that has changed it is open.  If we are still behind after those have ended,
 * again and again, then the writers are faster.
 */
void
sl_widen_call_switch(SlWidenCall *call)
{
	int vain_rounds = 0;

	sl_widen_call_make_ready(call);
	begin_trying(call, switch_over);
	for (;;)
	{
		bool was_close;

		sl_widen_call_make_ready(call);
		(void) sl_progress_phase(vain_rounds < VAIN_ROUNDS ?
									 SL_PHASE_CATCHING_UP :
									 SL_PHASE_OUTRUN);
		if (!sl_widen_call_catch_up(call))
			continue;
		if ((was_close = is_close(call)))
			(void) sl_progress_phase(SL_PHASE_SWITCHING);
		if (has_older_snapshot(call))
		{
			sl_progress_tries(++call->tries);
			report_waiting(
				call,
				"A transaction that began before a failover has to end, whichever tables it uses.");
			sl_widen_sleep(LOOK_PAUSE_MS);
			continue;
		}
		if (!outwait(call, was_close) || !sl_widen_call_catch_up(call))
			continue;

		vain_rounds = is_close(call) ? 0 : Min(vain_rounds + 1, VAIN_ROUNDS);
		if (!was_close || vain_rounds > 0)
			continue;
		if (try_once(call))
			return;
		if (call->stall.has_overrun)
			call->few_blocks = Max(call->few_blocks / 2, SL_HARDLY_ANY);
	}
}
