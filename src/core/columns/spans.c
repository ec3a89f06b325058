/*-------------------------------------------------------------------------
 *
 * spans.c
 *	  Sets of integers, each a list of ranges
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/columns/spans.h"

/* Appends a span, unless it is empty. */
List *
sl_add_span(List *spans, int64 low, int64 high)
{
	SlSpan *span;

	if (low > high)
		return spans;
	span = palloc(sizeof(SlSpan));
	*span = (SlSpan){low, high};
	return lappend(spans, span);
}

List *
sl_intersect_spans(const List *some, const List *others)
{
	List *common = NIL;
	ListCell *cell;
	ListCell *inner;

	foreach(cell, some)
	{
		const SlSpan *one = lfirst(cell);

		foreach(inner, others)
		{
			const SlSpan *other = lfirst(inner);

			common = sl_add_span(common, Max(one->low, other->low),
								 Min(one->high, other->high));
		}
	}
	return common;
}

static int
compare_lows(const ListCell *one, const ListCell *other)
{
	int64 a = ((const SlSpan *) lfirst(one))->low;
	int64 b = ((const SlSpan *) lfirst(other))->low;

	return (a > b) - (a < b);
}

/* Returns the bigints that are in none of the spans, in ascending order. */
List *
sl_complement_spans(const List *spans)
{
	List *sorted = list_copy(spans);
	List *gaps = NIL;
	int64 uncovered = PG_INT64_MIN;
	ListCell *cell;

	list_sort(sorted, compare_lows);
	foreach(cell, sorted)
	{
		const SlSpan *span = lfirst(cell);

		if (span->low > uncovered)
			gaps = sl_add_span(gaps, uncovered, span->low - 1);
		if (span->high == PG_INT64_MAX)
			return gaps;
		uncovered = Max(uncovered, span->high + 1);
	}
	return sl_add_span(gaps, uncovered, PG_INT64_MAX);
}
