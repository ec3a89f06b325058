/*-------------------------------------------------------------------------
 *
 * nodes.h
 *	  What the running plan nodes that write rows are doing
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_NODES_H
#define SEQLOCAL_NODES_H

#include "nodes/execnodes.h"

/* Where a row is, on its way into a table */
typedef struct SlRowPlace
{
	ResultRelInfo *table;
	TupleTableSlot *slot;
} SlRowPlace;

extern List *sl_running_nodes(bool outer_queries_too);
extern bool sl_has_on_conflict(const ModifyTableState *node);
extern bool sl_may_lose_rows(const ModifyTableState *node);
extern bool sl_triggers_may_drop(const ModifyTableState *node);
extern bool sl_is_in_do_update(const ModifyTableState *node);
extern SlRowPlace sl_locate_row(ModifyTableState *node, SlRowPlace known);
extern bool sl_row_was_written(ModifyTableState *node, SlRowPlace known,
							   uint64 processed);
extern ResultRelInfo *sl_table_with_trigger(ModifyTableState *node,
											const Trigger *trigger);
extern bool sl_has_later_trigger(const ResultRelInfo *table,
								 const Trigger *trigger);

#endif /* SEQLOCAL_NODES_H */
