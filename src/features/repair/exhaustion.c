/*-------------------------------------------------------------------------
 *
 * exhaustion.c
 *	  What to tell the user of a sequence that is running out
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/syscache.h"

#include "core/columns/plain.h"
#include "core/columns/series.h"
#include "core/columns/width.h"
#include "core/dispatch/cluster.h"
#include "features/repair/exhaustion.h"
#include "features/repair/waste.h"
#include "lib/catalog.h"
#include "lib/shmem.h"

/* A sequence that has used more than this is nearly exhausted. */
#define TIGHT_HUNDREDTHS 7500

static bool
ends_with_bigint(int64 last)
{
	return last == PG_INT64_MAX || last == PG_INT64_MIN;
}

/* Is this limit that of smallint or integer, which seqlocal.widen lifts? */
static bool
is_integer_limit(const SlLimit *limit, int64 step)
{
	if (limit->column != NULL)
		return limit->column->column.type == INT2OID ||
			   limit->column->column.type == INT4OID;
	return limit->last == (step > 0 ? PG_INT16_MAX : PG_INT16_MIN) ||
		   limit->last == (step > 0 ? PG_INT32_MAX : PG_INT32_MIN);
}

/* A column that is computed from the ids may be narrow, and widen can tell. */
static bool
has_derived(const List *columns)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		if (((SlColumn *) lfirst(cell))->link == SL_DERIVED)
			return true;
	}
	return false;
}

/* Does a table store this type, perhaps in an array or a domain? */
static bool
is_stored(Oid type)
{
	ListCell *cell;

	check_stack_depth();
	foreach(cell, sl_dependents(TypeRelationId, type, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == RelationRelationId ||
			(row->classid == TypeRelationId && is_stored(row->objid)))
			return true;
	}
	return false;
}

/* Does a column inherit from a table that has none of these columns? */
static bool
has_other_parent(const SlColumn *fed, const List *columns)
{
	List *parents = sl_parents_of(fed->column.relid);
	FormData_pg_attribute attribute;
	ListCell *cell;

	if (fed->parent != NULL ||
		!sl_read_attribute(fed->column.relid, fed->column.attnum,
						   &attribute) ||
		attribute.attinhcount == 0)
		return false;
	foreach(cell, columns)
		parents = list_delete_oid(parents,
								  ((SlColumn *) lfirst(cell))->column.relid);
	return parents != NIL;
}

/* Would the server refuse to change a column's type, as for a view? */
static bool
is_held(const SlColumn *fed, const List *columns)
{
	ListCell *cell;

	if (sl_is_partition_key(fed->column.relid, fed->column.attnum))
		return true;

	/* widen sees to the dependents of these. */
	if (sl_is_integer(fed->column.type))
		return false;
	foreach(cell, fed->dependents)
	{
		Form_pg_depend row = lfirst(cell);

		if (row->deptype == DEPENDENCY_NORMAL &&
			row->classid != ConstraintRelationId)
			return true;
	}
	return is_stored(get_rel_type_id(fed->column.relid)) ||
		   has_other_parent(fed, columns);
}

/*
 * Adds the command that makes a column hold any bigint, and lose nothing.  A
 * column that leaves a domain would lose the domain's default and NOT NULL
 * with it, and a cast in its default would outlast the change.  A child
 * changes with its parent.
 */
