/*-------------------------------------------------------------------------
 *
 * flow.h
 *	  Which columns of a written row a call's value goes to
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_FLOW_H
#define SEQLOCAL_FLOW_H

#include "nodes/execnodes.h"

extern Bitmapset *sl_columns_of_call(ModifyTableState *node, const Node *call);
extern const MergeAction *sl_action_of_call(ModifyTableState *node,
											const Node *call);
extern TupleTableSlot *sl_row_of_source(ModifyTableState *node);
extern bool sl_is_whole_column(ModifyTableState *node, const Node *call,
							   int column);

#endif /* SEQLOCAL_FLOW_H */
