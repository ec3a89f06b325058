/*-------------------------------------------------------------------------
 *
 * progress.c
 *	  The calls of widen_concurrently that are running
 *
 * Each has a slot in shared memory, which only it changes.  The view
 * seqlocal.widen_progress reads the slot, and a writer finds there the segment
 * in which it is to mark its blocks.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/ipc.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/progress.h"
#include "lib/compat.h"
#include "lib/shmem.h"

PG_FUNCTION_INFO_V1(seqlocal_widen_calls);

typedef struct Report
{
	int pid; /* zero if the slot is free */
	Oid database;
	Oid sequence;
	TimestampTz started;
	SlPhase phase;
	Oid relid;
	int64 done;
	int64 remaining;
	int64 tries;
} Report;

typedef struct Slot
{
	pg_atomic_uint32 segment; /* set only while the rest is */
	slock_t mutex;			  /* protects the report */
	Report report;
} Slot;

static const char *const phase_names[] = {
	[SL_PHASE_REHEARSING] = "rehearsing",
	[SL_PHASE_COPYING] = "copying rows",
	[SL_PHASE_INDEXING] = "building indexes",
	[SL_PHASE_COMPARING] = "comparing",
	[SL_PHASE_CATCHING_UP] = "catching up",
	[SL_PHASE_OUTRUN] = "outrun by writers",
	[SL_PHASE_STANDBY] = "waiting for a standby",
	[SL_PHASE_SWITCHING] = "switching",
	[SL_PHASE_ANALYZING] = "analyzing"};

static void
init_slot(void *element)
{
	Slot *slot = element;

	pg_atomic_init_u32(&slot->segment, DSM_HANDLE_INVALID);
	SpinLockInit(&slot->mutex);
	slot->report = (Report){0};
}

/* Only a library that the postmaster has loaded gets these. */
static SlSharedArray slots = {.name = "seqlocal widenings",
							  .element_size = sizeof(Slot),
							  .preloaded_length = SL_MAX_CALLS,
							  .init_element = init_slot};

/* This backend's slot, what is in it, and the phases that have had a notice */
static Slot *mine = NULL;
static Report report;
static uint32 announced;

void
sl_progress_init(void)
{
	sl_shmem_register(&slots);
}

static void
store_report(void)
{
	SpinLockAcquire(&mine->mutex);
	mine->report = report;
	SpinLockRelease(&mine->mutex);
}

void
sl_progress_end(void)
{
	if (mine == NULL)
		return;
	sl_progress_publish(DSM_HANDLE_INVALID);
	report = (Report){0};
	store_report();
	mine = NULL;
}

static void
end_at_exit(int code, Datum arg)
{
	sl_progress_end();
}

void
sl_progress_begin(Oid sequence)
{
	static bool ends_at_exit = false;

	if (slots.elements == NULL)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("widen_concurrently needs the library to be preloaded"),
			errhint(
				"Add seqlocal to shared_preload_libraries and restart the server, or use seqlocal.widen, which blocks the tables."));
	if (!ends_at_exit)
		before_shmem_exit(end_at_exit, 0);
	ends_at_exit = true;

	announced = 0;
	report =
		(Report){MyProcPid, MyDatabaseId, sequence, GetCurrentTimestamp()};
	for (int i = 0; mine == NULL && i < SL_MAX_CALLS; i++)
	{
		Slot *slot = (Slot *) slots.elements + i;

		SpinLockAcquire(&slot->mutex);
		if (slot->report.pid == 0)
		{
			slot->report = report;
			mine = slot;
		}
		SpinLockRelease(&slot->mutex);
	}
	if (mine == NULL)
		ereport(
			ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
			errmsg(
				"no more than %d calls of widen_concurrently can run at once",
				SL_MAX_CALLS));
}

/* Gives a notice when a phase first begins.  Returns the previous one. */
SlPhase
sl_progress_phase(SlPhase phase)
{
	SlPhase previous = report.phase;

	report.phase = phase;
	store_report();
	if (announced & (1 << phase))
		return previous;
	announced |= 1 << phase;

	if (phase == SL_PHASE_OUTRUN)
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg("writers change the tables faster than they are copied"),
			errdetail(
				"The copying goes on, and takes no lock until it has caught up."),
			errhint(
				"Wait for a quieter time, or call again with a lower vacuum_cost_delay or a longer max_stall."));
	else
		ereport(
			NOTICE, errmsg_internal("%s", phase_names[phase]),
			phase == SL_PHASE_STANDBY ?
				errhint(
					"If a standby lags on purpose, call again with seqlocal.widen_max_lag set to -1.") :
				0);
	return previous;
}

void
sl_progress_blocks(Oid relid, int64 done, int64 remaining)
{
	report.relid = relid;
	report.done = done;
	report.remaining = remaining;
	store_report();
}

void
sl_progress_tries(int64 tries)
{
	report.tries = tries;
	store_report();
}

void
sl_progress_publish(dsm_handle segment)
{
	(void) pg_atomic_exchange_u32(&mine->segment, segment);
}

/*
 * The segment of the call in a slot, if it is one in this database.  If the
 * slot changes hands meanwhile, the two may not belong together, so the caller
 * has to ask again once it has attached.
 */
dsm_handle
sl_progress_segment(int call)
{
	Slot *slot;
	dsm_handle segment;

	if (slots.elements == NULL)
		return DSM_HANDLE_INVALID;
	slot = (Slot *) slots.elements + call;
	segment = pg_atomic_read_u32(&slot->segment);
	pg_read_barrier();
	return slot->report.database == MyDatabaseId ? segment :
												   DSM_HANDLE_INVALID;
}

/* The calls in this database; see concurrently.sql. */
Datum
seqlocal_widen_calls(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	for (int i = 0; slots.elements != NULL && i < SL_MAX_CALLS; i++)
	{
		Slot *slot = (Slot *) slots.elements + i;
		Report row;

		SpinLockAcquire(&slot->mutex);
		row = slot->report;
		SpinLockRelease(&slot->mutex);
		if (row.database == MyDatabaseId)
		{
			Datum values[] = {ObjectIdGetDatum(row.sequence),
							  Int32GetDatum(row.pid),
							  TimestampTzGetDatum(row.started),
							  CStringGetTextDatum(phase_names[row.phase]),
							  ObjectIdGetDatum(row.relid),
							  Int64GetDatum(row.done),
							  Int64GetDatum(row.remaining),
							  Int64GetDatum(row.tries)};
			bool nulls[lengthof(values)] = {[4] = !OidIsValid(row.relid)};

			tuplestore_putvalues(result->setResult, result->setDesc, values,
								 nulls);
		}
	}
	return (Datum) 0;
}
