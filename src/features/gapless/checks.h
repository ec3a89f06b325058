/*-------------------------------------------------------------------------
 *
 * checks.h
 *	  Comparing the numbers in a sequence's tables with its counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_CHECKS_H
#define SEQLOCAL_GAPLESS_CHECKS_H

#include "features/repair/collisions.h"

/* A scope whose counter has yet to issue a number that a row holds */
typedef struct SlLag
{
	const char *scope;
	SlPosition position;
	int64 row;
} SlLag;

extern List *sl_lagging_scopes(SlSurvey *survey);
extern void sl_check_ledger(const SequenceAmCheckup *checkup,
							SlSurvey *survey);

#endif /* SEQLOCAL_GAPLESS_CHECKS_H */
