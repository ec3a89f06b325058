/*-------------------------------------------------------------------------
 *
 * width.h
 *	  Which integers a column's type can hold
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDTH_H
#define SEQLOCAL_WIDTH_H

#include "sequenceam.h"

extern void sl_describe_type(SequenceAmColumn *column, Oid type, int32 typmod);

#endif /* SEQLOCAL_WIDTH_H */
