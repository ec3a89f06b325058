/*-------------------------------------------------------------------------
 *
 * buffer.h
 *	  Finding, pinning and locking a sequence's page
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_BUFFER_H
#define SEQLOCAL_BUFFER_H

#include "storage/bufmgr.h"

#include "core/page/types.h"
#include "lib/hot.h"

/* How many pins are being kept */
extern sl_hot_global int sl_kept_pins;

extern void sl_buffer_pin_and_lock(SlSequence *seq);
extern void sl_buffer_contend(Buffer buffer);
extern void sl_buffer_unpin(SlSequence *seq);
extern void sl_buffer_unpin_all(void);

/* Locks the page exclusively.  No error may be raised until it is unlocked. */
static inline void
sl_buffer_lock(SlSequence *seq)
{
	if (unlikely(!seq->pinned))
		sl_buffer_pin_and_lock(seq);
	else if (unlikely(!sl_try_lock_buffer(seq->buffer)))
		sl_buffer_contend(seq->buffer);
}

static inline void
sl_buffer_unlock(SlSequence *seq)
{
	sl_unlock_buffer(seq->buffer);
	if (unlikely(!seq->pinned))
		ReleaseBuffer(seq->buffer);
}

#endif /* SEQLOCAL_BUFFER_H */
