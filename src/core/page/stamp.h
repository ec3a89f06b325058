/*-------------------------------------------------------------------------
 *
 * stamp.h
 *	  What we store in a sequence's log_cnt
 *
 * Like the server, we log a position some values ahead, and note in log_cnt
 * how many of those are left.  But we store a negative number, the "stamp". To
 * the server that means only that it must log, and it always overwrites the
 * stamp when it moves the position.  Inverted, the stamp's 63 bits are
 *
 *	tag (27)  0  values logged ahead (35)
 *	tag (27)  1  backend (18)  values logged ahead (17)
 *
 * The tag ties the count to one storage and one WAL record.  SET LOGGED and
 * CREATE DATABASE copy log_cnt to places where no WAL covers the values that
 * it promises.  And if somebody else logs an image of the page, recovery ends
 * up with the true position of that moment, not the one that we logged ahead.
 * In either case the tag no longer fits, and nothing counts as logged ahead.
 * The same goes for the stamps of version 1.0.
 *
 * New storage, as ALTER SEQUENCE makes it, survives a crash or a failover only
 * if its transaction's commit does.  A record from that transaction precedes
 * the commit, so a later one that waited for just that record could still lose
 * its values along with the storage.  The creating transaction therefore uses
 * a tag of its own.  The first move after its commit finds no valid stamp, and
 * writes a record that follows the commit.
 *
 * The second form says that a block ends here.  A backend that finds its own
 * number knows that nobody has touched the page since, which neither an equal
 * last_value nor the LSN of an unlogged page would prove.
 *
 * The functions that take an SlSequence need the page's lock.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_STAMP_H
#define SEQLOCAL_STAMP_H

#include "core/page/buffer.h"

#define SL_STAMP_TAG_BITS 27
#define SL_STAMP_TAG_SHIFT 36
#define SL_STAMP_BLOCK (UINT64CONST(1) << 35)
#define SL_STAMP_BACKEND_SHIFT 17

static inline int64
sl_stamp_max_ahead(bool block)
{
	return (int64) (block ? 1 << SL_STAMP_BACKEND_SHIFT : SL_STAMP_BLOCK) - 1;
}

/*
 * The part of the tag that stands for the storage.  The odd factor spreads
 * databases, whose OIDs are close, over all tags.
 */
static inline uint32
sl_stamp_storage_tag(RelFileLocator locator, bool uncommitted)
{
	return sl_locator_number(locator) + MyDatabaseId * 2654435761U +
		   (uncommitted ? 1U << (SL_STAMP_TAG_BITS - 1) : 0);
}

/* The tag that a stamp must have to be valid for the page as it is now */
static inline uint64
sl_stamp_tag(const SlSequence *seq)
{
	XLogRecPtr lsn = PageGetLSN(seq->page);
	uint32 sum = (uint32) (lsn / MAXIMUM_ALIGNOF) + seq->storage_tag;

	return sum & ((1U << SL_STAMP_TAG_BITS) - 1);
}

/* Returns a stamp for the page's latest record, in either form. */
static inline int64
sl_stamp_make(const SlSequence *seq, bool block, int64 ahead)
{
	uint64 bits = sl_stamp_tag(seq) << SL_STAMP_TAG_SHIFT | (uint64) ahead;

	Assert(ahead >= 0 && ahead <= sl_stamp_max_ahead(block));
	if (block)
	{
		uint64 backend = (uint64) MyProcNumber << SL_STAMP_BACKEND_SHIFT;

		Assert(backend < SL_STAMP_BLOCK);
		bits |= SL_STAMP_BLOCK | backend;
	}
	return (int64) ~bits;
}

/* Makes a stamp of the second form name the backend that another one does. */
static inline int64
sl_stamp_with_owner_of(int64 stamp, int64 other)
{
	int64 backend = (SL_STAMP_BLOCK - 1) & ~(uint64) sl_stamp_max_ahead(true);

	return (stamp & ~backend) | (other & backend);
}

/* Does a block of this backend's end at the page's position? */
static inline bool
sl_stamp_is_mine(const SlSequence *seq)
{
	uint64 owner =
		(2 * SL_STAMP_BLOCK - 1) & ~(uint64) sl_stamp_max_ahead(true);

	return seq->data->log_cnt < 0 &&
		   ((seq->data->log_cnt ^ sl_stamp_make(seq, true, 0)) & owner) == 0;
}

/*
 * Was the stamp made for this storage and the page's latest record?  Only then
 * do we know that recovery would reach the page's position.  A count of the
 * server's is never valid: its sign bit makes the tag too long.
 */
static inline bool
sl_stamp_is_valid(const SlSequence *seq)
{
	return ~(uint64) seq->data->log_cnt >> SL_STAMP_TAG_SHIFT ==
		   sl_stamp_tag(seq);
}

/* Does a valid stamp say that some backend's block ends at the position? */
static inline bool
sl_stamp_is_block(const SlSequence *seq)
{
	return (~(uint64) seq->data->log_cnt & SL_STAMP_BLOCK) != 0;
}

/* How many values past last_value are logged, according to a valid stamp */
static inline int64
sl_stamp_ahead(const SlSequence *seq)
{
	return ~seq->data->log_cnt & sl_stamp_max_ahead(sl_stamp_is_block(seq));
}

/* If a stamp of the first form has a value left, counts it as used. */
static inline bool
sl_stamp_use_one(SlSequence *seq)
{
	uint64 ahead = ~(uint64) seq->data->log_cnt ^ sl_stamp_tag(seq)
													  << SL_STAMP_TAG_SHIFT;

	if (ahead == 0 || ahead >= SL_STAMP_BLOCK)
		return false;
	seq->data->log_cnt++;
	return true;
}

#endif /* SEQLOCAL_STAMP_H */
