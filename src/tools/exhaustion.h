/*-------------------------------------------------------------------------
 *
 * exhaustion.h
 *	  What to tell the user of a sequence that is running out
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_EXHAUSTION_H
#define SEQLOCAL_EXHAUSTION_H

#include "tools/range.h"

extern void sl_check_exhaustion(const SequenceAmCheckup *checkup,
								const SlSubject *subject, const List *limits);

#endif /* SEQLOCAL_EXHAUSTION_H */
