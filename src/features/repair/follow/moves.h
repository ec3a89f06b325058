/*-------------------------------------------------------------------------
 *
 * moves.h
 *	  Moving a sequence past ids that have been stored
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_FOLLOW_MOVES_H
#define SEQLOCAL_FOLLOW_MOVES_H

#include "features/repair/follow/ties.h"

/* How many ids are collected before their sequence is moved */
#define SL_ID_BATCH 1024

/* Ids that have yet to be followed */
typedef struct SlIds
{
	int64 *values;
	int count;
	int capacity;
	int refused; /* how many of them have been tried before */
} SlIds;

/* A sequence that is locked, for following one column */
typedef struct SlFollower
{
	const SlTie *tie;
	SlSequence seq;
	SlSequenceInfo info;
	SlTerms terms;

	/* The nearest limit, and where it lies.  One that cycles may have none. */
	const SlLimit *limit;
	int64 last;
} SlFollower;

extern bool sl_begin_following(SlFollower *follower, const SlTie *tie);
extern void sl_end_following(const SlFollower *follower);
extern bool sl_follow_furthest(SlFollower *follower, int64 id, bool is_own);
extern void sl_follow_ids(const SlTie *tie, SlIds *ids, bool is_final);

static inline SlIds
sl_make_ids(void)
{
	return (SlIds){.values = palloc(2 * sizeof(int64)), .capacity = 2};
}

static inline void
sl_add_id(SlIds *ids, int64 id)
{
	if (ids->count == ids->capacity)
	{
		ids->values = repalloc(ids->values, 2 * ids->count * sizeof(int64));
		ids->capacity *= 2;
	}
	ids->values[ids->count++] = id;
}

/* The more ids there are to try again, the less often we do. */
static inline bool
sl_has_batch(const SlIds *ids)
{
	return ids->count >= SL_ID_BATCH + 2 * ids->refused;
}

#endif /* SEQLOCAL_FOLLOW_MOVES_H */
