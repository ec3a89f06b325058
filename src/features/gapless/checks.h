/*-------------------------------------------------------------------------
 *
 * checks.h
 *	  Comparing the numbers in a sequence's tables with its counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_CHECKS_H
#define SEQLOCAL_GAPLESS_CHECKS_H

#include "core/columns/reader.h"

extern List *sl_lagging_scopes(SlComparison *comparison);
extern void sl_check_numbers(const SequenceAmCheckup *checkup,
							 SlComparison *comparison);

#endif /* SEQLOCAL_GAPLESS_CHECKS_H */
