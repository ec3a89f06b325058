/*-------------------------------------------------------------------------
 *
 * untied.h
 *	  Narrow columns that hold a sequence's ids without a foreign key
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_UNTIED_H
#define SEQLOCAL_UNTIED_H

#include "core/columns/feeds.h"
#include "core/dispatch/info.h"

/* One search can serve many sequences, and then reads each column once. */
typedef struct SlUntiedSearch
{
	MemoryContext context; /* which lasts as long as the search */
	bool may_scan;

	/* For untied.c: the smallint columns and the integer ones */
	bool is_listed[2];
	List *candidates[2];
} SlUntiedSearch;

typedef struct SlUntied
{
	const SlColumn *column;
	int64 top; /* its largest value */
	bool is_generated;
} SlUntied;

extern List *sl_find_untied(SlUntiedSearch *search, const SlSequenceInfo *info,
							const List *columns, int *unread);

#endif /* SEQLOCAL_UNTIED_H */
