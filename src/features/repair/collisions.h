/*-------------------------------------------------------------------------
 *
 * collisions.h
 *	  Which rows lie in a sequence's way, and whether to move it past them
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPAIR_COLLISIONS_H
#define SEQLOCAL_REPAIR_COLLISIONS_H

#include "core/columns/limits.h"
#include "core/columns/reader.h"

/* The rows that lie ahead of a sequence */
typedef struct SlAhead
{
	SlEnds ends;
	uint64 room; /* how many values come before the nearest */
	const SlColumn *nearest_in;
	const SlColumn *furthest_in;
} SlAhead;

extern const SlLimit *sl_bound_comparison(SlComparison *comparison,
										  const List *limits);
extern const SlColumn *sl_look_past_limit(SlComparison *comparison);
extern SlAhead sl_look_ahead(SlComparison *comparison);
extern SlEnds sl_look_behind(SlComparison *comparison);
extern bool sl_find_better_place(SlComparison *comparison,
								 const SlAhead *ahead, int64 *row);
extern int64 sl_value_to_pass(const SlSequenceInfo *info, int64 row,
							  int64 last);

#endif /* SEQLOCAL_REPAIR_COLLISIONS_H */
