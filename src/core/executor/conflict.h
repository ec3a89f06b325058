/*-------------------------------------------------------------------------
 *
 * conflict.h
 *	  What part a value can have in its row's conflict
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CONFLICT_H
#define SEQLOCAL_CONFLICT_H

#include "core/executor/nodes.h"

/* What is known about a value's columns, in one table and one statement */
typedef struct SlConflict
{
	ResultRelInfo *table; /* the statement's target, or a partition of it */
	Bitmapset *columns;	  /* as the target numbers them */

	/* The same columns and those generated from them, in each numbering */
	Bitmapset *in_target;
	Bitmapset *in_table;
	Bitmapset *excluded; /* both together, as EXCLUDED numbers them */

	bool copied;	/* ON CONFLICT refers to them, as EXCLUDED */
	List *arbiters; /* the indexes in which they could be the conflict */
	void *extra;	/* for the caller's own findings */
} SlConflict;

extern bool sl_mentions(void *tree, int varno, const Bitmapset *columns);
extern void sl_describe_conflict(ModifyTableState *node, SlConflict *conflict);
extern bool sl_value_may_conflict(ModifyTableState *node,
								  const SlConflict *conflict,
								  TupleTableSlot *row);

#endif /* SEQLOCAL_CONFLICT_H */
