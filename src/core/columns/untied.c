/*-------------------------------------------------------------------------
 *
 * untied.c
 *	  Narrow columns that hold a sequence's ids without a foreign key
 *
 * The catalogs do not tie likes.post_id to the bigint ids of posts, and its
 * name could be anything.  But while those ids near the end of the column's
 * type, its largest value keeps just below the sequence's position.  At any
 * other time there is nothing to warn of, and we read nothing.
 *
 * Hashes and timestamps have large values too.  So a column's largest few
 * must either be ids of rows that are sparse, or follow the position more
 * closely than chance would have it.  Only ascending sequences are
 * considered.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <math.h>

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/columns/defaults.h"
#include "core/columns/reader.h"
#include "core/columns/untied.h"
#include "core/columns/width.h"
#include "lib/catalog.h"

/* The positions at which we look, as shares of a type's largest value */
#define EARLIEST 0.75
#define LATEST 1.05

/*
 * How far a column may lag, as such a share, if its values are ids, and if
 * not
 */
#define LAG_OF_IDS 0.01
#define LAG_OF_OTHERS 0.001

#define MAX_CHANCE 0.001

/* Values that are further apart than this may well be random. */
#define SCATTERED 1000

/* How many of a column's largest values are examined */
#define SAMPLE 8

typedef struct Candidate
{
	List *columns; /* the column itself comes first, then its partitions */
	bool is_read;  /* all of it */
	bool is_generated;
	SlEnds ends;
} Candidate;

static void
note_unread(SlComparison *comparison, const SlColumn *column,
			SlObstacle obstacle, const ErrorData *error)
{
	*(bool *) comparison->arg = false;
}

/* The ends of some columns' values within a range.  May clear *is_read. */
static SlEnds
read_between(const SlUntiedSearch *search, const List *columns, int64 low,
			 int64 high, bool *is_read)
{
	SlComparison comparison = {.skipped = note_unread, .arg = is_read};
	SlSearch range = {{low, high, 1}, search->may_scan, .is_guess = true};
	SlEnds ends = {0};
	ListCell *cell;

	foreach(cell, columns)
	{
		const SlColumn *column = lfirst(cell);

		if (column->link == SL_DIRECT && sl_holds_rows(column))
			(void) sl_compare_column(&comparison, column, &range, &ends);
	}
	return ends;
}

/* Does a column have a sequence or a foreign key of its own? */
static bool
is_tied(Oid relid, int16 attnum)
{
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, relid, attnum))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == ConstraintRelationId &&
			row->deptype == DEPENDENCY_AUTO &&
			DatumGetChar(GetSysCacheOid1(CONSTROID, Anum_pg_constraint_contype,
										 ObjectIdGetDatum(row->objid))) ==
				CONSTRAINT_FOREIGN)
			return true;
	}
	return sl_sequences_of_column(relid, attnum) != NIL;
}

static bool
is_candidate(Form_pg_attribute attribute, Oid type)
{
	FormData_pg_class class;

	return attribute->attrelid >= FirstNormalObjectId &&
		   attribute->attnum > 0 && !attribute->attisdropped &&
		   attribute->attinhcount == 0 &&
		   getBaseType(attribute->atttypid) == type &&
		   sl_read_class(attribute->attrelid, &class) &&
		   (class.relkind == RELKIND_RELATION ||
			class.relkind == RELKIND_PARTITIONED_TABLE) &&
		   class.relpersistence != RELPERSISTENCE_TEMP &&
		   !is_tied(attribute->attrelid, attribute->attnum);
}

/*
 * Reads every untied column of a type.  The type's largest value is left out,
 * since it often stands for "last" or "unlimited".
 */
static List *
read_candidates(const SlUntiedSearch *search, Oid type, int64 max)
{
	Relation catalog = table_open(AttributeRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *candidates = NIL;
	HeapTuple tuple;
	ListCell *cell;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_attribute attribute = (Form_pg_attribute) GETSTRUCT(tuple);
		Candidate *candidate;

		CHECK_FOR_INTERRUPTS();
		if (!is_candidate(attribute, type))
			continue;
		candidate = palloc(sizeof(Candidate));
		*candidate = (Candidate){
			sl_columns_from(attribute->attrelid, attribute->attnum), true,
			attribute->attgenerated != 0};
		candidates = lappend(candidates, candidate);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);

	foreach(cell, candidates)
	{
		Candidate *candidate = lfirst(cell);

		candidate->ends = read_between(search, candidate->columns, -max - 1,
									   max - 1, &candidate->is_read);
	}
	return candidates;
}

