/*-------------------------------------------------------------------------
 *
 * id.h
 *	  The layout of a snowflake id
 *
 * From the top, an id has 41 bits of milliseconds since 2023-01-01 UTC, 12 of
 * counter and 10 of node.  Because the node comes lowest, one node's ids are
 * simply every 1024th integer, and an ordinary sequence with that increment
 * never leaves them.  A counter that overflows carries into the time.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SNOWFLAKE_ID_H
#define SEQLOCAL_SNOWFLAKE_ID_H

#include "datatype/timestamp.h"

#define SNOWFLAKE_NODES 1024
#define SNOWFLAKE_IDS_PER_MS 4096
#define SNOWFLAKE_TIME_SHIFT 22

/* 2023-01-01 is 8,401 days after the server's own epoch. */
#define SNOWFLAKE_EPOCH (8401 * USECS_PER_DAY)
#define SNOWFLAKE_END (SNOWFLAKE_EPOCH + (INT64CONST(1) << 41) * 1000)

#define SNOWFLAKE_RANGE_DETAIL                                                \
	"Snowflake ids cover the time from 2023-01-01 to 2092-09-06."

/* The lowest id of a moment from the epoch until just before the end */
static inline int64
sl_snowflake_floor(TimestampTz moment)
{
	Assert(moment >= SNOWFLAKE_EPOCH && moment < SNOWFLAKE_END);
	return (moment - SNOWFLAKE_EPOCH) / 1000 << SNOWFLAKE_TIME_SHIFT;
}

#endif /* SEQLOCAL_SNOWFLAKE_ID_H */
