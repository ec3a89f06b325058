/*-------------------------------------------------------------------------
 *
 * range.c
 *	  How much of its range a sequence has used
 *
 * This goes by the catalogs and the position, and reads no table.  It serves
 * the view seqlocal.metrics, and health's check for nearly_exhausted.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/numeric.h"

#include "core/columns/series.h"
#include "features/repair/range.h"
#include "lib/arguments.h"
#include "lib/catalog.h"
#include "lib/lock.h"

PG_FUNCTION_INFO_V1(seqlocal_metrics);

/* A sequence that is used up has not reached the limits beyond its own. */
static SlUsage *
usage_of(const SlSequenceInfo *info, const SlLimit *limit)
{
	int64 step = info->options.increment;
	SlUsage *usage = palloc0(sizeof(SlUsage));
	int64 next;

	usage->limit = limit;
	if (sl_info_next(info, true, &next))
		usage->reached = sl_refuses(limit, step, next);
	else
	{
		next = info->position.last_value;
		usage->reached =
			!sl_is_beyond(step, limit->last, sl_limit_of(&info->options));
	}
	if (usage->reached)
		usage->hundredths = 10000;
	else
	{
		usage->further = sl_distance(next, limit->last) / sl_stride(step);
		if (sl_is_beyond(step, next, limit->first))
			usage->hundredths =
				(int) (10000.0L * sl_distance(limit->first, next) /
					   (sl_distance(limit->first, limit->last) + 1.0L));
	}
	return usage;
}

/*
 * Returns an SlUsage for each limit that a sequence has reached or will.  If
 * it has scopes, its position becomes that of the furthest.
 */
List *
sl_measure(SlSequenceInfo *info, const List *limits)
{
	const SlStore *store = sl_store_for(info->routine);
	List *usages = NIL;
	int64 next;
	ListCell *cell;

	if (store != NULL &&
		!store->find_furthest(&info->options, &info->position))
		return NIL;
	if (!sl_info_next(info, true, &next))
		next = info->position.last_value;
	foreach(cell, limits)
	{
		if (sl_will_meet(lfirst(cell), info->options.increment, next))
			usages = lappend(usages, usage_of(info, lfirst(cell)));
	}
	return usages;
}

static bool
is_tighter(const SlUsage *one, const SlUsage *other)
{
	if (one->reached && other->reached)
		return sl_distance(0, one->limit->last) <
			   sl_distance(0, other->limit->last);
	return one->reached || (!other->reached && one->further < other->further);
}

/* The limit that the sequence comes to first, or NULL if it has none */
const SlUsage *
sl_tightest(const List *usages)
{
	const SlUsage *tightest = NULL;
	ListCell *cell;

	foreach(cell, usages)
	{
		if (tightest == NULL || is_tighter(lfirst(cell), tightest))
			tightest = lfirst(cell);
	}
	return tightest;
}

/* A column whose type is the limit goes by its bare name. */
static char *
name_of(const SlSequenceInfo *info, const SlLimit *limit)
{
	if (limit->kind == SL_TYPE_LIMIT)
		return sl_column_name(&limit->column->column);
	return sl_limit_name(limit, info->options.increment);
}

/* The number of values that are left may be beyond any integer type. */
static Datum
values_left(const SlUsage *usage)
{
	Numeric half = int64_to_numeric((int64) (usage->further / 2));
	Numeric rest =
		int64_to_numeric((int64) (usage->further % 2) + !usage->reached);

	return DirectFunctionCall2(numeric_add,
							   DirectFunctionCall2(numeric_add,
												   NumericGetDatum(half),
												   NumericGetDatum(half)),
							   NumericGetDatum(rest));
}

static void
add_row(ReturnSetInfo *result, Oid relid, const SlSequenceInfo *info,
		const SlUsage *usage)
{
	Datum values[5] = {
		ObjectIdGetDatum(relid),
		DirectFunctionCall1(namein, CStringGetDatum(info->method))};
	bool nulls[lengthof(values)] = {false, false, true, true, true};

	if (usage != NULL)
	{
		values[2] = values_left(usage);
		values[3] =
			NumericGetDatum(int64_div_fast_to_numeric(usage->hundredths, 2));
		values[4] = CStringGetTextDatum(name_of(info, usage->limit));
		memset(nulls, 0, sizeof(nulls));
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

static void
measure(Oid relid, void *result)
{
	SlSequenceInfo info;

	if (sl_info_read(&info, relid,
					 sl_may_monitor(relid) ? SL_POSITION_IF_FREE :
											 SL_NO_POSITION))
		add_row(
			result, relid, &info,
			info.has_position ?
				sl_tightest(sl_measure(
					&info, sl_limits_of(&info, sl_columns_fed_by(relid)))) :
				NULL);
}

static void
measure_failed(Oid relid, const ErrorData *error, void *result)
{
	add_row(result, relid,
			&(SlSequenceInfo){.method = sl_sequence_method(relid)}, NULL);
}

/* A scrape must not wait, so a sequence that is locked has nulls. */
Datum
seqlocal_metrics(PG_FUNCTION_ARGS)
{
	InitMaterializedSRF(fcinfo, 0);
	sl_set_may_wait(false);
	sl_for_each_sequence(sl_sequences_to_tend(InvalidOid, true), measure,
						 measure_failed, fcinfo->resultinfo);
	sl_set_may_wait(true);
	PG_RETURN_VOID();
}
