/*-------------------------------------------------------------------------
 *
 * node_ids.h
 *	  Seeing to it that no two nodes have the same number
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_NODE_IDS_H
#define SEQLOCAL_CITUS_NODE_IDS_H

#include "sequenceam.h"

extern void sl_citus_require_node_ids(bool of_all);
extern void sl_citus_check_node_ids(const SequenceAmCheckup *checkup);

#endif /* SEQLOCAL_CITUS_NODE_IDS_H */
