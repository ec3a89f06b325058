/*-------------------------------------------------------------------------
 *
 * ties.c
 *	  Which sequences follow a table's columns, and how far they may go
 *
 * Following asks the same questions as catch_up, but for each statement, so it
 * remembers the answers.  There are two kinds.
 *
 * A table's ties are needed to plan even an insert that uses its default. They
 * last until the table is invalidated; see commands.c.
 *
 * A sequence's limits, and whose rows it trusts, depend on tables all over
 * the database, on roles and on functions.  They are needed only for an
 * explicit id, and last until any of those changes.
 *
 * An invalidation only marks what it concerns.  Memory is freed by a later
 * call of a function here, so a result is good until then.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_am.h"
#include "utils/hsearch.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/columns/defaults.h"
#include "core/columns/probe.h"
#include "core/columns/replacing.h"
#include "core/columns/series.h"
#include "core/columns/width.h"
#include "core/dispatch/registry.h"
#include "features/repair/follow/ties.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/invalidation.h"

/*
 * With more entries than this, of which some are of dropped tables, we start
 * over.
 */
#define MAX_TABLES 10000

typedef struct Table
{
	Oid relid; /* hash key */
	bool is_valid;
	List *ties;
} Table;

typedef struct Sequence
{
	Oid relid; /* hash key */
	bool is_valid;
	int64 position; /* when its limits were found */
	SlSequence seq; /* as it was first read */
} Sequence;

typedef struct Column
{
	struct ColumnKey
	{
		Oid sequence;
		Oid relid;
		int32 attnum;
	} key;
	Sequence *sequence;
	const SlColumn *fed;
	bool is_judged;
	SlTerms terms;
} Column;

static MemoryContext tables_context = NULL;
static HTAB *tables = NULL;
static bool tables_are_valid = false;
static Table *last_table = NULL;

static MemoryContext terms_context = NULL;
static HTAB *sequences = NULL;
static HTAB *columns = NULL;
static const Column *last_column = NULL;

/* Counts invalidations.  The terms are those of one such count. */
static uint64 changes = 1;
static uint64 terms_are_of = 0;

static void
relation_changed(Oid relid)
{
	Table *table;

	changes++;
	if (!OidIsValid(relid))
		tables_are_valid = false;
	else if (tables != NULL &&
			 (table = hash_search(tables, &relid, HASH_FIND, NULL)) != NULL)
		table->is_valid = false;
}

static void
catalog_changed(Datum arg, SlCacheId cache, uint32 hash)
{
	changes++;
}

static void
set_up(void)
{
	static const SlCacheId caches[] = {SEQRELID,   TYPEOID, CONSTROID,
									   PROCOID,	   AUTHOID, AUTHMEMROLEMEM,
									   DATABASEOID};

	tables_context = AllocSetContextCreate(TopMemoryContext, "seqlocal ties",
										   ALLOCSET_DEFAULT_SIZES);
	terms_context = AllocSetContextCreate(TopMemoryContext, "seqlocal terms",
										  ALLOCSET_DEFAULT_SIZES);
	sl_on_relation_change(relation_changed);
	for (int i = 0; i < (int) lengthof(caches); i++)
		CacheRegisterSyscacheCallback(caches[i], catalog_changed, 0);
}

