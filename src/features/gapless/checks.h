/*-------------------------------------------------------------------------
 *
 * checks.h
 *	  health's checks for a sequence with counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_CHECKS_H
#define SEQLOCAL_GAPLESS_CHECKS_H

#include "core/columns/reader.h"

extern void sl_check_numbers(const SequenceAmCheckup *checkup,
							 SlComparison *comparison);

#endif /* SEQLOCAL_GAPLESS_CHECKS_H */