static void
alter_column(StringInfo cure, const SlColumn *fed, const char *sequence)
{
	Oid type = fed->column.type;
	FormData_pg_attribute attribute;
	const char *name;

	if (!sl_read_attribute(fed->column.relid, fed->column.attnum,
						   &attribute) ||
		attribute.attinhcount > 0)
		return;
	name = quote_identifier(NameStr(attribute.attname));
	appendStringInfo(cure, " ALTER TABLE %s ALTER COLUMN %s TYPE %s",
					 sl_relation_name(fed->column.relid), name,
					 type == NUMERICOID						 ? "numeric" :
					 type == VARCHAROID || type == BPCHAROID ? "text" :
															   "bigint");
	if (OidIsValid(attribute.attcollation) &&
		attribute.attcollation != DEFAULT_COLLATION_OID)
		appendStringInfo(cure, " COLLATE %s",
						 generate_collation_name(attribute.attcollation));
	if (fed->link == SL_DIRECT && attribute.atttypid != type &&
		(attribute.atthasdef || OidIsValid(fed->domain_owner)))
		appendStringInfo(cure,
						 ", ALTER COLUMN %s SET DEFAULT nextval(%s::regclass)",
						 name, quote_literal_cstr(sequence));
	if (DatumGetBool(GetSysCacheOid1(TYPEOID, Anum_pg_type_typnotnull,
									 ObjectIdGetDatum(attribute.atttypid))))
		appendStringInfo(cure, ", ALTER COLUMN %s SET NOT NULL", name);
	appendStringInfoChar(cure, ';');
}

/*
 * The command that widens a key, or NULL if another extension stores one of
 * its tables.  "also" is a further column, or NULL.
 */
char *
sl_widening_cure(const char *sequence, const List *columns,
				 const SlColumn *also)
{
	ListCell *cell;

	if (also != NULL && !sl_table_is_plain(also->column.relid))
		return NULL;
	foreach(cell, columns)
	{
		if (!sl_table_is_plain(((SlColumn *) lfirst(cell))->column.relid))
			return NULL;
	}
	return psprintf(
		"%s(%s%s);",
		sl_shmem_is_reserved() ? "CALL seqlocal.widen_concurrently" :
								 "SELECT seqlocal.widen",
		quote_literal_cstr(sequence),
		also ? psprintf(", also => ARRAY[%s]",
						quote_literal_cstr(sl_column_name(&also->column))) :
			   "");
}

/*
 * The cure widens every type that is narrower than bigint, or the next limit
 * would take the place of the tightest.  There is none for a range that ends
 * where bigint does, nor for a type that is held.  A sequence that is running
 * into its old ids has to get past those afterwards, and they all fitted the
 * narrow types.
 */
static char *
cure_types(const SequenceAmCheckup *checkup, const SlSequenceInfo *info,
		   const List *columns, const List *usages)
{
	int64 step = info->options.increment;
	bool is_set_back = sl_tightest(usages)->limit->kind == SL_OLD_IDS ||
					   sl_is_beyond(step, 0, info->position.last_value);
	bool needs_widen = false;
	int64 old_end = 0;
	StringInfoData cure;
	ListCell *cell;

	initStringInfo(&cure);
	foreach(cell, usages)
	{
		const SlUsage *usage = lfirst(cell);
		const SlLimit *limit = usage->limit;
		const SlColumn *fed = limit->column;

		if (limit->kind != SL_TYPE_LIMIT && limit->kind != SL_OWN_LIMIT)
			continue;
		if (ends_with_bigint(limit->last))
		{
			if (usage->hundredths > TIGHT_HUNDREDTHS ||
				(is_set_back && fed != NULL && fed->link == SL_DIRECT))
				return NULL;
		}
		else if (fed != NULL && is_held(fed, columns))
			return NULL;
		else if (is_integer_limit(limit, step) &&
				 (fed != NULL || needs_widen || has_derived(columns)))
			needs_widen = true;
		else if (fed == NULL)
			appendStringInfo(&cure, " ALTER SEQUENCE %s AS bigint NO %s;",
							 checkup->sequence,
							 step > 0 ? "MAXVALUE" : "MINVALUE");
		else
			alter_column(&cure, fed, checkup->sequence);

		if (fed != NULL && fed->link == SL_DIRECT &&
			!ends_with_bigint(limit->last) &&
			sl_is_beyond(step, limit->last, old_end))
			old_end = limit->last;
	}
	if (needs_widen)
	{
		const char *widen = sl_widening_cure(checkup->sequence, columns, NULL);

		if (widen == NULL)
			return NULL;
		appendStringInfo(&cure, " %s", widen);
	}
	if (is_set_back && old_end != 0)
		appendStringInfo(&cure, " SELECT seqlocal.advance(%s, %lld);",
						 quote_literal_cstr(checkup->sequence),
						 (long long) old_end);
	return cure.len > 0 ? cure.data + 1 : NULL;
}

