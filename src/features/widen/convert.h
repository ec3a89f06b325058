/*-------------------------------------------------------------------------
 *
 * convert.h
 *	  Giving a row the types that its table has once it is wide
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_CONVERT_H
#define SEQLOCAL_WIDEN_CONVERT_H

#include "access/htup_details.h"
#include "nodes/execnodes.h"

/* Where a column gets its value from */
typedef struct SlSource
{
	int index;		 /* among the old columns; negative for a dropped one */
	int narrow_size; /* in bytes, if it was a narrow integer; otherwise zero */
	Expr *conversion; /* of a CaseTestExpr, for any other change of type */
	bool is_newly_not_null;
} SlSource;

typedef struct SlConverter
{
	TupleDesc from;
	TupleDesc to;
	const SlSource *sources;
	const char *description;
	ExprContext *context;
	ExprState **states;

	/* The last row, as it was and as it has become */
	Datum *old_values;
	bool *old_nulls;
	Datum *values;
	bool *nulls;
} SlConverter;

extern SlSource *sl_widen_find_sources(TupleDesc from, TupleDesc to,
									   const char *description);
extern SlConverter *sl_widen_converter(TupleDesc from, TupleDesc to,
									   const SlSource *sources,
									   const char *description,
									   EState *estate);
extern void sl_widen_convert(SlConverter *converter, HeapTuple row);
extern Datum sl_widen_cast(const SlConverter *converter, int column,
						   Datum value);

#endif /* SEQLOCAL_WIDEN_CONVERT_H */
