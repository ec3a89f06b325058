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
								SlSequenceInfo *info, const List *columns,
								const List *limits);
extern char *sl_widening_cure(const char *sequence, const List *columns,
							  const SlColumn *also);

#endif /* SEQLOCAL_REPAIR_EXHAUSTION_H */
