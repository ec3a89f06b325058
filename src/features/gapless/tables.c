/*-------------------------------------------------------------------------
 *
 * tables.c
 *	  The tables in which the rows of a scope can be
 *
 * A scope's rows may be in any table that its sequence is bound to.  Where a
 * table is partitioned by columns of the scope, only one partition can have
 * them, and the others are neither locked nor read.
 *
 * Locking: a table is locked while it is visited, and so is its parent.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/relation.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opfamily.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/columns/plain.h"
#include "features/gapless/generation.h"
#include "features/gapless/tables.h"
#include "lib/catalog.h"
#include "lib/compat.h"

typedef struct Walk
{
	SlBinding *binding;
	const char *scope;
	SlTableVisitor visit;
	void *arg;
	bool is_bound;
} Walk;

/* The place of a table's column among those of the scope, or -1 */
static int
place_in_scope(const SlLayout *layout, int16 attnum)
{
	for (int i = 0; i < layout->ncolumns; i++)
	{
		if (layout->columns[i].attribute.attnum == attnum)
			return i;
	}
	return -1;
}

/*
 * Finds the one partition that can hold a scope, or InvalidOid if none can.
 * Returns false if the scope does not decide that.
 *
 * This mirrors get_partition_for_tuple, in executor/execPartition.c.  On a new
 * major version, compare how that uses the three searches.
 */
static bool
prune(Relation rel, const SlLayout *layout, const Datum *values,
	  Oid *partition)
{
	PartitionKey key = RelationGetPartitionKey(rel);
	PartitionDesc partitions;
	PartitionBoundInfo bounds;
	Datum parts[PARTITION_MAX_KEYS];
	bool nulls[PARTITION_MAX_KEYS] = {0};
	bool is_equal = false;
	int index = -1;

	for (int i = 0; i < key->partnatts; i++)
	{
		int place = place_in_scope(layout, key->partattrs[i]);

		/* Under another idea of equality, a scope may span partitions. */
		if (place < 0 || layout->columns[place].ignores_case)
			return false;
		parts[i] = values[place];
	}

	partitions = RelationGetPartitionDesc(rel, false);
	*partition = InvalidOid;
	if (partitions->nparts == 0)
		return true;
	bounds = partitions->boundinfo;
	if (key->strategy == PARTITION_STRATEGY_HASH)
		index = bounds->indexes[compute_partition_hash_value(
									key->partnatts, key->partsupfunc,
									key->partcollation, parts, nulls) %
								bounds->nindexes];
	else if (key->strategy == PARTITION_STRATEGY_RANGE)
		index =
			bounds->indexes[1 + partition_range_datum_bsearch(
									key->partsupfunc, key->partcollation,
									bounds, key->partnatts, parts, &is_equal)];
	else
	{
		int bound = partition_list_bsearch(
			key->partsupfunc, key->partcollation, bounds, parts[0], &is_equal);

		if (bound >= 0 && is_equal)
			index = bounds->indexes[bound];
	}
	if (index < 0)
		index = bounds->default_index;
	if (index >= 0)
		*partition = partitions->oids[index];
	return true;
}

void
sl_report_foreign(Oid sequence, Oid table)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg(
			"the numbers of sequence \"%s\" cannot be checked in foreign table \"%s\"",
			get_rel_name(sequence), get_rel_name(table)),
		errhint("Number the rows on the server that stores them."));
}

/*
 * Fails unless the rows of a locked table are in its own storage, or in that
 * of its partitions, which is where we look for numbers.
 */
void
sl_require_readable(Oid sequence, SlBoundColumn *bound)
{
	uint64 now = sl_gapless_generation();

	if (bound->column->relkind == RELKIND_FOREIGN_TABLE)
		sl_report_foreign(sequence, bound->relid);
	if (bound->plain_in != now && !sl_table_is_plain(bound->relid))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"the numbers of sequence \"%s\" cannot be checked in table \"%s\"",
				get_rel_name(sequence), get_rel_name(bound->relid)),
			errdetail(SL_NOT_PLAIN_DETAIL),
			errhint(
				"Keep the numbered rows in an ordinary table, or give the sequence another access method."));
	bound->plain_in = now;
}

/* "values" is NULL until a table on the way has told them. */
static void
walk_table(Walk *walk, SlBoundColumn *bound, const Datum *values)
{
	bool is_parent = bound->column->relkind == RELKIND_PARTITIONED_TABLE;
	bool is_written = sl_holds_lock(bound->relid, RowExclusiveLock, false);
	LOCKMODE mode = is_written ? NoLock : AccessShareLock;
	bool is_pruned = false;
	Oid partition = InvalidOid;
	Relation rel = NULL;
	ListCell *cell;

	check_stack_depth();
	if (bound->is_followed || is_written)
	{
		if ((rel = try_relation_open(bound->relid, mode)) == NULL)
			return;
		if (values == NULL)
			values = sl_values_in(walk->binding, bound, walk->scope);
		if (values == NULL || sl_describe_bound(bound) == NULL)
		{
			relation_close(rel, mode);
			return;
		}
		walk->is_bound = true;
		sl_require_readable(walk->binding->sequence, bound);
		if (is_parent)
			is_pruned = prune(rel, bound->layout, values, &partition);
		else if (walk->visit != NULL)
			walk->visit(bound, rel, values, walk->arg);
	}
	foreach(cell, bound->children)
	{
		if (!is_pruned || ((SlBoundColumn *) lfirst(cell))->relid == partition)
			walk_table(walk, lfirst(cell), values);
	}
	if (rel != NULL)
		relation_close(rel, mode);
}

/*
 * Calls "visit", which may be NULL, for each table that may have rows of a
 * scope.  Returns whether any column could hold that scope.
 */
