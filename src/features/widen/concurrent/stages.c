/*-------------------------------------------------------------------------
 *
 * stages.c
 *	  Getting the shadows ready for the switch
 *
 * Each shadow is copied, then indexed, then compared.  One that has to start
 * over goes through these stages again by itself, while the others stay as
 * they are.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/timestamp.h"

#include "features/widen/concurrent/call.h"
#include "features/widen/concurrent/progress.h"
#include "features/widen/concurrent/throttle.h"
#include "features/widen/concurrent/yield.h"
#include "lib/attempt.h"

/*
 * How many blocks we expect to copy under the locks, for each ms of max_stall
 */
#define BLOCKS_PER_MS 2

void
sl_widen_call_begin_capture(SlWidenCall *call)
{
	int count = list_length(call->shadows);
	Oid *tables = palloc(count * sizeof(Oid));
	BlockNumber *sizes = palloc(count * sizeof(BlockNumber));
	SlDirty *dirty;

	for (int i = 0; i < count; i++)
	{
		const SlShadow *shadow = list_nth(call->shadows, i);

		tables[i] = shadow->table;
		sizes[i] = shadow->blocks;
	}
	dirty = sl_capture_begin(tables, sizes, count);
	for (int i = 0; i < count; i++)
	{
		((SlShadow *) list_nth(call->shadows, i))->dirty = &dirty[i];
		sl_dirty_mark_all(&dirty[i], sizes[i]);
	}
	call->is_capturing = true;
	call->few_blocks =
		Max((int64) BLOCKS_PER_MS * call->stall.limit, SL_HARDLY_ANY);
}

/* How many blocks the shadows are behind */
int64
sl_widen_call_dirty_blocks(const SlWidenCall *call)
{
	int64 count = 0;
	ListCell *cell;

	foreach(cell, call->shadows)
	{
		const SlShadow *shadow = lfirst(cell);

		count += sl_dirty_count(shadow->dirty, shadow->blocks);
	}
	return count;
}

static void
report_blocks(const SlWidenCall *call, const SlShadow *present)
{
	int64 dirty = sl_widen_call_dirty_blocks(call);
	int64 all = 0;
	ListCell *cell;

	foreach(cell, call->shadows)
		all += ((SlShadow *) lfirst(cell))->blocks;
	sl_progress_blocks(present->table, Max(all - dirty, 0), dirty);
}

/* Small tables share a transaction. */
static void
pass_for_a_while(void *arg)
{
	SlWidenCall *call = arg;
	TimestampTz until = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
													call->common.batch_ms);
	SlShadow *shadow;
	bool goes_on;

	sl_throttle(true);
	do
	{
		shadow = linitial(call->passing);
		goes_on = sl_shadow_visit(shadow, sl_mirror, NULL);
		if (goes_on && !sl_mirror_has_passed(shadow))
			break;
		call->passing = list_delete_first(call->passing);
	} while (goes_on && call->passing != NIL && GetCurrentTimestamp() < until);
	report_blocks(call, shadow);
}

/* Copies the dirty blocks of some shadows once.  Uses the list up. */
static void
make_pass(SlWidenCall *call, List *shadows)
{
	ListCell *cell;

	foreach(cell, shadows)
		sl_mirror_begin_pass(lfirst(cell));
	for (call->passing = shadows; call->passing != NIL;)
	{
		sl_wait_for_standbys();
		sl_widen_call_transact(call, pass_for_a_while);
	}
}

static void
add_index(void *arg)
{
	SlShadow *shadow = arg;

	if (!sl_shadow_add_index(shadow))
		shadow->stage = SL_SHADOW_INDEXED;
}

static void
add_index_yielding(void *shadow)
{
	sl_run_yielding(add_index, shadow);
}

static void
list_indexes(SlVisit *visit)
{
	MemoryContextSwitchTo(TopTransactionContext);
	*(List **) visit->arg = RelationGetIndexList(visit->table);
}

/* A build leaves out the versions that are dead by now, as a batch does. */
static void
prepare_build(SlVisit *visit)
{
	visit->map.state.horizon = visit->horizon;
	list_indexes(visit);
}

/*
 * The table is not locked while an index is built.  If it is truncated then,
 * its toasted values vanish, and if the index is dropped, so may its function.
 * Such an error is no reason to give up.  But if another index has taken its
 * name, we cannot tell what to build.
 */
