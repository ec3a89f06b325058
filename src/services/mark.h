/*-------------------------------------------------------------------------
 *
 * mark.h
 *	  What we store in a sequence's log_cnt
 *
 * Like the server, we log a position some values ahead, and note in log_cnt
 * how many of those are left.  But we store a negative number, the "mark".  To
 * the server that means only that it must log, and it always overwrites the
 * mark when it moves the position.  Inverted, the mark's 63 bits are
 *
 *	tag (27)  0  values logged ahead (35)
 *	tag (27)  1  backend (18)  values logged ahead (17)
 *
 * The tag ties the count to one storage and one WAL record.  SET LOGGED and
 * CREATE DATABASE copy log_cnt to places where no WAL covers the values that
 * it promises.  And if somebody else logs an image of the page, recovery ends
 * up with the true position of that moment, not the one that we logged ahead.
 * In either case the tag no longer fits, and nothing counts as logged ahead.
 * The same goes for the marks of version 1.0.
 *
 * The second form says that a block ends here.  A backend that finds its own
 * number knows that nobody has touched the page since, which neither an equal
 * last_value nor the LSN of an unlogged page would prove.
 *
 * All of these need the page's lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_MARK_H
#define SEQLOCAL_MARK_H

#include "services/buffer.h"

#define SL_MARK_TAG_BITS 27
#define SL_MARK_TAG_SHIFT 36
#define SL_MARK_BLOCK (UINT64CONST(1) << 35)
#define SL_MARK_BACKEND_SHIFT 17

static inline int64
sl_mark_max_ahead(bool block)
{
	return (int64) (block ? 1 << SL_MARK_BACKEND_SHIFT : SL_MARK_BLOCK) - 1;
}

/* The odd factor spreads databases, whose OIDs are close, over all tags. */
static inline uint64
sl_mark_tag(const SlSequence *seq)
{
	XLogRecPtr lsn = PageGetLSN(BufferGetPage(seq->buffer));
	uint32 sum = (uint32) (lsn / MAXIMUM_ALIGNOF) +
				 sl_locator_number(seq->locator) + MyDatabaseId * 2654435761U;

	return sum & ((1U << SL_MARK_TAG_BITS) - 1);
}

static inline int64
sl_mark_make(const SlSequence *seq, bool block, int64 ahead)
{
	uint64 bits = sl_mark_tag(seq) << SL_MARK_TAG_SHIFT | (uint64) ahead;

	Assert(ahead >= 0 && ahead <= sl_mark_max_ahead(block));
	if (block)
	{
		uint64 backend = (uint64) MyProcNumber << SL_MARK_BACKEND_SHIFT;

		Assert(backend < SL_MARK_BLOCK);
		bits |= SL_MARK_BLOCK | backend;
	}
	return (int64) ~bits;
}

/* Does a block of this backend's end at the page's position? */
static inline bool
sl_mark_is_mine(const SlSequence *seq)
{
	uint64 owner = (2 * SL_MARK_BLOCK - 1) & ~(uint64) sl_mark_max_ahead(true);

	return seq->data->log_cnt < 0 &&
		   ((seq->data->log_cnt ^ sl_mark_make(seq, true, 0)) & owner) == 0;
}

/*
 * Might any backend's?  A mark with another tag may be from version 1.0, which
 * a backend can still be running if the library is not preloaded.
 */
static inline bool
sl_mark_may_be_block(const SlSequence *seq)
{
	uint64 bits = ~(uint64) seq->data->log_cnt;

	return seq->data->log_cnt < 0 &&
		   ((bits & SL_MARK_BLOCK) != 0 ||
			bits >> SL_MARK_TAG_SHIFT != sl_mark_tag(seq));
}

/* How many values past last_value the page's latest record accounts for */
static inline int64
sl_mark_ahead(const SlSequence *seq)
{
	uint64 bits = ~(uint64) seq->data->log_cnt;

	if (bits >> SL_MARK_TAG_SHIFT != sl_mark_tag(seq))
		return 0;
	return (int64) bits & sl_mark_max_ahead((bits & SL_MARK_BLOCK) != 0);
}

/* If a mark of the first form has a value left, counts it as used. */
static inline bool
sl_mark_use_one(SlSequence *seq)
{
	uint64 ahead = ~(uint64) seq->data->log_cnt ^ sl_mark_tag(seq)
													  << SL_MARK_TAG_SHIFT;

	if (ahead == 0 || ahead >= SL_MARK_BLOCK)
		return false;
	seq->data->log_cnt++;
	return true;
}

#endif /* SEQLOCAL_MARK_H */
