/*-------------------------------------------------------------------------
 *
 * snapshots.h
 *	  Keeping a high-water mark from being used with an older snapshot
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_HIGH_WATER_SNAPSHOTS_H
#define SEQLOCAL_HIGH_WATER_SNAPSHOTS_H

extern bool sl_called_from_reading_query(void);
extern void sl_refuse_older_snapshots(void);

#endif /* SEQLOCAL_HIGH_WATER_SNAPSHOTS_H */
