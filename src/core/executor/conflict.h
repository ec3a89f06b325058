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

	/*
	 * The same columns and those generated from them, in each numbering.  Sets
	 * that are equal may be one and the same, so none may be changed.
	 */
	Bitmapset *in_target;
	Bitmapset *in_table;
	Bitmapset *excluded; /* both together, as EXCLUDED numbers them */

	bool copied;	/* ON CONFLICT refers to them, as EXCLUDED */
	List *arbiters; /* the indexes in which they could be the conflict */
	void *extra;	/* for the caller's own findings */
} SlConflict;

extern bool sl_tree_mentions(void *tree, int varno, const Bitmapset *columns);
extern void sl_describe_conflict(ModifyTableState *node, SlConflict *conflict);
extern bool sl_value_may_conflict(ModifyTableState *node,
								  const SlConflict *conflict,
								  TupleTableSlot *row);

/*
 * Does an expression use any of these columns?  A varno of 0 means any.  Most
 * of the clauses that an upsert asks about are absent.
 */
static inline bool
sl_mentions(void *tree, int varno, const Bitmapset *columns)
{
	return tree != NULL && sl_tree_mentions(tree, varno, columns);
}

#endif /* SEQLOCAL_CONFLICT_H */
