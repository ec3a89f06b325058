/*-------------------------------------------------------------------------
 *
 * index_shape.h
 *	  All that decides what is in the file of an index
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_INDEX_SHAPE_H
#define SEQLOCAL_WIDEN_INDEX_SHAPE_H

#include "utils/relcache.h"

/* Uniqueness is not part of it: the table's own index enforces that. */
typedef struct SlIndexShape
{
	/* These are compared as bytes, so a shape starts out as zeros. */
	struct
	{
		Oid method;
		Oid tablespace;
		int columns;
		int key_columns;
		AttrNumber attnums[INDEX_MAX_KEYS];
		int16 flags[INDEX_MAX_KEYS];
		Oid collations[INDEX_MAX_KEYS];
		Oid classes[INDEX_MAX_KEYS];
	} plain;

	List *expressions;
	Expr *predicate;
	List *options;		 /* of DefElem */
	List *class_options; /* such a list for each column */
} SlIndexShape;

extern SlIndexShape *sl_index_shape(Oid index);
extern bool sl_index_has_shape(Oid index, const SlIndexShape *shape);
extern Oid sl_create_index(Relation table, const char *name,
						   const SlIndexShape *shape);
extern void sl_build_index(Relation table, Oid index);

#endif /* SEQLOCAL_WIDEN_INDEX_SHAPE_H */
