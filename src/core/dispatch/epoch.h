/*-------------------------------------------------------------------------
 *
 * epoch.h
 *	  Telling other backends about setval
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_EPOCH_H
#define SEQLOCAL_EPOCH_H

#include "port/atomics.h"

/* A sequence's epoch, as it was at some moment */
typedef struct SlEpoch
{
	pg_atomic_uint64 *shared;
	uint64 seen;
} SlEpoch;

extern void sl_epoch_init(void);
extern bool sl_epochs_available(void);
extern SlEpoch sl_epoch_read(Oid relid);
extern void sl_epoch_advance(Oid relid);
extern void sl_epoch_advance_all(void);

/*
 * Has the epoch stood still since sl_epoch_read?
 *
 * No barrier is needed.  A statement can only be known to start after a setval
 * if something, which included a barrier, told it about the setval.
 */
static inline bool
sl_epoch_is_current(const SlEpoch *epoch)
{
	return pg_atomic_read_u64(epoch->shared) == epoch->seen;
}

#endif /* SEQLOCAL_EPOCH_H */
