/*-------------------------------------------------------------------------
 *
 * index_shape.c
 *	  All that decides what is in the file of an index
 *
 * The rehearsal shows each index as it will be, and the shadow gets one of the
 * same shape.  That goes by trees and OIDs, so nothing is parsed again.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/reloptions.h"
#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/concurrent/index_shape.h"
#include "lib/compat.h"

/* A field of a cached catalog row, or zero for null */
static Datum
field_of(SlCacheId cache, HeapTuple row, AttrNumber field)
{
	bool isnull;
	Datum value = SysCacheGetAttr(cache, row, field, &isnull);

	return isnull ? (Datum) 0 : value;
}

static void *
tree_of(HeapTuple row, AttrNumber field)
{
	Datum tree = field_of(INDEXRELID, row, field);

	return tree != (Datum) 0 ? stringToNode(TextDatumGetCString(tree)) : NULL;
}

/* The caller has locked the index's table. */
SlIndexShape *
sl_index_shape(Oid index)
{
	SlIndexShape *shape = palloc0(sizeof(SlIndexShape));
	Relation opened = index_open(index, AccessShareLock);
	HeapTuple row = opened->rd_indextuple;
	const oidvector *classes = (oidvector *) DatumGetPointer(
		field_of(INDEXRELID, row, Anum_pg_index_indclass));
	HeapTuple class = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(index));

	if (!HeapTupleIsValid(class))
		elog(ERROR, "cache lookup failed for relation %u", index);
	shape->plain.method = opened->rd_rel->relam;
	shape->plain.tablespace = opened->rd_rel->reltablespace;
	shape->plain.columns = opened->rd_index->indnatts;
	shape->plain.key_columns = opened->rd_index->indnkeyatts;
	for (int i = 0; i < shape->plain.columns; i++)
		shape->plain.attnums[i] = opened->rd_index->indkey.values[i];
	for (int i = 0; i < shape->plain.key_columns; i++)
	{
		shape->plain.flags[i] = opened->rd_indoption[i];
		shape->plain.collations[i] = opened->rd_indcollation[i];
		shape->plain.classes[i] = classes->values[i];
		shape->class_options =
			lappend(shape->class_options,
					untransformRelOptions(get_attoptions(index, i + 1)));
	}
	shape->expressions = tree_of(row, Anum_pg_index_indexprs);
	shape->predicate = tree_of(row, Anum_pg_index_indpred);
	shape->options = untransformRelOptions(
		field_of(RELOID, class, Anum_pg_class_reloptions));
	index_close(opened, AccessShareLock);
	return shape;
}

bool
sl_index_has_shape(Oid index, const SlIndexShape *shape)
{
	const SlIndexShape *own = sl_index_shape(index);

	return memcmp(&shape->plain, &own->plain, sizeof(shape->plain)) == 0 &&
		   equal(shape->expressions, own->expressions) &&
		   equal(shape->predicate, own->predicate) &&
		   equal(shape->options, own->options) &&
		   equal(shape->class_options, own->class_options);
}

static Datum
stored_options(List *options)
{
	return transformRelOptions((Datum) 0, options, NULL, NULL, false, false);
}

/* The index is yet to be built.  The caller has a ShareLock on the table. */
Oid
sl_create_index(Relation table, const char *name, const SlIndexShape *shape)
{
	SlIndexShape copy = *shape;
	IndexInfo *info = makeNode(IndexInfo);
	Datum class_options[INDEX_MAX_KEYS] = {0};
	List *names = NIL;
	Oid index;

	info->ii_Am = shape->plain.method;
	info->ii_NumIndexAttrs = shape->plain.columns;
	info->ii_NumIndexKeyAttrs = shape->plain.key_columns;
	info->ii_Expressions = copyObjectImpl(shape->expressions);
	info->ii_Predicate = make_ands_implicit(copyObjectImpl(shape->predicate));
	info->ii_ReadyForInserts = true;
	info->ii_Context = CurrentMemoryContext;
	for (int i = 0; i < shape->plain.columns; i++)
	{
		info->ii_IndexAttrNumbers[i] = shape->plain.attnums[i];
		names = lappend(names, psprintf("column%d", i + 1));
	}
	for (int i = 0; i < shape->plain.key_columns; i++)
		class_options[i] = stored_options(list_nth(shape->class_options, i));

	index = sl_index_create(table, name, info, names, copy.plain.tablespace,
							copy.plain.collations, copy.plain.classes,
							class_options, copy.plain.flags,
							stored_options(shape->options));
	CommandCounterIncrement();
	return index;
}

void
sl_build_index(Relation table, Oid index)
{
	Relation opened = index_open(index, NoLock);

	sl_index_build(table, opened, BuildIndexInfo(opened));
	index_close(opened, NoLock);
}
