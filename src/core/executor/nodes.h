/*-------------------------------------------------------------------------
 *
 * nodes.h
 *	  The running plan nodes that write rows, and where their rows are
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
extern void sl_keep_rows(ModifyTableState *node);
extern void sl_keep_row_of_trigger(ModifyTableState *node,
								   TupleTableSlot *slot);
extern SlRowPlace sl_locate_old_row(ModifyTableState *node, Oid relid);
extern SlRowPlace sl_locate_row(ModifyTableState *node);

#endif /* SEQLOCAL_NODES_H */
