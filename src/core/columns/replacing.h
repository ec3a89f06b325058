/*-------------------------------------------------------------------------
 *
 * replacing.h
 *	  Whether a trigger may store something else than the sequence's value
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPLACING_H
#define SEQLOCAL_REPLACING_H

#include "core/columns/feeds.h"

typedef struct SlInsertTrigger
{
	char *name;
	Oid function;
	char *arguments;
	bool is_before;	   /* each row */
	bool is_inherited; /* is it a copy of a partitioned table's? */
} SlInsertTrigger;

extern List *sl_insert_triggers(Oid relid);
extern const SlColumn *sl_replaced_column(const List *columns, Oid sequence);

#endif /* SEQLOCAL_REPLACING_H */