/*
 * How likely is it that random values, so far apart, leave out all the range
 * above the position, and yet come this close to it?
 */
static double
chance_of(double top, double spacing, double position, double max)
{
	return exp(-Max(max - position, 0) / spacing) *
		   Min((position - top + 1) / spacing, 1);
}

/* Are most numbers up to this one ids?  Then being one proves nothing. */
static bool
is_dense(const SlUntiedSearch *search, const List *fed, int64 top)
{
	int ids = 0;
	bool is_read;

	for (int i = 0; i < SAMPLE; i++)
	{
		int64 value = top / SAMPLE * i + top / (3 * SAMPLE);

		ids += read_between(search, fed, value, value, &is_read).found;
	}
	return 2 * ids >= SAMPLE;
}

/* Takes a column whose top is not above the position. */
static bool
holds_ids(const SlUntiedSearch *search, const Candidate *candidate,
		  const List *fed, int64 position, int64 max)
{
	int64 top = candidate->ends.furthest;
	int64 value = top;
	int sampled = 0;
	int ids = 0;
	double spacing;
	bool is_unlikely;
	bool is_read;

	for (;;)
	{
		SlEnds below;

		ids += read_between(search, fed, value, value, &is_read).found;
		if (++sampled == SAMPLE || value == candidate->ends.nearest)
			break;
		below = read_between(search, candidate->columns,
							 candidate->ends.nearest, value - 1, &is_read);
		if (!below.found)
			break;
		value = below.furthest;
	}

	spacing = sampled > 1 ? (top - value) / (sampled - 1.0) : max;
	is_unlikely = chance_of(top, spacing, position, max) < MAX_CHANCE;

	/* Hashes may end at a round number that the sequence happens to pass. */
	if (ids == 0 && spacing > SCATTERED && sampled == SAMPLE &&
		read_between(search, fed, value, position, &is_read).found)
		return false;

	/* Without a foreign key, some may refer to rows that have been deleted. */
	if (2 * ids >= sampled && (is_unlikely || !is_dense(search, fed, top)))
		return read_between(search, fed, top, Min(position, max), &is_read)
					   .furthest -
				   top <=
			   LAG_OF_IDS * max;
	return is_unlikely && position - top <= LAG_OF_OTHERS * max;
}

/* A column that is generated beside the ids is among their limits already. */
static bool
is_beside(const SlColumn *column, const List *fed)
{
	ListCell *cell;

	foreach(cell, fed)
	{
		if (((SlColumn *) lfirst(cell))->column.relid == column->column.relid)
			return true;
	}
	return false;
}

/*
 * Returns an SlUntied for each column that seems to hold a sequence's ids, and
 * is nearly full.  Takes the columns that the sequence is known to feed.  Sets
 * *unread to the number of columns that could not be examined.
 */
List *
sl_find_untied(SlUntiedSearch *search, const SlSequenceInfo *info,
			   const List *columns, int *unread)
{
	SlPosition position = info->position;
	bool is_small = position.last_value <= LATEST * PG_INT16_MAX;
	int64 max = is_small ? PG_INT16_MAX : PG_INT32_MAX;
	List *found = NIL;
	ListCell *cell;

	*unread = 0;
	if (info->options.increment < 0 || position.last_value <= EARLIEST * max ||
		position.last_value > LATEST * max)
		return NIL;
	if (!search->is_listed[is_small])
	{
		MemoryContext caller = MemoryContextSwitchTo(search->context);

		search->candidates[is_small] =
			read_candidates(search, is_small ? INT2OID : INT4OID, max);
		search->is_listed[is_small] = true;
		MemoryContextSwitchTo(caller);
	}

	/* The columns may hold ids that were drawn while we read them. */
	(void) sl_peek_position(info->options.relid, false, &position);
	foreach(cell, search->candidates[is_small])
	{
		const Candidate *candidate = lfirst(cell);
		SlEnds ends = candidate->ends;
		SlUntied *untied;

		/* A few small numbers below the sequence's range may be markers. */
		*unread += !candidate->is_read;
		if (!ends.found || ends.furthest > position.last_value ||
			ends.furthest <= EARLIEST * max ||
			ends.nearest < Min(info->options.min, 0) - LAG_OF_IDS * max ||
			(candidate->is_generated &&
			 is_beside(linitial(candidate->columns), columns)) ||
			!holds_ids(search, candidate, columns, position.last_value, max))
			continue;
		untied = palloc(sizeof(SlUntied));
		*untied = (SlUntied){linitial(candidate->columns), ends.furthest,
							 candidate->is_generated};
		found = lappend(found, untied);
	}
	return found;
}
