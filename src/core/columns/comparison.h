/*-------------------------------------------------------------------------
 *
 * comparison.h
 *	  Reading a sequence's columns, past those that cannot be read
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_COMPARISON_H
#define SEQLOCAL_COMPARISON_H

#include "core/columns/reader.h"
#include "core/dispatch/info.h"

/* A sequence, and the columns that a tool is comparing it with */
typedef struct SlComparison
{
	SlSequenceInfo *info;
	List *columns; /* of SlColumn */
	bool may_scan;

	/*
	 * Count only the values that the sequence would really issue?  Otherwise
	 * a row between two of its steps counts for the later one.
	 */
	bool exact;

	/* Called for a column that is not read, with the obstacle or the error */
	void (*skipped)(struct SlComparison *comparison, const SlColumn *column,
					SlObstacle obstacle, const ErrorData *error);
	void *arg;
} SlComparison;

extern bool sl_compare_column(SlComparison *comparison, const SlColumn *column,
							  SlSearch *search, SlEnds *ends);

#endif /* SEQLOCAL_COMPARISON_H */
