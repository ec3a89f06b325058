/*-------------------------------------------------------------------------
 *
 * position.h
 *	  Reading and setting a sequence's position without drawing
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_POSITION_H
#define SEQLOCAL_POSITION_H

#include "core/page/sequence.h"

typedef SequenceAmPosition SlPosition;

extern SlPosition sl_position_read(SlSequence *seq);
extern void sl_position_write(SlSequence *seq, SlPosition position,
							  int64 log_cnt);
extern void sl_position_set(SlSequence *seq, SlPosition position);
extern SlPosition sl_position_seal(SlSequence *seq);
extern bool sl_position_beyond(const SequenceAmState *options, int64 value,
							   SlPosition *position);
extern bool sl_position_advance(SlSequence *seq, int64 value, int64 log_ahead,
								SlPosition *before, SlPosition *after);

#endif /* SEQLOCAL_POSITION_H */
