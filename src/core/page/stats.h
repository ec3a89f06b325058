/*-------------------------------------------------------------------------
 *
 * stats.h
 *	  The statistics behind seqlocal.stats
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_STATS_H
#define SEQLOCAL_STATS_H

#include "miscadmin.h"
#include "port/atomics.h"

/* In the order of the columns, and from SL_REFILLS on, of SequenceAmCounter */
typedef enum SlStatistic
{
	SL_SERVED,
	SL_REFILLS,
	SL_LOST,
	SL_RETURNED,
	SL_STATEMENTS,
	SL_NUM_STATISTICS
} SlStatistic;

typedef struct SlStatsSlot
{
	pg_atomic_uint64 key; /* database and relation */
	pg_atomic_uint64 counts[SL_NUM_STATISTICS];
} SlStatsSlot;

extern void sl_stats_init(void);
extern bool sl_stats_available(void);
extern pg_attribute_cold SlStatsSlot *sl_stats_claim(Oid relid);
extern void sl_stats_forget(Oid relid);
extern void sl_stats_forget_database(Oid dbid);
extern bool sl_may_monitor(Oid relid);

static inline uint64
sl_stats_key(Oid relid)
{
	return ((uint64) MyDatabaseId << 32) | relid;
}

/* Is a slot that a sequence has claimed, or NULL, that sequence's now? */
static inline bool
sl_is_slot_of(SlStatsSlot *slot, Oid relid)
{
	return slot != NULL &&
		   pg_atomic_read_u64(&slot->key) == sl_stats_key(relid);
}

static inline void
sl_stats_add_one(SlStatsSlot *slot, SlStatistic which, const uint64 *counts)
{
	if (counts[which] > 0)
		pg_atomic_fetch_add_u64(&slot->counts[which], (int64) counts[which]);
}

/* This runs at each commit, where a loop would be a measurable cost. */
static inline void
sl_stats_add(SlStatsSlot *slot, Oid relid, const uint64 *counts)
{
	if (unlikely(!sl_is_slot_of(slot, relid)))
		return;
	sl_stats_add_one(slot, SL_SERVED, counts);
	sl_stats_add_one(slot, SL_STATEMENTS, counts);
	if (unlikely(counts[SL_REFILLS] | counts[SL_LOST] | counts[SL_RETURNED]))
	{
		sl_stats_add_one(slot, SL_REFILLS, counts);
		sl_stats_add_one(slot, SL_LOST, counts);
		sl_stats_add_one(slot, SL_RETURNED, counts);
	}
}

#endif /* SEQLOCAL_STATS_H */
