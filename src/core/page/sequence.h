/*-------------------------------------------------------------------------
 *
 * sequence.h
 *	  Filling an SlSequence, and its part in a transaction
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SEQUENCE_H
#define SEQLOCAL_SEQUENCE_H

#include "core/page/types.h"

extern Oid sl_read_options(Oid relid, SequenceAmState *options);
extern bool sl_sequence_read(SlSequence *seq, Oid relid);
extern void sl_lock_and_read(SlSequence *seq, Oid relid);
extern void sl_sequence_begin(SlSequence *seq);
extern void sl_sequence_publish(SlSequence *seq);
extern void sl_sequence_end(SlSequence *seq);

#endif /* SEQLOCAL_SEQUENCE_H */