static void
index_shadow(void *arg)
{
	SlShadow *shadow = ((SlWidenCall *) arg)->shadow;
	List *before;
	List *after;
	ErrorData *error;

	sl_throttle(true);
	if (!sl_mirror_all(shadow, false) ||
		!sl_shadow_visit(shadow, prepare_build, &before))
		return;
	error = sl_catch(add_index_yielding, shadow, SL_ANY_ERROR);
	if (error == NULL || !sl_shadow_visit(shadow, list_indexes, &after) ||
		!equal(before, after))
		return;

	/* A lack of shared memory for the workers looks like a full disk. */
	if (shadow->workers != 0 && error->filename != NULL &&
		strcmp(error->filename, "dsm_impl.c") == 0)
	{
		shadow->workers = 0;
		return;
	}
	if (error->sqlerrcode != ERRCODE_DISK_FULL &&
		list_difference_oid(after, shadow->old_indexes) != NIL)
		sl_widen_report_change(
			psprintf("the indexes of %s", shadow->description));
	ReThrowError(error);
}

static void
compare_shadow(void *arg)
{
	SlWidenCall *call = arg;
	SlVerdict result;

	sl_throttle(true);
	result = sl_shadow_compare(call->shadow);
	if (result == SL_COPY_AGREES)
		call->shadow->stage = SL_SHADOW_COMPARED;
	if ((call->differs = result == SL_COPY_DIFFERS))
		sl_shadow_empty(call->shadow);
}

/* Both steps begin with a pass of their own, which one before keeps short. */
static void
advance(SlWidenCall *call, SlShadow *shadow)
{
	SlShadowStage stage = shadow->stage;

	make_pass(call, list_make1(shadow));
	if (shadow->stage != stage)
		return;
	call->shadow = shadow;
	sl_widen_call_transact(call, stage == SL_SHADOW_COPIED ? index_shadow :
															 compare_shadow);
	if (call->differs)
		ereport(
			ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("the copy of %s differs from it", shadow->description),
			errdetail(
				"Nothing has been widened, and that copy was discarded."),
			errhint(
				"Something may have changed the rows without firing triggers."));
}

static List *
shadows_at(const SlWidenCall *call, SlShadowStage stage)
{
	List *shadows = NIL;
	ListCell *cell;

	foreach(cell, call->shadows)
	{
		if (((SlShadow *) lfirst(cell))->stage == stage)
			shadows = lappend(shadows, lfirst(cell));
	}
	return shadows;
}

static bool
is_ready(const SlWidenCall *call)
{
	ListCell *cell;

	foreach(cell, call->shadows)
	{
		if (((SlShadow *) lfirst(cell))->stage != SL_SHADOW_COMPARED)
			return false;
	}
	return true;
}

static void
advance_all(SlWidenCall *call, SlShadowStage stage)
{
	ListCell *cell;

	foreach(cell, call->shadows)
	{
		while (((SlShadow *) lfirst(cell))->stage == stage)
			advance(call, lfirst(cell));
	}
}

/* Takes every shadow through all the stages. */
void
sl_widen_call_make_ready(SlWidenCall *call)
{
	ListCell *cell;

	while (!is_ready(call))
	{
		(void) sl_progress_phase(SL_PHASE_COPYING);
		make_pass(call, shadows_at(call, SL_SHADOW_NEW));
		foreach(cell, call->shadows)
		{
			SlShadow *shadow = lfirst(cell);

			if (shadow->stage == SL_SHADOW_NEW && sl_mirror_has_passed(shadow))
				shadow->stage = SL_SHADOW_COPIED;
		}
		(void) sl_progress_phase(SL_PHASE_INDEXING);
		advance_all(call, SL_SHADOW_COPIED);
		(void) sl_progress_phase(SL_PHASE_COMPARING);
		advance_all(call, SL_SHADOW_INDEXED);
	}
}

/*
 * Makes passes for as long as they gain much.  Returns false if a shadow has
 * had to start over.
 */
bool
sl_widen_call_catch_up(SlWidenCall *call)
{
	int64 behind = sl_widen_call_dirty_blocks(call);
	int64 before;

	do
	{
		before = behind;
		make_pass(call, list_copy(call->shadows));
		if (!is_ready(call))
			return false;
		behind = sl_widen_call_dirty_blocks(call);
	} while (behind > SL_HARDLY_ANY &&
			 behind < (behind <= call->few_blocks ? before / 2 :
													before - before / 10));
	return true;
}
