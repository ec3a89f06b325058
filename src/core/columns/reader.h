/*-------------------------------------------------------------------------
 *
 * reader.h
 *	  Finding the ends of a column's values, as a query would
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_READER_H
#define SEQLOCAL_READER_H

#include "core/columns/feeds.h"
#include "core/columns/series.h"
#include "core/dispatch/info.h"

typedef enum SlObstacle
{
	SL_NO_OBSTACLE,

	/* No role can compare the column with its sequence. */
	SL_IS_DERIVED,
	SL_IS_OVERRIDDEN,
	SL_IS_REPLACED,
	SL_IS_VIEW,
	SL_IS_OTHER_TEMP,
	SL_WRONG_TYPE,

	/* This call cannot. */
	SL_NO_PRIVILEGE,
	SL_ROW_SECURITY,
	SL_FOREIGN_OWNER,
	SL_KEEPER_ABSENT,
	SL_FORCED_SECURITY,
	SL_OLD_SNAPSHOT,
	SL_UNLOGGED,
	SL_LONG_SCAN
} SlObstacle;

#define sl_is_incomparable(obstacle)                                          \
	((obstacle) >= SL_IS_DERIVED && (obstacle) <= SL_WRONG_TYPE)

/* Why a column is passed over if sl_column_is_trusted says no */
#define SL_UNTRUSTED_OWNER "Its owner may not set the sequence."

/* A sequence, and the columns that a tool is comparing it with */
typedef struct SlComparison
{
	SlSequenceInfo *info;
	List *columns; /* of SlColumn */
	int64 last;	   /* the furthest value that the sequence may be moved to */
	bool
		is_stuck; /* are its next values refused, though later ones are not? */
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

extern bool sl_holds_rows(const SlColumn *column);
extern const SlColumn *sl_root_of(const SlColumn *column);
extern SlObstacle sl_check_column_access(const SlColumn *column);
extern void sl_read_locked(Relation rel, int16 attnum, SlSearch *search,
						   SlEnds *ends);
extern bool sl_compare_column(SlComparison *comparison, const SlColumn *column,
							  SlSearch *search, SlEnds *ends);
extern char *sl_describe_obstacle(SlObstacle obstacle);
extern char *sl_describe_unread(const SlColumn *column, SlObstacle obstacle,
								const ErrorData *error);

#endif /* SEQLOCAL_READER_H */
