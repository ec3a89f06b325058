/*-------------------------------------------------------------------------
 *
 * exhaustion.h
 *	  What to tell the user of a sequence that is running out
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPAIR_EXHAUSTION_H
#define SEQLOCAL_REPAIR_EXHAUSTION_H

#include "features/repair/range.h"

extern void sl_check_exhaustion(const SequenceAmCheckup *checkup,
								const SlSequenceInfo *info,
								const List *limits);

#endif /* SEQLOCAL_REPAIR_EXHAUSTION_H */
