/*-------------------------------------------------------------------------
 *
 * copy.h
 *	  Noticing that a COPY has not stored every row that was numbered
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COPY_H
#define SEQLOCAL_GAPLESS_COPY_H

#include "nodes/execnodes.h"

#define SL_ROW_NOT_STORED                                                     \
	"A row that had its number already was not stored, perhaps because a trigger dropped it."

/* The rows that one default or trigger has seen */
typedef struct SlCopyTally
{
	const char *name; /* the trigger's, or NULL */
	uint64 rows;
	Oid sequence; /* InvalidOid as long as it has drawn nothing */
} SlCopyTally;

typedef struct SlCopy
{
	MemoryContext context;
	List *tallies;
} SlCopy;

extern void sl_copy_begin(SlCopy *copy);
extern void sl_copy_end(const SlCopy *copy, uint64 rows);
extern SlCopyTally *sl_copy_tally(const char *trigger);
extern ExprState *sl_count_evaluations(ExprState *state, Oid sequence);
extern void sl_report_gap(Oid sequence, const char *detail);

#endif /* SEQLOCAL_GAPLESS_COPY_H */
