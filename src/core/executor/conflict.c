/*-------------------------------------------------------------------------
 *
 * conflict.c
 *	  What part a value can have in its row's conflict
 *
 * A value that is itself the conflict must stay used.  Otherwise a sequence
 * that is behind its table would offer the same value to every row, and lose
 * them all.  Nor can a value be issued again if ON CONFLICT has copied it to
 * the old row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "nodes/nodeFuncs.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"

#include "core/executor/conflict.h"
#include "lib/compat.h"

/* Which Vars to look for.  A whole row counts as every column. */
typedef struct Mention
{
	int varno; /* or 0 for any */
	const Bitmapset *columns;
} Mention;

static bool
mentions_walker(Node *node, Mention *mention)
{
	const Var *var = (Var *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return (mention->varno == 0 || var->varno == mention->varno) &&
			   (var->varattno == 0 ||
				(var->varattno > 0 &&
				 bms_is_member(var->varattno, mention->columns)));
	return expression_tree_walker(node, mentions_walker, mention);
}

/* The work of sl_mentions */
bool
sl_tree_mentions(void *tree, int varno, const Bitmapset *columns)
{
	return mentions_walker(tree, &(Mention){varno, columns});
}

/* Returns the numbers that one table's columns have in a relative of it. */
static Bitmapset *
same_columns(const Bitmapset *columns, Relation from, Relation to)
{
	Bitmapset *found = NULL;
	int attnum = -1;

	if (from == to)
		return bms_copy(columns);
	while ((attnum = bms_next_member(columns, attnum)) >= 0)
	{
		Form_pg_attribute attribute =
			TupleDescAttr(RelationGetDescr(from), attnum - 1);

		found = bms_add_member(found, get_attnum(RelationGetRelid(to),
												 NameStr(attribute->attname)));
	}
	return found;
}

/* Adds the columns that a table generates from the given ones. */
static Bitmapset *
add_generated(Bitmapset *columns, Relation rel)
{
	TupleDesc descriptor = RelationGetDescr(rel);

	for (int attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		if (TupleDescAttr(descriptor, attnum - 1)->attgenerated &&
			sl_mentions(build_column_default(rel, attnum), 0, columns))
			columns = bms_add_member(columns, attnum);
	}
	return columns;
}

/* The indexes that decide on a conflict, and go by any of these columns */
static List *
arbiters_with(const ResultRelInfo *table, const Bitmapset *columns)
{
	List *arbiters = NIL;

	for (int i = 0; i < table->ri_NumIndices; i++)
	{
		const IndexInfo *index = table->ri_IndexRelationInfo[i];
		Oid oid = RelationGetRelid(table->ri_IndexRelationDescs[i]);
		bool involved;

		/* Without a list, every such index is an arbiter. */
		if (!index->ii_ReadyForInserts ||
			(!index->ii_Unique && index->ii_ExclusionOps == NULL) ||
			(table->ri_onConflictArbiterIndexes != NIL &&
			 !list_member_oid(table->ri_onConflictArbiterIndexes, oid)))
			continue;

		involved = sl_mentions(index->ii_Expressions, 0, columns) ||
				   sl_mentions(index->ii_Predicate, 0, columns);
		for (int key = 0; key < index->ii_NumIndexKeyAttrs; key++)
			involved |=
				bms_is_member(index->ii_IndexAttrNumbers[key], columns);
		if (involved)
			arbiters = lappend_oid(arbiters, oid);
	}
	return arbiters;
}

/*
 * Fills in the rest, given the table and the columns.  A partition may
 * generate a column in its own way.
 */
void
sl_describe_conflict(ModifyTableState *node, SlConflict *conflict)
{
	const ModifyTable *plan = (ModifyTable *) node->ps.plan;
	Relation target = node->resultRelInfo->ri_RelationDesc;
	Relation rel = conflict->table->ri_RelationDesc;

	if (rel == target && !sl_has_generated(rel))
		conflict->in_target = conflict->in_table = conflict->excluded =
			conflict->columns;
	else
	{
		conflict->in_target =
			add_generated(bms_copy(conflict->columns), target);
		conflict->in_table =
			add_generated(same_columns(conflict->columns, target, rel), rel);
		conflict->excluded =
			bms_union(conflict->in_target,
					  same_columns(conflict->in_table, rel, target));
	}
	conflict->arbiters = arbiters_with(conflict->table, conflict->in_table);

	/* The planner makes EXCLUDED the inner row. */
	conflict->copied =
		sl_mentions(plan->onConflictSet, INNER_VAR, conflict->excluded) ||
		sl_mentions(plan->onConflictWhere, INNER_VAR, conflict->excluded);
}

/* Does a row conflict with another in an index that goes by the value? */
bool
sl_value_may_conflict(ModifyTableState *node, const SlConflict *conflict,
					  TupleTableSlot *row)
{
	return conflict->arbiters != NIL &&
		   sl_row_conflicts(conflict->table, row, node->ps.state,
							conflict->arbiters);
}
