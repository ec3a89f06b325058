/*-------------------------------------------------------------------------
 *
 * stats.h
 *	  The statistics behind seqlocal.stats
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_STATS_H
#define SEQLOCAL_STATS_H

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

typedef struct SlStatsSlot SlStatsSlot;

extern void sl_stats_init(void);
extern bool sl_stats_available(void);
extern SlStatsSlot *sl_stats_claim(SlStatsSlot *slot, Oid relid);
extern void sl_stats_add(SlStatsSlot *slot, Oid relid, const uint64 *counts);
extern void sl_stats_forget(Oid relid);
extern void sl_stats_forget_database(Oid dbid);
extern bool sl_may_monitor(Oid relid);

#endif /* SEQLOCAL_STATS_H */
