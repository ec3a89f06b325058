/*-------------------------------------------------------------------------
 *
 * width.h
 *	  Which integers a column's type can hold, and which one a value is
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDTH_H
#define SEQLOCAL_WIDTH_H

#include "catalog/pg_type.h"

#include "sequenceam.h"

extern void sl_describe_type(SequenceAmColumn *column, Oid type, int32 typmod);
extern bool sl_type_holds_ids(Oid type);
extern bool sl_value_to_id(Datum datum, Oid type, int64 step, int64 *id);

static inline bool
sl_is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

static inline bool
sl_is_number(Oid type)
{
	return sl_is_integer(type) || type == FLOAT4OID || type == FLOAT8OID ||
		   type == NUMERICOID;
}

#endif /* SEQLOCAL_WIDTH_H */
