/*-------------------------------------------------------------------------
 *
 * fate.h
 *	  Whether an UPDATE or MERGE has written the row that it drew for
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

extern SlProgress sl_progress_of(ModifyTableState *node, CmdType command);
extern bool sl_row_was_written(ModifyTableState *node, SlProgress then);

#endif /* SEQLOCAL_GAPLESS_FATE_H */