static HTAB *
new_hash(MemoryContext context, Size key_size, Size entry_size)
{
	HASHCTL control = {
		.keysize = key_size, .entrysize = entry_size, .hcxt = context};

	return hash_create("seqlocal following", 16, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

/*
 * The sequences of a column, and of the same column in the table's ancestors
 */
static List *
sequences_reaching(Oid relid, const FormData_pg_attribute *attribute)
{
	List *found = NIL;
	ListCell *cell;

	if (attribute->attinhcount == 0)
		return sl_sequences_of_column(relid, attribute->attnum);
	foreach(cell, sl_lineage_of(relid))
	{
		Oid table = lfirst_oid(cell);

		found = list_concat_unique_oid(
			found, sl_sequences_of_column(
					   table, get_attnum(table, NameStr(attribute->attname))));
	}
	return found;
}

/* Returns a list of SlTie, in the caller's memory. */
static List *
find_ties(Oid relid)
{
	FormData_pg_class class;
	List *ties = NIL;

	if (!sl_read_class(relid, &class) ||
		(class.relkind != RELKIND_RELATION &&
		 class.relkind != RELKIND_PARTITIONED_TABLE &&
		 class.relkind != RELKIND_FOREIGN_TABLE))
		return NIL;
	for (int16 attnum = 1; attnum <= class.relnatts; attnum++)
	{
		FormData_pg_attribute attribute;
		Oid type;
		ListCell *cell;

		if (!sl_read_attribute(relid, attnum, &attribute) ||
			!sl_type_holds_ids(type = getBaseType(attribute.atttypid)))
			continue;
		foreach(cell, sequences_reaching(relid, &attribute))
		{
			SlTie *tie;

			/* A staging table that is made LIKE another has its default. */
			if (class.relpersistence == RELPERSISTENCE_TEMP &&
				!isTempNamespace(get_rel_namespace(lfirst_oid(cell))))
				continue;
			tie = palloc(sizeof(SlTie));
			*tie = (SlTie){relid, attnum, type, lfirst_oid(cell)};
			ties = lappend(ties, tie);
		}
	}
	return ties;
}

static List *
copy_ties(const List *ties, int16 attnum)
{
	List *copies = NIL;
	ListCell *cell;

	foreach(cell, ties)
	{
		const SlTie *tie = lfirst(cell);

		if (attnum == 0 || tie->attnum == attnum)
			copies = lappend(
				copies, memcpy(palloc(sizeof(SlTie)), tie, sizeof(SlTie)));
	}
	return copies;
}

/* An invalidation that arrives while we look makes us look again next time. */
static pg_noinline Table *
look_up_table(Oid relid)
{
	uint64 before = changes;
	MemoryContext caller;
	Table *table;
	List *ties;
	bool found;

	if (tables_context == NULL)
		set_up();
	if (!tables_are_valid || hash_get_num_entries(tables) > MAX_TABLES)
	{
		tables = NULL;
		last_table = NULL;
		tables_are_valid = false;
		MemoryContextReset(tables_context);
		tables = new_hash(tables_context, sizeof(Oid), sizeof(Table));
		tables_are_valid = true;
	}

	table = hash_search(tables, &relid, HASH_ENTER, &found);
	if (!found)
		*table = (Table){relid};
	if (table->is_valid)
		return table;

	ties = find_ties(relid);
	caller = MemoryContextSwitchTo(tables_context);
	list_free_deep(table->ties);
	table->ties = NIL;
	table->ties = copy_ties(ties, 0);
	table->is_valid = changes == before;
	MemoryContextSwitchTo(caller);
	return table;
}

/* Returns a list of SlTie for a table that the caller has locked. */
const List *
sl_ties_of(Oid relid)
{
	if (unlikely(last_table == NULL || last_table->relid != relid ||
				 !last_table->is_valid || !tables_are_valid))
	{
		/* Without the extension, commands.c would not tell us of changes. */
		if (!sl_extension_installed())
			return NIL;
		last_table = look_up_table(relid);
	}
	return last_table->ties;
}

/* Like sl_ties_of, in the caller's memory, for one column or for zero, all */
List *
sl_copy_ties(Oid relid, int16 attnum)
{
	return copy_ties(sl_ties_of(relid), attnum);
}

/* Reads a locked sequence's page, given what sl_sequence_read has found. */
static void
read_position(SlSequence *seq, SlSequenceInfo *info)
{
	*info = (SlSequenceInfo){.options = seq->state,
							 .has_position = true,
							 .position = sl_position_read(seq)};
}

/*
 * Reads the position, and returns whether the entry still holds.  Some limits
 * are found from the position, so they do not outlast a sequence that is set
 * back, or that crosses zero.
 */
static bool
read_if_current(Sequence *sequence, SlSequenceInfo *info)
{
	if (!sequence->is_valid)
		return false;
	read_position(&sequence->seq, info);
	return (sequence->position < 0) == (info->position.last_value < 0) &&
		   !sl_is_beyond(info->options.increment, sequence->position,
						 info->position.last_value);
}

typedef struct Description
{
	Sequence *sequence;
	const SlSequenceInfo *info;
} Description;

/* A stranger's expressions hold back no move, and must not slow one down. */
static void
describe_sequence(void *arg)
{
	Sequence *sequence = ((Description *) arg)->sequence;
	const SlSequenceInfo *info = ((Description *) arg)->info;
	Oid relid = sequence->relid;
	SlTerms terms = {0};
	List *columns_fed = sl_columns_fed_by(relid);
	List *drawing = NIL;
	ListCell *cell;

	foreach(cell, columns_fed)
	{
		if (sl_column_may_draw(lfirst(cell), relid))
			drawing = lappend(drawing, lfirst(cell));
	}
	terms.routine = sl_traits_of(sl_sequence_method(relid));
	terms.limits = sl_limits_on_moves(sl_limits_of(info, drawing), relid);

	/* A method with a store goes on above its rows by itself. */
	if (sl_store_for(terms.routine) != NULL ||
		sl_replaced_column(drawing, relid) != NULL)
		columns_fed = NIL;
	foreach(cell, columns_fed)
	{
		const SlColumn *fed = lfirst(cell);
		struct ColumnKey key = {relid, fed->column.relid, fed->column.attnum};

		if (fed->link == SL_DIRECT)
			*(Column *) hash_search(columns, &key, HASH_ENTER, NULL) =
				(Column){key, sequence, fed, false, terms};
	}
	sequence->position = info->position.last_value;
	sequence->is_valid = true;
}

static void
judge(Column *column)
{
	SlTerms *terms = &column->terms;
	Relation table;

	terms->is_trusted =
		sl_column_is_trusted(column->fed, column->key.sequence);
	table = table_open(column->key.relid, NoLock);
	if (table->rd_rel->relam == HEAP_TABLE_AM_OID)
		terms->index = sl_find_index(table, column->key.attnum, false);
	table_close(table, NoLock);
	column->is_judged = true;
}

/* Returns NULL if the sequence is gone.  Uses the present memory context. */
static pg_noinline Sequence *
add_sequence(Oid relid, bool start_over, SlSequenceInfo *info)
{
	Sequence *sequence;

	if (start_over)
	{
		terms_are_of = 0;
		MemoryContextReset(terms_context);
		sequences = new_hash(terms_context, sizeof(Oid), sizeof(Sequence));
		columns =
			new_hash(terms_context, sizeof(struct ColumnKey), sizeof(Column));
		terms_are_of = changes;
	}
	sequence = hash_search(sequences, &relid, HASH_ENTER, NULL);
	*sequence = (Sequence){relid};
	if (!sl_sequence_read(&sequence->seq, relid))
		return NULL;
	read_position(&sequence->seq, info);

	/*
	 * Finding limits rolls subtransactions back, which not every server allows
	 * directly within a transaction that is committing.
	 */
	(void) sl_catch(describe_sequence, &(Description){sequence, info},
					ERRCODE_SUCCESSFUL_COMPLETION);
	return sequence;
}

/*
 * Returns a tie's entry, having read its sequence's position, or NULL if there
 * is nothing to follow.
 */
static pg_noinline Column *
look_up_column(const SlTie *tie, SlSequenceInfo *info)
{
	struct ColumnKey key = {tie->sequence, tie->relid, tie->attnum};
	bool is_current = terms_are_of == changes;
	Sequence *sequence =
		is_current ? hash_search(sequences, &tie->sequence, HASH_FIND, NULL) :
					 NULL;
	MemoryContext caller = MemoryContextSwitchTo(terms_context);
	Column *column = NULL;

	if (sequence != NULL && !read_if_current(sequence, info))
		is_current = false;
	if (sequence == NULL || !is_current)
		sequence = add_sequence(tie->sequence, !is_current, info);
	if (sequence != NULL)
		column = hash_search(columns, &key, HASH_FIND, NULL);
	if (column != NULL && !column->is_judged)
		judge(column);
	MemoryContextSwitchTo(caller);
	return column;
}

/*
 * Takes a tie whose table and sequence are locked, and fills in the rest.
 * Returns false if the sequence is gone, or is not to follow the column after
 * all.
 */
bool
sl_read_followed(const SlTie *tie, SlSequence *seq, SlSequenceInfo *info,
				 SlTerms *terms)
{
	const Column *column = last_column;

	if (column == NULL || terms_are_of != changes ||
		column->key.sequence != tie->sequence ||
		column->key.relid != tie->relid || column->key.attnum != tie->attnum ||
		!read_if_current(column->sequence, info))
	{
		last_column = NULL;
		column = last_column = look_up_column(tie, info);
	}
	if (column == NULL)
		return false;
	*terms = column->terms;
	*seq = column->sequence->seq;
	info->routine = terms->routine;
	return true;
}
