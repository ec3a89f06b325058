/*-------------------------------------------------------------------------
 *
 * collisions.h
 *	  Which rows lie in a sequence's way, and whether to move it past them
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPAIR_COLLISIONS_H
#define SEQLOCAL_REPAIR_COLLISIONS_H

#include "core/columns/reader.h"
#include "core/dispatch/info.h"

typedef struct SlSurvey
{
	SlSubject *subject;
	List *columns; /* of SlColumn */
	bool may_scan;

	/*
	 * Count only the values that the sequence would really issue?  Otherwise
	 * a row between two of its steps counts for the later one.
	 */
	bool exact;

	/* Called for a column that is not read, with the obstacle or the error */
	void (*skipped)(struct SlSurvey *survey, const SlColumn *column,
					SlObstacle obstacle, const ErrorData *error);
	void *arg;
} SlSurvey;

/* The rows that lie ahead of a sequence */
typedef struct SlAhead
{
	SlEnds ends;
	uint64 room; /* how many values come before the nearest */
	const SlColumn *nearest_in;
	const SlColumn *furthest_in;
} SlAhead;

extern bool sl_survey_column(SlSurvey *survey, const SlColumn *column,
							 SlSearch *search, SlEnds *ends);
extern SlAhead sl_look_ahead(SlSurvey *survey);
extern SlEnds sl_look_behind(SlSurvey *survey);
extern bool sl_find_better_place(SlSurvey *survey, const SlAhead *ahead,
								 int64 *row);
extern int64 sl_value_to_pass(const SlSubject *subject, int64 row);

#endif /* SEQLOCAL_REPAIR_COLLISIONS_H */
