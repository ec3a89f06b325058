/*-------------------------------------------------------------------------
 *
 * worker.h
 *	  A worker's copies of sequences
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_WORKER_H
#define SEQLOCAL_CITUS_WORKER_H

#include "nodes/pg_list.h"

extern void sl_citus_adopt(const List *changed, bool has_set_labels);

#endif /* SEQLOCAL_CITUS_WORKER_H */
