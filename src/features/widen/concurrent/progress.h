/*-------------------------------------------------------------------------
 *
 * progress.h
 *	  The calls of widen_concurrently that are running
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_PROGRESS_H
#define SEQLOCAL_WIDEN_PROGRESS_H

#include "storage/dsm.h"

/* How many can run at once, in all databases */
#define SL_MAX_CALLS 16

typedef enum SlPhase
{
	SL_PHASE_REHEARSING,
	SL_PHASE_COPYING,
	SL_PHASE_INDEXING,
	SL_PHASE_COMPARING,
	SL_PHASE_CATCHING_UP,
	SL_PHASE_OUTRUN,
	SL_PHASE_STANDBY,
	SL_PHASE_SWITCHING,
	SL_PHASE_ANALYZING
} SlPhase;

extern void sl_progress_init(void);
extern void sl_progress_begin(Oid sequence);
extern void sl_progress_end(void);
extern SlPhase sl_progress_phase(SlPhase phase);
extern void sl_progress_blocks(Oid relid, int64 done, int64 remaining);
extern void sl_progress_tries(int64 tries);
extern void sl_progress_publish(dsm_handle segment);
extern dsm_handle sl_progress_segment(int call);

#endif /* SEQLOCAL_WIDEN_PROGRESS_H */
