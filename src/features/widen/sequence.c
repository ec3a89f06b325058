/*-------------------------------------------------------------------------
 *
 * sequence.c
 *	  What widening means for the sequence itself
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/columns/limits.h"
#include "core/columns/reader.h"
#include "core/columns/width.h"
#include "core/dispatch/info.h"
#include "features/widen/search.h"
#include "lib/catalog.h"

/* Is this MAXVALUE that of a narrow type, and so one that widen removes? */
static bool
is_lifted(int64 max)
{
	return max == PG_INT16_MAX || max == PG_INT32_MAX;
}

/* Raises an error unless this is a sequence that the caller may widen. */
Form_pg_sequence
sl_widen_require_sequence(Oid sequence)
{
	HeapTuple tuple =
		SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(sequence));
	char *name = sl_relation_name(sequence);
	FormData_pg_class class;

	if (!sl_read_class(sequence, &class))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", sequence));
	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", name));
	sl_widen_require_owner(class.relowner, psprintf("sequence %s", name));
	sl_require_schema(class.relnamespace);
	return (Form_pg_sequence) GETSTRUCT(tuple);
}

/*
 * The command for the sequence itself, if it needs one.  The server moves the
 * bounds that are those of the present type.  But a sequence that is older
 * than the types of sequences may have an integer's bound although it is a
 * bigint.
 */
char *
sl_widen_sequence_command(Oid sequence)
{
	Form_pg_sequence form = sl_widen_require_sequence(sequence);
	const char *bound = "";

	if (form->seqincrement > 0 && is_lifted(form->seqmax))
		bound = " NO MAXVALUE";
	else if (form->seqincrement < 0 &&
			 (form->seqmin == PG_INT32_MIN || form->seqmin == PG_INT16_MIN))
		bound = " NO MINVALUE";
	else if (form->seqtypid == INT8OID)
		return NULL;
	return psprintf("ALTER SEQUENCE %s AS bigint%s",
					sl_relation_name(sequence), bound);
}

/* The columns that the sequence feeds, and those that the user has named */
static List *
columns_of(const SlWidening *plan)
{
	List *columns = sl_columns_fed_by(plan->request->sequence);
	ListCell *cell;

	foreach(cell, plan->request->also)
	{
		const SlColumnId *id = lfirst(cell);

		columns = list_concat(columns, sl_columns_from(id->relid, id->attnum));
	}
	return columns;
}

/* Adds the positive values of a column to "ends". */
static void
find_old_ids(const SlColumn *fed, SlEnds *ends)
{
	SlSearch search = {.series = {1, PG_INT64_MAX, 1}, .may_scan = true};
	Relation table = table_open(fed->column.relid, AccessShareLock);

	sl_read_locked(table, fed->column.attnum, &search, ends);
	table_close(table, NoLock);
}

/*
 * Returns the nearest limit from "next" on that is neither a type nor the
 * sequence's own, and so is not lifted, or NULL.
 */
static const SlLimit *
lasting_limit(const SlSequenceInfo *info, const List *columns, int64 next)
{
	int64 step = info->options.increment;
	const SlLimit *nearest = NULL;
	ListCell *cell;

	foreach(cell, sl_limits_on_moves(sl_limits_of(info, columns),
									 info->options.relid))
	{
		const SlLimit *limit = lfirst(cell);

		if (limit->kind > SL_TYPE_LIMIT && sl_will_meet(limit, step, next) &&
			(nearest == NULL ||
			 sl_is_beyond(step, nearest->last, limit->last)))
			nearest = limit;
	}
	return nearest;
}

/*
 * Warns if something else than a type will stop the ids within an integer's
 * range.  To be called once the catalogs have been changed.
 */
void
sl_widen_report_limit(const SlWidening *plan)
{
	Oid sequence = plan->request->sequence;
	SlSequenceInfo info;
	const SlLimit *limit;
	int64 next;

	if (!sl_info_read(&info, sequence, SL_POSITION) || !info.has_position ||
		!sl_info_next(&info, false, &next))
		return;
	limit = lasting_limit(&info, columns_of(plan), next);
	if (limit != NULL && !limit->is_at_start &&
		sl_distance(0, limit->last) <= PG_UINT32_MAX)
		ereport(WARNING,
				errmsg("sequence %s will still be limited by %s",
					   sl_relation_name(sequence),
					   sl_limit_name(limit, info.options.increment)),
				errdetail("Its range ends at %lld.", (long long) limit->last));
}

