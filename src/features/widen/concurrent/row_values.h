/*-------------------------------------------------------------------------
 *
 * row_values.h
 *	  Whole rows that the application has in memory during the switch
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_ROW_VALUES_H
#define SEQLOCAL_WIDEN_ROW_VALUES_H

#include "features/widen/plan.h"

extern void sl_widen_refuse_row_holders(SlWidening *plan);
extern void sl_widen_warn_of_row_values(void);

#endif /* SEQLOCAL_WIDEN_ROW_VALUES_H */
