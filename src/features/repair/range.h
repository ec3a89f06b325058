/*-------------------------------------------------------------------------
 *
 * range.h
 *	  How much of its range a sequence has used, and what limits it
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPAIR_RANGE_H
#define SEQLOCAL_REPAIR_RANGE_H

#include "core/columns/feeds.h"
#include "core/dispatch/info.h"

typedef enum SlLimitKind
{
	SL_OWN_LIMIT,	 /* MAXVALUE or MINVALUE */
	SL_COLUMN_LIMIT, /* a column's type */
	SL_OLD_IDS		 /* the ids that it issued before it was set back */
} SlLimitKind;

typedef struct SlLimit
{
	SlLimitKind kind;
	const SlColumn *column; /* NULL if it concerns none */
	int64 last;				/* the last value that is within it */
	bool reached;			/* is the next value beyond that? */
	uint64 further;			/* if not, how many more fit after the next */
	int hundredths;			/* of a percent of the range, that are used */
} SlLimit;

extern SlLimit *sl_limit_at(const SlSequenceInfo *info, SlLimitKind kind,
							const SlColumn *column, int64 last);
extern List *sl_limits_of(SlSequenceInfo *info, const List *columns);
extern const SlLimit *sl_tightest(const List *limits);

#endif /* SEQLOCAL_REPAIR_RANGE_H */
