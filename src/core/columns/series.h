/*-------------------------------------------------------------------------
 *
 * series.h
 *	  Evenly spaced values, and which of them a column holds
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SERIES_H
#define SEQLOCAL_SERIES_H

#include "utils/relcache.h"

/* first, first + step, and so on, as far as last */
typedef struct SlSeries
{
	int64 first;
	int64 last;
	int64 step;
} SlSeries;

/* What to look for in a column */
typedef struct SlSearch
{
	SlSeries series;
	bool may_scan;	  /* even a large or foreign table? */
	bool unique_only; /* pass over a column without a unique index? */

	/* In place of a long scan, will the table's last pages do? */
	bool is_guess;

	/* Optional.  May change the series once the rows to be read are fixed. */
	void (*after_snapshot)(struct SlSearch *search);
} SlSearch;

/* The earliest and the latest member of a series that have been found */
typedef struct SlEnds
{
	bool found;
	int64 nearest;
	int64 furthest;
} SlEnds;

/* Does a series with this step come to "a" after "b"? */
static inline bool
sl_is_beyond(int64 step, int64 a, int64 b)
{
	return step > 0 ? a > b : a < b;
}

/* The size of a step, which for the lowest bigint is no bigint */
static inline uint64
sl_stride(int64 step)
{
	return step > 0 ? (uint64) step : -(uint64) step;
}

static inline uint64
sl_distance(int64 a, int64 b)
{
	return (uint64) Max(a, b) - (uint64) Min(a, b);
}

/* Takes account of a value, and returns whether it is in the series. */
static inline bool
sl_note_value(const SlSeries *series, int64 value, SlEnds *ends)
{
	int64 step = series->step;

	if (sl_is_beyond(step, series->first, value) ||
		sl_is_beyond(step, value, series->last) ||
		sl_distance(series->first, value) % sl_stride(step) != 0)
		return false;
	if (!ends->found || sl_is_beyond(step, ends->nearest, value))
		ends->nearest = value;
	if (!ends->found || sl_is_beyond(step, value, ends->furthest))
		ends->furthest = value;
	return ends->found = true;
}

#endif /* SEQLOCAL_SERIES_H */
