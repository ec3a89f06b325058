/*-------------------------------------------------------------------------
 *
 * width.h
 *	  Which integers a column's type can hold
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDTH_H
#define SEQLOCAL_WIDTH_H

#include "catalog/pg_type.h"

#include "sequenceam.h"

extern void sl_describe_type(SequenceAmColumn *column, Oid type, int32 typmod);

static inline bool
sl_is_integer(Oid type)
{
	return type == INT2OID || type == INT4OID || type == INT8OID;
}

#endif /* SEQLOCAL_WIDTH_H */
