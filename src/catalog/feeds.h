/*-------------------------------------------------------------------------
 *
 * feeds.h
 *	  Which columns a sequence's values end up in
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_FEEDS_H
#define SEQLOCAL_FEEDS_H

#include "nodes/pg_list.h"

#include "sequenceam.h"

typedef enum SlLink
{
	SL_DIRECT,	   /* it takes the values as they are */
	SL_DERIVED,	   /* its default computes something from them */
	SL_FOREIGN_KEY /* it refers, perhaps indirectly, to a direct column */
} SlLink;

typedef struct SlColumn
{
	SequenceAmColumn column;
	SlLink link;
} SlColumn;

extern List *sl_columns_fed_by(Oid sequence);
extern List *sl_columns_from(Oid table, int16 attnum);
extern List *sl_sequences_of_domain(Oid domain);
extern List *sl_sequences_feeding(Oid table, int16 attnum);

#endif /* SEQLOCAL_FEEDS_H */
