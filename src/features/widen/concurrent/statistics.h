/*-------------------------------------------------------------------------
 *
 * statistics.h
 *	  Carrying the planner's statistics over to what is made anew
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_STATISTICS_H
#define SEQLOCAL_WIDEN_STATISTICS_H

#include "features/widen/plan.h"

extern List *sl_widen_save_statistics(const SlWidening *plan);
extern void sl_widen_restore_statistics(const List *saved);

#endif /* SEQLOCAL_WIDEN_STATISTICS_H */
