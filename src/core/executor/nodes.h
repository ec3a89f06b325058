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

/* What a node had done when a value was drawn for its present row */
typedef struct SlProgress
{
	CmdType command; /* that the value is for, or CMD_UNKNOWN for any */
	uint64 processed;
	double actions; /* of that kind, that a MERGE has carried out */
	double rechecks;
} SlProgress;

typedef enum SlRowFate
{
	SL_ROW_WRITTEN,
	SL_ROW_UNUSED, /* nobody has kept it */
	SL_ROW_DROPPED /* perhaps by code that has stored it elsewhere */
} SlRowFate;

extern List *sl_running_nodes(bool outer_queries_too);
extern bool sl_has_on_conflict(const ModifyTableState *node);
extern bool sl_may_lose_rows(const ModifyTableState *node);
extern bool sl_is_in_do_update(const ModifyTableState *node);
extern void sl_keep_rows(ModifyTableState *node);
extern void sl_keep_row_of_trigger(ModifyTableState *node,
								   TupleTableSlot *slot);
extern SlRowPlace sl_locate_row(ModifyTableState *node, SlRowPlace known);
extern SlProgress sl_progress_of(ModifyTableState *node, CmdType command);
extern SlRowFate sl_fate_of_row(ModifyTableState *node, SlRowPlace known,
								SlProgress then);
extern ResultRelInfo *sl_table_with_trigger(ModifyTableState *node,
											const Trigger *trigger);
extern bool sl_has_later_trigger(const ResultRelInfo *table,
								 const Trigger *trigger);

#endif /* SEQLOCAL_NODES_H */
