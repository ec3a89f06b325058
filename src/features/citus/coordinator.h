/*-------------------------------------------------------------------------
 *
 * coordinator.h
 *	  What the coordinator tells the other nodes, and asks them
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_COORDINATOR_H
#define SEQLOCAL_CITUS_COORDINATOR_H

#include "nodes/pg_list.h"

#include "sequenceam.h"

extern void sl_citus_report_store(const char *table, const char *sequence,
								  const char *method);
extern void sl_citus_publish(const List *changed, bool has_set_labels);
extern void sl_citus_check(const SequenceAmCheckup *checkup);

#endif /* SEQLOCAL_CITUS_COORDINATOR_H */
