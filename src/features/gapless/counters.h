/*-------------------------------------------------------------------------
 *
 * counters.h
 *	  Locking and storing a counter, with its table or without
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COUNTERS_H
#define SEQLOCAL_GAPLESS_COUNTERS_H

#include "nodes/pg_list.h"

#include "sequenceam.h"

/* sequenceam.h describes these. */
extern bool sl_lock_counter(Oid relid, const char *scope,
							SequenceAmPosition *position);
extern void sl_store_counter(Oid relid, const char *scope,
							 SequenceAmPosition position);

extern char *sl_counters_cure(Oid relid);
extern List *sl_sequences_drawn_from(void);

#endif /* SEQLOCAL_GAPLESS_COUNTERS_H */
