/*-------------------------------------------------------------------------
 *
 * sizing.h
 *	  How large a seqlocal block may be, and how long it may be kept
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_BLOCKS_SIZING_H
#define SEQLOCAL_BLOCKS_SIZING_H

#include "datatype/timestamp.h"

#include "sequenceam.h"

/* What one backend has done with one sequence */
typedef struct SlUsage
{
	uint64 used;	   /* values served */
	uint64 lost;	   /* values reserved, but neither served nor returned */
	uint64 recent;	   /* like used, but fading with time */
	TimestampTz faded; /* when recent last faded */

	uint64 used_before; /* used, when this statement began */
	uint32 batches[2]; /* what the statement before drew, and its own before */
	int contended;	   /* statements for which others are expected to draw */
} SlUsage;

extern void sl_sizing_init(void);
extern bool sl_keeps_statement_order(void);
extern void sl_note_statement(SlUsage *usage);
extern void sl_note_take_back(SlUsage *usage);
extern void sl_note_contention(SlUsage *usage);
extern bool sl_batches_repeat(const SlUsage *usage);
extern int64 sl_block_size(SlUsage *usage, int64 cache, TimestampTz now);
extern void sl_check_block_limit(const SequenceAmCheckup *checkup);
extern bool sl_expired(TimestampTz since, TimestampTz now);

#endif /* SEQLOCAL_BLOCKS_SIZING_H */
