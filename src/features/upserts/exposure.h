/*-------------------------------------------------------------------------
 *
 * exposure.h
 *	  Who may have seen a value that was drawn for a conflicting row
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_UPSERTS_EXPOSURE_H
#define SEQLOCAL_UPSERTS_EXPOSURE_H

#include "core/executor/conflict.h"

extern bool sl_value_may_be_kept(ModifyTableState *node, SlConflict *conflict);

#endif /* SEQLOCAL_UPSERTS_EXPOSURE_H */