/*
 * A sequence that was set back to negative ids, for want of room, is heading
 * for its old ones.  Returns the command that takes it past them, or NULL for
 * any other sequence.  Their rows may have been deleted, so it goes past all
 * that the narrow types could hold.
 */
char *
sl_widen_restart_command(const SlWidening *plan)
{
	Oid sequence = plan->request->sequence;
	SlEnds old = {0};
	SlSequenceInfo info;
	List *columns;
	const SlLimit *limit;
	int64 end;
	int64 next;
	ListCell *cell;

	if (!sl_info_read(&info, sequence, SL_POSITION) || !info.has_position ||
		info.options.increment < 0 || info.position.last_value > 0 ||
		info.options.min >= 0 || info.options.max < PG_INT16_MAX)
		return NULL;

	end = is_lifted(info.options.max) ? info.options.max : 0;
	columns = columns_of(plan);
	foreach(cell, columns)
	{
		const SlColumn *fed = lfirst(cell);

		if (fed->link != SL_DIRECT || !sl_is_integer(fed->column.type) ||
			!sl_column_is_trusted(fed, sequence))
			continue;
		if (fed->column.type != INT8OID)
			end = Max(end, fed->column.max);
		if ((info.options.start <= 0 || fed->column.type == INT8OID) &&
			fed->relkind == RELKIND_RELATION &&
			!isOtherTempNamespace(get_rel_namespace(fed->column.relid)))
			find_old_ids(fed, &old);
	}
	if (!old.found && info.options.start <= 0)
		return NULL;

	/* It keeps to its steps, and within a MAXVALUE of its own. */
	end = Max(end, old.furthest);
	if (end == 0 ||
		pg_add_s64_overflow(end,
							info.options.increment -
								sl_distance(info.position.last_value, end) %
									info.options.increment,
							&next) ||
		(next > info.options.max && !is_lifted(info.options.max)))
		return NULL;

	/*
	 * The limits are found only as far as the types go, so ask for the last.
	 */
	limit = lasting_limit(&info, columns, end);
	if (limit != NULL && limit->last < next)
		return NULL;
	return psprintf("ALTER SEQUENCE %s RESTART %lld",
					sl_relation_name(sequence), (long long) next);
}

static bool
has_id_column(const SlWidening *plan, Oid relid, int16 attnum)
{
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (column->holds_ids && column->class.oid == relid &&
			(attnum == 0 || column->attribute.attnum == attnum))
			return true;
	}
	return false;
}

/*
 * Objects to leaving out a column that gets the ids without the catalogs
 * knowing of it, from a trigger or by a name in a string.
 */
void
sl_widen_find_untied(SlWidening *plan)
{
	const SlRequest *request = plan->request;
	SPITupleTable *rows = sl_widen_search(plan, SL_SEARCH_UNTIED);

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		Oid relid = DatumGetObjectId(sl_widen_field(rows, i, 1));
		int16 attnum = DatumGetInt16(sl_widen_field(rows, i, 2));

		if (!has_id_column(plan, relid, attnum))
			sl_widen_object(
				plan, sl_widen_text(rows, i, 3),
				attnum > 0 ?
					"Its default may draw from the sequence.  Name the column in \"also\"." :
					"It may fill a column from the sequence.  Name the column in \"also\".",
				DatumGetObjectId(sl_widen_field(rows, i, 4)));
	}
	if (plan->objections == NIL && request->also == NIL &&
		sl_columns_fed_by(request->sequence) == NIL)
		sl_widen_obstacle(
			psprintf("sequence %s", sl_relation_name(request->sequence)),
			"No column is known to get its values.",
			"Name the columns in \"also\".  If there are none, use ALTER SEQUENCE ... AS bigint.");
}
