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
extern void sl_follow_ids(const SlTie *tie, int64 *ids, int count);

#endif /* SEQLOCAL_FOLLOW_MOVES_H */
