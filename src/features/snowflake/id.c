/*-------------------------------------------------------------------------
 *
 * id.c
 *	  The SQL functions that convert between snowflake ids and their parts
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/timestamp.h"

#include "features/snowflake/id.h"

PG_FUNCTION_INFO_V1(seqlocal_snowflake_time);
PG_FUNCTION_INFO_V1(seqlocal_snowflake_node);
PG_FUNCTION_INFO_V1(seqlocal_snowflake_floor);

static int64
checked_id(int64 id)
{
	if (id < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%lld is not a snowflake id", (long long) id),
				errhint("Snowflake ids are never negative."));
	return id;
}

Datum
seqlocal_snowflake_time(PG_FUNCTION_ARGS)
{
	int64 milliseconds =
		checked_id(PG_GETARG_INT64(0)) >> SNOWFLAKE_TIME_SHIFT;

	PG_RETURN_TIMESTAMPTZ(SNOWFLAKE_EPOCH + milliseconds * 1000);
}

Datum
seqlocal_snowflake_node(PG_FUNCTION_ARGS)
{
	PG_RETURN_INT32(checked_id(PG_GETARG_INT64(0)) % SNOWFLAKE_NODES);
}

/* A range that begins before the epoch includes every id, so that gives 0. */
Datum
seqlocal_snowflake_floor(PG_FUNCTION_ARGS)
{
	TimestampTz moment = PG_GETARG_TIMESTAMPTZ(0);

	if (moment >= SNOWFLAKE_END)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("timestamp is past the last snowflake id"),
				errdetail(SNOWFLAKE_RANGE_DETAIL),
				errhint("Leave the range open at its upper end."));
	PG_RETURN_INT64(sl_snowflake_floor(Max(moment, SNOWFLAKE_EPOCH)));
}
