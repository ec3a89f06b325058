/*-------------------------------------------------------------------------
 *
 * spans.h
 *	  Sets of integers, each a list of ranges
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SPANS_H
#define SEQLOCAL_SPANS_H

#include "nodes/pg_list.h"

/* The integers from low to high.  Those of one list may overlap. */
typedef struct SlSpan
{
	int64 low;
	int64 high;
} SlSpan;

#define sl_all_integers() sl_add_span(NIL, PG_INT64_MIN, PG_INT64_MAX)

extern List *sl_add_span(List *spans, int64 low, int64 high);
extern List *sl_intersect_spans(const List *some, const List *others);
extern List *sl_complement_spans(const List *spans);

#endif /* SEQLOCAL_SPANS_H */