bool
sl_visit_tables(SlBinding *binding, const char *scope, bool followed_only,
				SlTableVisitor visit, void *arg)
{
	Walk walk = {binding, scope, visit, arg};
	ListCell *cell;

	foreach(cell, binding->roots)
	{
		SlBoundColumn *root = lfirst(cell);

		if ((root->fixed == NULL) == (scope == NULL) &&
			(root->is_followed || !followed_only))
			walk_table(&walk, root, NULL);
	}
	return walk.is_bound;
}

/* Does an index have every row that has a number? */
static bool
has_all_numbers(HeapTuple index, const SlLayout *layout)
{
	bool isnull;
	Datum predicate =
		SysCacheGetAttr(INDEXRELID, index, Anum_pg_index_indpred, &isnull);
	const NullTest *test =
		isnull ? NULL : stringToNode(TextDatumGetCString(predicate));

	return test == NULL ||
		   (IsA(test, NullTest) && test->nulltesttype == IS_NOT_NULL &&
			IsA(test->arg, Var) &&
			((Var *) test->arg)->varattno == layout->number.attnum);
}

static Oid
comparison(const SlLayout *layout, StrategyNumber strategy)
{
	return get_opcode(get_opfamily_member(
		INTEGER_BTREE_FAM_OID, layout->number_type, INT8OID, strategy));
}

/* Fills in all but the OID, if a locked index can find a scope's numbers. */
static bool
fits(Relation index, const SlLayout *layout, SlNumberIndex *found)
{
	int count = layout->ncolumns;
	uint32 seen = 0;

	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		index->rd_index->indnkeyatts <= count ||
		index->rd_index->indkey.values[count] != layout->number.attnum ||
		index->rd_opfamily[count] != INTEGER_BTREE_FAM_OID ||
		!has_all_numbers(index->rd_indextuple, layout))
		return false;

	for (int key = 0; key < count; key++)
	{
		int place =
			place_in_scope(layout, index->rd_index->indkey.values[key]);
		Oid collation = index->rd_indcollation[key];
		Oid type = index->rd_opcintype[key];

		if (place < 0 || (seen & 1U << place) != 0 ||
			index->rd_opfamily[key] !=
				lookup_type_cache(layout->columns[place].type,
								  TYPECACHE_BTREE_OPFAMILY)
					->btree_opf ||
			(OidIsValid(collation) &&
			 !get_collation_isdeterministic(collation)))
			return false;
		seen |= 1U << place;
		found->columns[key] = place;
		found->equals[key] = get_opcode(get_opfamily_member(
			index->rd_opfamily[key], type, type, BTEqualStrategyNumber));
	}
	found->at_least = comparison(layout, BTGreaterEqualStrategyNumber);
	found->at_most = comparison(layout, BTLessEqualStrategyNumber);
	found->exactly = comparison(layout, BTEqualStrategyNumber);
	return true;
}

/* Looks for such an index on a locked table. */
bool
sl_find_number_index(Relation rel, const SlLayout *layout,
					 SlNumberIndex *found)
{
	ListCell *cell;

	found->oid = InvalidOid;
	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);

		if (fits(index, layout, found))
			found->oid = lfirst_oid(cell);
		index_close(index, AccessShareLock);
		if (OidIsValid(found->oid))
			return true;
	}
	return false;
}

/* Has a locked table such an index that keeps a number from coming twice? */
bool
sl_has_unique_number_index(Relation rel, const SlLayout *layout)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, RelationGetIndexList(rel))
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		SlNumberIndex unused;

		found |= index->rd_index->indisunique &&
				 index->rd_index->indnkeyatts == layout->ncolumns + 1 &&
				 fits(index, layout, &unused);
		index_close(index, AccessShareLock);
	}
	return found;
}

/* Like sl_find_number_index, for a table that is locked and described */
bool
sl_has_number_index(SlBoundColumn *bound, Relation rel)
{
	if (!bound->has_looked_for_index)
		(void) sl_find_number_index(rel, bound->layout, &bound->index);
	bound->has_looked_for_index = true;
	return OidIsValid(bound->index.oid);
}

/* The columns of such an index, quoted for SQL */
char *
sl_index_columns(const SlLayout *layout)
{
	const char *names = quote_identifier(NameStr(layout->number.attname));

	for (int i = layout->ncolumns - 1; i >= 0; i--)
		names = psprintf(
			"%s, %s",
			quote_identifier(NameStr(layout->columns[i].attribute.attname)),
			names);
	return pstrdup(names);
}

/* One command serves all the partitions of a table. */
char *
sl_index_cure(SlBoundColumn *bound)
{
	return psprintf("CREATE INDEX ON %s (%s);",
					sl_relation_name(bound->root->column->relkind ==
											 RELKIND_PARTITIONED_TABLE ?
										 bound->root->relid :
										 bound->relid),
					sl_index_columns(bound->layout));
}

/* To be called when a table lacks the index.  A session is told once. */
void
sl_warn_of_scan(Oid sequence, SlBoundColumn *bound)
{
	static List *warned = NIL;
	MemoryContext caller;

	if (list_member_oid(warned, bound->root->relid))
		return;
	caller = MemoryContextSwitchTo(TopMemoryContext);
	warned = lappend_oid(warned, bound->root->relid);
	MemoryContextSwitchTo(caller);
	ereport(
		WARNING,
		errmsg("table \"%s\" has no index for the numbers of sequence \"%s\"",
			   get_rel_name(bound->relid), get_rel_name(sequence)),
		errdetail("Each transaction that draws has to read the whole table."),
		errhint("%s", sl_index_cure(bound)));
}