static char *
describe(const SlLimit *limit, int64 step)
{
	if (limit->kind == SL_OLD_IDS)
		return pstrdup("before its old ids");
	if (limit->kind == SL_OWN_LIMIT)
		return pstrdup("of the sequence");
	return psprintf("of %s", sl_limit_name(limit, step));
}

/*
 * Partitions are often made just a few ahead of need, so that most of their
 * range is always used.  That is in order while a whole partition is left.
 */
static bool
is_tight(const SlUsage *usage, int64 step)
{
	return usage->hundredths > TIGHT_HUNDREDTHS &&
		   (usage->limit->kind != SL_PARTITION_LIMIT || usage->reached ||
			usage->further < usage->limit->partition_size / sl_stride(step));
}

/*
 * ALTER TABLE ... TYPE bigint leaves a serial column's sequence as it was.
 * Whoever ran that takes the key for wide, however much of the range is left.
 */
static bool
was_left_narrow(const SlSequenceInfo *info, const List *columns)
{
	SequenceAmState options;
	Oid type = sl_read_options(info->options.relid, &options);
	SequenceAmColumn range;
	bool has_column = false;
	ListCell *cell;

	if ((type != INT2OID && type != INT4OID) || options.cycle)
		return false;
	sl_describe_type(&range, type, -1);
	foreach(cell, columns)
	{
		const SlColumn *fed = lfirst(cell);

		if (fed->link == SL_DIRECT && fed->column.type != INT8OID)
			return false;
		has_column |= fed->link == SL_DIRECT;
	}
	return has_column && sl_limit_of(&options) ==
							 (options.increment > 0 ? range.max : range.min);
}

/*
 * Reports a sequence that has used most of the range up to one of its limits.
 */
void
sl_check_exhaustion(const SequenceAmCheckup *checkup, SlSequenceInfo *info,
					const List *columns, const List *limits)
{
	int64 step = info->options.increment;
	List *usages = sl_measure(info, limits);
	List *tight = NIL;
	const SlUsage *usage;
	const SlLimit *limit;
	bool is_shared;
	int64 next;
	ListCell *cell;

	foreach(cell, usages)
	{
		if (is_tight(lfirst(cell), step))
			tight = lappend(tight, lfirst(cell));
	}
	if ((usage = sl_tightest(tight)) == NULL)
	{
		if (usages != NIL && was_left_narrow(info, columns))
			checkup->report(
				checkup, "narrow_sequence",
				psprintf(
					"It fills only bigint columns, but its own type ends at %lld.",
					(long long) sl_limit_of(&info->options)),
				cure_types(checkup, info, columns, usages));
		return;
	}

	/* We cannot alter the copies that other servers have. */
	is_shared = sl_sharing_of(info->options.relid) != SL_NOT_SHARED;
	limit = usage->limit;
	if (usage->reached && limit->column != NULL &&
		sl_is_beyond(step, sl_limit_of(&info->options), limit->until) &&
		sl_info_next(info, true, &next))
		checkup->report(
			checkup, "nearly_exhausted",
			psprintf("Its values from %lld to %lld are outside the range %s.",
					 (long long) next, (long long) limit->until,
					 describe(limit, step)),
			sl_column_may_draw(limit->column, info->options.relid) ?
				psprintf("SELECT seqlocal.advance(%s, %lld);",
						 quote_literal_cstr(checkup->sequence),
						 (long long) limit->until) :
				NULL);
	else
		checkup->report(
			checkup, "nearly_exhausted",
			psprintf(
				"It has used %d.%02d%% of the range %s, which ends at %lld.%s",
				usage->hundredths / 100, usage->hundredths % 100,
				describe(limit, step), (long long) limit->last,
				sl_remark_on_waste(info, columns)),
			limit->kind <= SL_TYPE_LIMIT && !is_shared ?
				cure_types(checkup, info, columns, usages) :
				NULL);
}
