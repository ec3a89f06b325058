/*-------------------------------------------------------------------------
 *
 * copy.h
 *	  Noticing that a COPY has not stored every row that was numbered
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COPY_H
#define SEQLOCAL_GAPLESS_COPY_H

#include "core/routing/copy.h"

/* The rows that one default or trigger has seen */
typedef struct SlCopyTally
{
	const char *name; /* the trigger's, or NULL */
	uint64 rows;
	Oid sequence; /* InvalidOid as long as it has drawn nothing */
} SlCopyTally;

extern const SlCopyHook sl_gapless_copy_hook;

extern SlCopyTally *sl_copy_tally(const char *trigger);

#endif /* SEQLOCAL_GAPLESS_COPY_H */
