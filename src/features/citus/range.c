/*-------------------------------------------------------------------------
 *
 * range.c
 *	  The range of a worker's copy
 *
 * Whenever Citus sends a bigint sequence, and finds that the copy's bounds
 * are not those of the worker's range, it sets them and restarts the
 * sequence.  A method that tells the nodes apart by itself needs no range,
 * and its ids lie far beyond.  So while a copy has such a method we lift its
 * maximum, and keep that command from it.  Afterwards it returns to its
 * range, where it left off, since a restart would repeat ids and we may no
 * longer be there to prevent one.
 *
 * The copy itself remembers all this, since a worker can lose its group or
 * get another: the range in MINVALUE, the place in START, and that it has
 * left by a MAXVALUE of ours.
 *
 * Citus would refuse all this as commands, so it does not get to see them.
 * This mirrors its AlterSequenceMinMax.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"

#include "core/ddl/validate.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/state.h"
#include "features/citus/labels.h"
#include "features/citus/metadata.h"
#include "features/citus/range.h"
#include "lib/lock.h"

#define LIFTED_MAX (PG_INT64_MAX - 1)

/*
 * Snowflake will begin at the clock if it comes back, so the clock must have
 * passed its ids before their position is forgotten.  A draw or a crash can
 * have left that a little ahead.
 */
static void
wait_for_clock(const SlSequenceInfo *info)
{
	int64 own;
	int64 routed;

	for (int i = 0; sl_info_next(info, false, &own) &&
					sl_info_next(info, true, &routed) && routed == own;
		 i++)
	{
		if (i == 100)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sequence \"%s\" cannot leave access method \"%s\" yet",
					   get_rel_name(info->options.relid), info->method),
				errdetail("On this worker, its ids are ahead of the clock."));
		pg_usleep(10000);
		CHECK_FOR_INTERRUPTS();
	}
}

/* Is this a copy in its range, or with "lifted" one that has left it? */
static bool
is_copy(const SequenceAmState *options, bool lifted)
{
	return options->min > 1 && options->min % SL_CITUS_RANGE == 1 &&
		   (lifted ? options->max == LIFTED_MAX :
					 options->max - options->min == SL_CITUS_RANGE);
}

/* To be called before any sequence gets a method */
void
sl_citus_before_switch(Oid sequence, const char *method)
{
	bool returns = !sl_citus_needs_node_ids(method);
	SlSequenceInfo info;
	int64 last;
	int64 next;

	if (!sl_info_read(&info, sequence, SL_NO_POSITION) ||
		!is_copy(&info.options, returns))
		return;
	last = info.options.min + SL_CITUS_RANGE;
	LockRelationOid(sequence, SL_ALTER_LOCK);
	sl_release(sequence);
	if (!sl_info_read(&info, sequence, SL_POSITION) || !info.has_position)
		return;

	if (returns)
	{
		if (info.routine->peek != NULL)
			wait_for_clock(&info);
		sl_alter_sequence(
			sequence,
			list_make2(sl_sequence_option("maxvalue", last),
					   sl_sequence_option("restart", info.options.start)));
	}
	else
		sl_alter_sequence(
			sequence,
			list_make2(sl_sequence_option("maxvalue", LIFTED_MAX),
					   sl_sequence_option(
						   "start",
						   sl_info_next(&info, false, &next) ? next : last)));
}

/*
 * Is this the command that gives a copy its range, for one that must not be in
 * there?  Then the copy only learns of the range.  Citus gives that command
 * "-" for a text.
 */
bool
sl_citus_spare_range(const AlterSeqStmt *stmt, const char *text)
{
	SequenceAmState options;
	Oid sequence;
	int64 first;

	if (strcmp(text, "-") != 0 ||
		(first = sl_citus_group() * SL_CITUS_RANGE + 1) == 1)
		return false;
	sequence = RangeVarGetRelid(stmt->sequence, NoLock, true);
	if (!OidIsValid(sl_read_options(sequence, &options)) ||
		!sl_citus_needs_node_ids(sl_sequence_method(sequence)))
		return false;
	if (options.min != first)
		sl_alter_sequence(
			sequence, list_make3(sl_sequence_option("minvalue", first),
								 sl_sequence_option("maxvalue", LIFTED_MAX),
								 sl_sequence_option("start", first)));
	return true;
}
