/*-------------------------------------------------------------------------
 *
 * exhaustion.c
 *	  What to tell the user of a sequence that is running out
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/syscache.h"

#include "core/columns/series.h"
#include "features/repair/exhaustion.h"
#include "lib/catalog.h"
#include "lib/shmem.h"

/* A sequence that has used more than this is nearly exhausted. */
#define TIGHT_HUNDREDTHS 7500

#define IDS_PER_ROW_IF_WASTED 4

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

/*
 * Adds the command that makes a column hold any bigint, and lose nothing.  A
 * column that leaves a domain would lose the domain's default and NOT NULL
 * with it, and a cast in its default would outlast the change.
 */
static void
alter_column(StringInfo cure, const SlColumn *fed, const char *sequence)
{
	Oid type = fed->column.type;
	FormData_pg_attribute attribute;
	const char *name;

	if (!sl_read_attribute(fed->column.relid, fed->column.attnum, &attribute))
		return;
	name = quote_identifier(NameStr(attribute.attname));
	appendStringInfo(cure, " ALTER TABLE %s ALTER COLUMN %s TYPE %s",
					 sl_relation_name(fed->column.relid), name,
					 type == NUMERICOID						 ? "numeric" :
					 type == VARCHAROID || type == BPCHAROID ? "text" :
															   "bigint");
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
 * The cure widens everything that is narrower than bigint, or the next limit
 * would take the place of the tightest.  There is none for a range that ends
 * where bigint does, nor for a partition key.  A sequence that is running into
 * its old ids has to get past those afterwards, and they all fitted the narrow
 * types.
 */
static char *
cure_for(const SequenceAmCheckup *checkup, const SlSequenceInfo *info,
		 const List *limits)
{
	int64 step = info->options.increment;
	bool is_set_back = sl_tightest(limits)->kind == SL_OLD_IDS ||
					   sl_is_beyond(step, 0, info->position.last_value);
	bool needs_widen = false;
	bool has_column = sl_columns_fed_by(info->options.relid) != NIL;
	int64 old_end = 0;
	StringInfoData cure;
	ListCell *cell;

	initStringInfo(&cure);
	foreach(cell, limits)
	{
		const SlLimit *limit = lfirst(cell);
		const SlColumn *fed = limit->column;

		if (limit->kind == SL_OLD_IDS)
			continue;
		if (ends_with_bigint(limit->last))
		{
			if (limit->hundredths > TIGHT_HUNDREDTHS ||
				(is_set_back && fed != NULL && fed->link == SL_DIRECT))
				return NULL;
		}
		else if (fed != NULL &&
				 sl_is_partition_key(fed->column.relid, fed->column.attnum))
			return NULL;
		else if (is_integer_limit(limit, step) && has_column)
			needs_widen = true;
		else if (fed == NULL)
			appendStringInfo(&cure, " ALTER SEQUENCE %s AS bigint NO %s;",
							 checkup->sequence,
							 step > 0 ? "MAXVALUE" : "MINVALUE");
		else if (fed->parent == NULL)
			alter_column(&cure, fed, checkup->sequence);

		if (fed != NULL && fed->link == SL_DIRECT &&
			!ends_with_bigint(limit->last) &&
			sl_is_beyond(step, limit->last, old_end))
			old_end = limit->last;
	}
	if (needs_widen)
		appendStringInfo(&cure, " %s(%s);",
						 sl_shmem_is_reserved() ?
							 "CALL seqlocal.widen_concurrently" :
							 "SELECT seqlocal.widen",
						 quote_literal_cstr(checkup->sequence));
	if (is_set_back && old_end != 0)
		appendStringInfo(&cure, " SELECT seqlocal.advance(%s, %lld);",
						 quote_literal_cstr(checkup->sequence),
						 (long long) old_end);
	return cure.len > 0 ? cure.data + 1 : NULL;
}

static char *
describe(const SlLimit *limit)
{
	if (limit->kind == SL_OLD_IDS)
		return pstrdup("before its old ids");
	if (limit->kind == SL_OWN_LIMIT)
		return pstrdup("of the sequence");
	return psprintf("of column %s", sl_column_name(&limit->column->column));
}

/*
 * Far more ids than rows are the usual trace of upserts.  The number of rows
 * is the planner's estimate or that of the statistics, which anybody may see.
 */
static const char *
remark_on_waste(const SlSequenceInfo *info, const List *limits)
{
	double ids = sl_distance(info->options.start, info->position.last_value) /
				 sl_stride(info->options.increment);
	double rows = 0;
	bool has_table = false;
	ListCell *cell;

	foreach(cell, limits)
	{
		const SlLimit *limit = lfirst(cell);
		FormData_pg_class class;

		if (limit->kind != SL_COLUMN_LIMIT ||
			limit->column->link != SL_DIRECT ||
			!sl_read_class(limit->column->column.relid, &class) ||
			class.relkind != RELKIND_RELATION)
			continue;
		has_table = true;
		rows +=
			Max(class.reltuples,
				DatumGetInt64(DirectFunctionCall1(
					pg_stat_get_live_tuples, ObjectIdGetDatum(class.oid))));
	}
	if (!has_table || ids < IDS_PER_ROW_IF_WASTED * (rows + 100))
		return "";
	return psprintf(
		" It has issued %.0f ids for about %.0f rows. If upserts draw them, see seqlocal.reuse_on_conflict.",
		ids, rows);
}

/*
 * Reports a sequence that has used most of the range up to its tightest limit.
 */
void
sl_check_exhaustion(const SequenceAmCheckup *checkup,
					const SlSequenceInfo *info, const List *limits)
{
	const SlLimit *limit = sl_tightest(limits);

	if (limit != NULL && limit->hundredths > TIGHT_HUNDREDTHS)
		checkup->report(
			checkup, "nearly_exhausted",
			psprintf(
				"It has used %d.%02d%% of the range %s, which ends at %lld.%s",
				limit->hundredths / 100, limit->hundredths % 100,
				describe(limit), (long long) limit->last,
				remark_on_waste(info, limits)),
			cure_for(checkup, info, limits));
}
