/*-------------------------------------------------------------------------
 *
 * range.c
 *	  How much of its range a sequence has used, and what limits it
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

/*
 * Measures a sequence against one limit.  The range begins where the
 * sequence's does, or the column's if that is later.
 */
SlLimit *
sl_limit_at(const SlSequenceInfo *info, SlLimitKind kind,
			const SlColumn *column, int64 last)
{
	const SequenceAmState *options = &info->options;
	int64 step = options->increment;
	int64 first = step > 0 ? options->min : options->max;
	SlLimit *limit = palloc0(sizeof(SlLimit));
	int64 next;

	if (column != NULL)
		first = step > 0 ? Max(first, column->column.min) :
						   Min(first, column->column.max);
	*limit = (SlLimit){kind, column, last};
	limit->reached =
		!sl_info_next(info, true, &next) || sl_is_beyond(step, next, last);
	if (limit->reached)
		limit->hundredths = 10000;
	else
	{
		limit->further = sl_distance(next, last) / sl_stride(step);
		if (sl_is_beyond(step, next, first))
			limit->hundredths = (int) (10000.0L * sl_distance(first, next) /
									   (sl_distance(first, last) + 1.0L));
	}
	return limit;
}

/*
 * Returns a list of SlLimit.  If the sequence has scopes, its position becomes
 * that of the furthest.
 *
 * A sequence that cycles never runs out, but it can still outgrow a column.
 * One that is on the other side of zero from its START has been restarted
 * there to buy time, and will run into its own first ids.
 */
List *
sl_limits_of(SlSequenceInfo *info, const List *columns)
{
	const SequenceAmState *options = &info->options;
	int64 step = options->increment;
	const SlStore *store = sl_store_for(info->routine);
	int64 own = sl_limit_of(options);
	List *limits = NIL;
	ListCell *cell;

	if (store != NULL && !store->find_furthest(options, &info->position))
		return NIL;
	foreach(cell, columns)
	{
		const SlColumn *fed = lfirst(cell);
		int64 last = step > 0 ? fed->column.max : fed->column.min;

		if (fed->link != SL_DERIVED &&
			(!options->cycle || sl_is_beyond(step, own, last)))
			limits =
				lappend(limits, sl_limit_at(info, SL_COLUMN_LIMIT, fed, last));
	}
	if (options->cycle)
		return limits;

	limits = lappend(limits, sl_limit_at(info, SL_OWN_LIMIT, NULL, own));
	if (sl_is_beyond(step, 0, info->position.last_value) &&
		!sl_is_beyond(step, 0, options->start))
		limits =
			lappend(limits, sl_limit_at(info, SL_OLD_IDS, NULL,
										options->start - (step > 0 ? 1 : -1)));
	return limits;
}

/* The limit that the sequence comes to first, or NULL if it has none */
const SlLimit *
sl_tightest(const List *limits)
{
	const SlLimit *tightest = NULL;
	ListCell *cell;

	foreach(cell, limits)
	{
		const SlLimit *limit = lfirst(cell);

		if (tightest == NULL ||
			(limit->reached && tightest->reached ?
				 sl_distance(0, limit->last) < sl_distance(0, tightest->last) :
				 limit->reached || (!tightest->reached &&
									limit->further < tightest->further)))
			tightest = limit;
	}
	return tightest;
}

static char *
name_of(const SlSequenceInfo *info, const SlLimit *limit)
{
	if (limit->kind == SL_COLUMN_LIMIT)
		return sl_column_name(&limit->column->column);
	return pstrdup(limit->kind == SL_OLD_IDS   ? "START" :
				   info->options.increment > 0 ? "MAXVALUE" :
												 "MINVALUE");
}

/* The number of values that are left may be beyond any integer type. */
static Datum
values_left(const SlLimit *limit)
{
	Numeric half = int64_to_numeric((int64) (limit->further / 2));
	Numeric rest =
		int64_to_numeric((int64) (limit->further % 2) + !limit->reached);

	return DirectFunctionCall2(numeric_add,
							   DirectFunctionCall2(numeric_add,
												   NumericGetDatum(half),
												   NumericGetDatum(half)),
							   NumericGetDatum(rest));
}

static void
add_row(ReturnSetInfo *result, Oid relid, const SlSequenceInfo *info,
		const SlLimit *limit)
{
	Datum values[5] = {
		ObjectIdGetDatum(relid),
		DirectFunctionCall1(namein, CStringGetDatum(info->method))};
	bool nulls[lengthof(values)] = {false, false, true, true, true};

	if (limit != NULL)
	{
		values[2] = values_left(limit);
		values[3] =
			NumericGetDatum(int64_div_fast_to_numeric(limit->hundredths, 2));
		values[4] = CStringGetTextDatum(name_of(info, limit));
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
		add_row(result, relid, &info,
				info.has_position ? sl_tightest(sl_limits_of(
										&info, sl_columns_fed_by(relid))) :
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
	sl_for_each_sequence(InvalidOid, measure, measure_failed,
						 fcinfo->resultinfo);
	sl_set_may_wait(true);
	PG_RETURN_VOID();
}
