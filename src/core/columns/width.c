/*-------------------------------------------------------------------------
 *
 * width.c
 *	  Which integers a column's type can hold
 *
 * A type that is not known here is taken to hold every bigint.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "core/columns/width.h"

#define BIGINT_DIGITS 19

/* The largest integer of so many digits, as far as a bigint goes */
static int64
nines(int digits)
{
	int64 largest = 0;

	if (digits >= BIGINT_DIGITS)
		return PG_INT64_MAX;
	while (digits-- > 0)
		largest = 10 * largest + 9;
	return largest;
}

/* With a negative scale, even small integers are rounded. */
static int
numeric_digits(int32 modifier)
{
	int precision = modifier >> 16;
	int scale = (modifier & 0x3ff) - (modifier & 0x400);

	return scale < 0 ? 0 : precision - scale;
}

static void
set_range(SequenceAmColumn *column, int64 min, int64 max)
{
	column->min = min == -PG_INT64_MAX ? PG_INT64_MIN : min;
	column->max = max;
}

/* Fills in a column's base type, and the integers that it holds exactly. */
void
sl_describe_type(SequenceAmColumn *column, Oid type, int32 typmod)
{
	int32 modifier;

	type = column->type = getBaseTypeAndTypmod(type, &typmod);
	modifier = typmod - VARHDRSZ;

	if (type == INT2OID)
		set_range(column, PG_INT16_MIN, PG_INT16_MAX);
	else if (type == INT4OID)
		set_range(column, PG_INT32_MIN, PG_INT32_MAX);
	else if (type == OIDOID)
		set_range(column, 0, PG_UINT32_MAX);
	else if (type == FLOAT4OID || type == FLOAT8OID)
	{
		int64 max = INT64CONST(1) << (type == FLOAT4OID ? 24 : 53);

		set_range(column, -max, max);
	}
	else if (type == NUMERICOID && modifier >= 0)
		set_range(column, -nines(numeric_digits(modifier)),
				  nines(numeric_digits(modifier)));
	else if ((type == VARCHAROID || type == BPCHAROID) && modifier >= 0)
		set_range(column, -nines(modifier - 1), nines(modifier));
	else
		set_range(column, PG_INT64_MIN, PG_INT64_MAX);
}
