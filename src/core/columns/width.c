/*-------------------------------------------------------------------------
 *
 * width.c
 *	  Which integers a column's type can hold, and which one a value is
 *
 * A type that is not known here is taken to hold every bigint.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "utils/fmgrprotos.h"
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

/* Can a column of this base type be compared with a sequence? */
bool
sl_type_holds_ids(Oid type)
{
	char category;
	bool preferred;

	if (sl_is_number(type))
		return true;
	get_type_category_preferred(type, &category, &preferred);
	return category == TYPCATEGORY_STRING;
}

/* A fraction counts as the integer that the series passed last. */
static bool
float_to_integer(double number, int64 step, int64 *value)
{
	number = step > 0 ? floor(number) : ceil(number);
	if (isnan(number) || !FLOAT8_FITS_IN_INT64(number))
		return false;
	*value = (int64) number;
	return true;
}

/* Text counts only if it spells an integer and nothing else. */
static bool
text_to_integer(const char *text, Oid type, int64 *value)
{
	char *end;

	if (!isdigit((unsigned char) text[text[0] == '-']))
		return false;
	errno = 0;
	*value = strtoll(text, &end, 10);
	if (type == BPCHAROID)
		end += strspn(end, " ");
	return errno == 0 && *end == '\0';
}

/*
 * Converts a value of a base type that holds ids, or returns false.  The step
 * says which way a fraction goes.  This runs only the type's output function,
 * which no ordinary role can create.  It may leak memory, except for integers.
 */
bool
sl_value_to_id(Datum datum, Oid type, int64 step, int64 *id)
{
	Oid output;
	bool is_varlena;

	switch (type)
	{
		case INT2OID:
			*id = DatumGetInt16(datum);
			return true;
		case INT4OID:
			*id = DatumGetInt32(datum);
			return true;
		case INT8OID:
			*id = DatumGetInt64(datum);
			return true;
		case FLOAT4OID:
			return float_to_integer(DatumGetFloat4(datum), step, id);
		case FLOAT8OID:
			return float_to_integer(DatumGetFloat8(datum), step, id);
		case NUMERICOID:
			datum = DirectFunctionCall1(
				step > 0 ? numeric_floor : numeric_ceil, datum);
			break;
	}
	getTypeOutputInfo(type, &output, &is_varlena);
	return text_to_integer(OidOutputFunctionCall(output, datum), type, id);
}
