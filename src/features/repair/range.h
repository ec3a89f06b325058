/*-------------------------------------------------------------------------
 *
 * range.h
 *	  How much of its range a sequence has used
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPAIR_RANGE_H
#define SEQLOCAL_REPAIR_RANGE_H

#include "core/columns/limits.h"

/* How near a sequence is to one of its limits */
typedef struct SlUsage
{
	const SlLimit *limit;
	bool reached;	/* is the next value refused? */
	uint64 further; /* if not, how many more fit after the next */
	int hundredths; /* of a percent of the range, that are used */
} SlUsage;

extern List *sl_measure(SlSequenceInfo *info, const List *limits);
extern const SlUsage *sl_tightest(const List *usages);

#endif /* SEQLOCAL_REPAIR_RANGE_H */
