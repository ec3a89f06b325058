/*-------------------------------------------------------------------------
 *
 * capture.h
 *	  Which blocks of a table have changed since they were copied
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_CAPTURE_H
#define SEQLOCAL_WIDEN_CAPTURE_H

#include "port/atomics.h"
#include "storage/block.h"

/* One bit for each block of a table, in shared memory */
typedef struct SlDirty
{
	Oid relid;
	uint64 length; /* a bit stands for each block that has it as remainder */
	Size distance; /* in bytes, from here to the bits */
} SlDirty;

extern SlDirty *sl_capture_begin(const Oid *relids, const BlockNumber *sizes,
								 int count);
extern void sl_capture_end(void);

extern void sl_dirty_mark(SlDirty *dirty, BlockNumber block);
extern void sl_dirty_mark_all(SlDirty *dirty, BlockNumber blocks);
extern void sl_dirty_clear(SlDirty *dirty, uint64 bit);
extern uint64 sl_dirty_next(SlDirty *dirty, uint64 bit);
extern int64 sl_dirty_count(SlDirty *dirty, BlockNumber blocks);

#endif /* SEQLOCAL_WIDEN_CAPTURE_H */
