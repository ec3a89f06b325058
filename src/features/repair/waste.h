/*-------------------------------------------------------------------------
 *
 * waste.h
 *	  Why a sequence has issued far more ids than there are rows
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPAIR_WASTE_H
#define SEQLOCAL_REPAIR_WASTE_H

#include "core/dispatch/info.h"

extern const char *sl_remark_on_waste(const SlSequenceInfo *info,
									  const List *columns);

#endif /* SEQLOCAL_REPAIR_WASTE_H */
