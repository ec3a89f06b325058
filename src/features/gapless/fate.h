/*-------------------------------------------------------------------------
 *
 * fate.h
 *	  What has become of a row that a number was drawn for
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_FATE_H
#define SEQLOCAL_GAPLESS_FATE_H

#include "core/executor/nodes.h"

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

extern bool sl_may_lose_rows(const ModifyTableState *node);
extern bool sl_is_in_do_update(const ModifyTableState *node);
extern SlProgress sl_progress_of(ModifyTableState *node, CmdType command);
extern SlRowFate sl_fate_of_row(ModifyTableState *node, SlRowPlace known,
								SlProgress then);
extern ResultRelInfo *sl_table_with_trigger(ModifyTableState *node,
											const Trigger *trigger);
extern bool sl_has_later_trigger(const ResultRelInfo *table,
								 const Trigger *trigger);

#endif /* SEQLOCAL_GAPLESS_FATE_H */
