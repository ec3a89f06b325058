/*-------------------------------------------------------------------------
 *
 * counter_table.c
 *	  The table beside a sequence that holds its counters
 *
 * A counter is a row in an ordinary table, so the server does its rollback,
 * recovery, replication and two-phase commit.  The table has the sequence's
 * schema and owner, and is found by its name, which is all that a dump
 * preserves.
 *
 * It is not the extension's, so that its owner can dump it, and DROP EXTENSION
 * leaves it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/relation.h"
#include "catalog/dependency.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "mb/pg_wchar.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "features/gapless/counter_table.h"
#include "features/gapless/generation.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"

/* The last table that sl_open_counters has accepted */
static struct
{
	Oid sequence;
	Oid table;
	uint64 generation;
} approved;

/* A name that has to be shortened gets a hash of the whole, to stay unique. */
char *
sl_counter_table_name(Oid sequence)
{
	const char *name = get_rel_name(sequence);
	int room = NAMEDATALEN - sizeof(SL_COUNTERS_SUFFIX);
	uint32 hash = 0;

	if (name == NULL || strlen(name) <= room)
		return name ? psprintf("%s" SL_COUNTERS_SUFFIX, name) : NULL;

	/* The server's hash functions differ between processors. */
	for (const char *c = name; *c != '\0'; c++)
		hash = hash * 31 + (unsigned char) *c;
	return psprintf("%.*s%08x" SL_COUNTERS_SUFFIX,
					pg_mbcliplen(name, strlen(name), room - 8), name, hash);
}

/* Returns InvalidOid if no relation has the name. */
Oid
sl_find_counter_table(Oid sequence)
{
	const char *name = sl_counter_table_name(sequence);

	return name ? get_relname_relid(name, get_rel_namespace(sequence)) :
				  InvalidOid;
}

/* The table that is recorded as a sequence's, or InvalidOid */
Oid
sl_linked_table(Oid sequence)
{
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, sequence, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == RelationRelationId &&
			row->deptype == DEPENDENCY_AUTO &&
			get_rel_relkind(row->objid) == RELKIND_RELATION)
			return row->objid;
	}
	return InvalidOid;
}

/* Has nothing changed since a sequence's table was last found in order? */
static bool
is_approved(Oid sequence)
{
	return approved.sequence == sequence &&
		   approved.generation == sl_gapless_generation();
}

/* The table with the right name, or else the one that has lost that name */
static Oid
table_of(Oid sequence)
{
	Oid table = is_approved(sequence) ? approved.table :
										sl_find_counter_table(sequence);

	return OidIsValid(table) ? table : sl_linked_table(sequence);
}

bool
sl_counters_are_missing(Oid sequence)
{
	return !OidIsValid(table_of(sequence));
}

/* Does a relation have the columns of a table of counters? */
bool
sl_is_counter_table(Relation rel)
{
	static const Oid types[SL_NUM_COLS] = {BOOLOID, TEXTOID, INT8OID, INT8OID};
	TupleDesc columns = RelationGetDescr(rel);

	if (rel->rd_rel->relkind != RELKIND_RELATION ||
		rel->rd_rel->relam != HEAP_TABLE_AM_OID ||
		columns->natts != SL_NUM_COLS)
		return false;
	for (int i = 0; i < SL_NUM_COLS; i++)
	{
		if (TupleDescAttr(columns, i)->atttypid != types[i] ||
			TupleDescAttr(columns, i)->attgenerated)
			return false;
	}
	return TupleDescAttr(columns, SL_COL_SCOPE)->attcollation ==
			   C_COLLATION_OID &&
		   !TupleDescAttr(columns, SL_COL_LAST_VALUE)->attnotnull;
}

void
sl_report_busy_counter(Oid sequence)
{
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("a counter of sequence \"%s\" is in use",
				   get_rel_name(sequence)));
}

/* Opens the table or one of its indexes, or returns NULL if it is gone. */
static Relation
open_part(Oid sequence, Oid relid, LOCKMODE mode)
{
	Relation rel;

	if (sl_may_wait())
		return try_relation_open(relid, mode);
	if (!sl_try_lock(relid, mode))
		sl_report_busy_counter(sequence);
	rel = try_relation_open(relid, mode);
	UnlockRelationOid(relid, mode);
	return rel;
}

static bool
is_key(Relation index)
{
	return index->rd_rel->relam == BTREE_AM_OID &&
		   index->rd_index->indnatts == 2 &&
		   index->rd_index->indkey.values[0] == SL_COL_SCOPED + 1 &&
		   index->rd_index->indkey.values[1] == SL_COL_SCOPE + 1 &&
		   index->rd_index->indisunique && index->rd_index->indimmediate &&
		   RelationGetIndexPredicate(index) == NIL;
}

/*
 * Opens the indexes, and returns whether they are the primary key and copies
 * of it, as REINDEX CONCURRENTLY makes.  We could not keep others up to date.
 */
static bool
open_indexes(SlCounterTable *table, LOCKMODE mode)
{
	List *oids = RelationGetIndexList(table->rel);
	Oid primary = table->rel->rd_pkindex;
	bool all_fit = true;
	ListCell *cell;

	foreach(cell, oids)
	{
		Relation index = open_part(table->sequence, lfirst_oid(cell), mode);

		if (index == NULL)
			continue;
		table->indexes = lappend(table->indexes, index);
		all_fit &= is_key(index);
		if (lfirst_oid(cell) == primary)
			table->index = index;
	}
	return all_fit && table->index != NULL;
}

void
sl_close_counters(SlCounterTable *table)
{
	ListCell *cell;

	foreach(cell, table->indexes)
		index_close(lfirst(cell), table->mode);
	relation_close(table->rel, table->mode);
}

static bool
is_in_order(Relation rel, Oid sequence)
{
	return sl_is_counter_table(rel) &&
		   rel->rd_rel->relpersistence == get_rel_persistence(sequence) &&
		   rel->rd_rel->relowner == sl_relation_owner(sequence);
}

/*
 * Opens a sequence's counters, or returns false if they are missing.  A writer
 * fails unless they are in order.  For a reader, who keeps no lock, there are
 * then none.
 */
bool
sl_open_counters(SlCounterTable *table, Oid sequence, LOCKMODE mode)
{
	uint64 generation = sl_gapless_generation();
	Oid relid = table_of(sequence);
	Relation rel = OidIsValid(relid) ? open_part(sequence, relid, mode) : NULL;

	if (rel == NULL)
		return false;
	*table = (SlCounterTable){sequence, rel,
							  .mode = mode == AccessShareLock ? mode : NoLock};
	if ((is_approved(sequence) || is_in_order(rel, sequence)) &&
		open_indexes(table, mode))
	{
		approved.sequence = sequence;
		approved.table = relid;
		approved.generation = generation;
		return true;
	}

	if (mode != AccessShareLock)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("sequence \"%s\" has no usable table of counters",
				   get_rel_name(sequence)),
			errdetail(
				"Table \"%s\" must have its schema, owner and persistence, and the columns and the one index that it was made with.",
				RelationGetRelationName(rel)));
	sl_close_counters(table);
	return false;
}
