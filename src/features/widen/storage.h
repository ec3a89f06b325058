/*-------------------------------------------------------------------------
 *
 * storage.h
 *	  Setting the rows of tables aside, and carrying them over
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_STORAGE_H
#define SEQLOCAL_WIDEN_STORAGE_H

#include "features/widen/plan.h"

extern List *sl_widen_stored_relations(const SlWidening *plan);
extern List *sl_widen_set_aside(const SlWidening *plan);
extern void sl_widen_prepare_copies(const SlWidening *plan,
									const List *stores);
extern void sl_widen_copy(const SlWidening *plan, const List *stores,
						  bool with_rows);

#endif /* SEQLOCAL_WIDEN_STORAGE_H */
