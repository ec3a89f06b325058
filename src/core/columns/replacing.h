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

typedef struct SlTrigger
{
	char *name;
	Oid function;
	char *arguments;
	bool is_before; /* each row */
} SlTrigger;

extern List *sl_insert_triggers(Oid relid);
extern bool sl_trigger_may_replace(const SlColumn *column);

#endif /* SEQLOCAL_REPLACING_H */
