/*-------------------------------------------------------------------------
 *
 * health.c
 *	  The checks of seqlocal.health that look at one sequence
 *
 * health.sql adds those that search the text of functions and defaults.
 *
 * An error, such as a lock timeout, costs only the part of the report that is
 * about that sequence or column.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "commands/extension.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/columns/replacing.h"
#include "core/columns/untied.h"
#include "core/dispatch/cluster.h"
#include "core/dispatch/registry.h"
#include "features/repair/collisions.h"
#include "features/repair/exhaustion.h"
#include "lib/arguments.h"
#include "lib/catalog.h"

PG_FUNCTION_INFO_V1(seqlocal_check_sequences);

typedef struct Checkup
{
	SequenceAmCheckup api; /* must come first */
	FunctionCallInfo fcinfo;
	Oid relid;
	SlSequenceInfo info;
	bool scan;
	SlUntiedSearch untied;

	/* What the role lacks, for the row that is being reported, or NULL */
	const char *lacks;
} Checkup;

static void
report(const SequenceAmCheckup *api, const char *problem, const char *detail,
	   const char *cure)
{
	const Checkup *checkup = (const Checkup *) api;
	ReturnSetInfo *result = (ReturnSetInfo *) checkup->fcinfo->resultinfo;
	Datum values[] = {
		ObjectIdGetDatum(checkup->relid), CStringGetTextDatum(problem),
		CStringGetTextDatum(detail), CStringGetTextDatum(cure ? cure : ""),
		CStringGetTextDatum(checkup->lacks ? checkup->lacks : "")};
	bool nulls[lengthof(values)] = {false, false, false, cure == NULL,
									checkup->lacks == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/* Reports what was not checked.  health.sql merges rows that lack the same. */
static void
not_checked(Checkup *checkup, const char *lacks, const char *detail,
			const char *cure)
{
	checkup->lacks = lacks;
	report(&checkup->api, "not_checked", detail, cure);
	checkup->lacks = NULL;
}

static const char *
role_name(void)
{
	return quote_identifier(GetUserNameFromId(GetUserId(), false));
}

static char *
schema_name(Oid relid)
{
	const char *name = get_namespace_name(get_rel_namespace(relid));

	return pstrdup(name ? quote_identifier(name) : "");
}

/* No cure is offered for row security, which is there for a reason. */
static char *
cure_for(const Checkup *checkup, const SlColumn *fed, SlObstacle obstacle)
{
	const SequenceAmColumn *column = &fed->column;
	const char *names;
	char *grant;
	ListCell *cell;

	if (obstacle == SL_LONG_SCAN)
		return psprintf("SELECT * FROM seqlocal.health(%s, scan => true);",
						quote_literal_cstr(schema_name(checkup->relid)));
	if (obstacle != SL_NO_PRIVILEGE)
		return NULL;

	names =
		quote_identifier(get_attname(column->relid, column->attnum, false));
	foreach(cell, fed->scope_columns)
		names = psprintf("%s, %s", names, quote_identifier(lfirst(cell)));
	grant = psprintf("GRANT SELECT (%s) ON %s TO %s;", names,
					 sl_relation_name(column->relid), role_name());
	if (object_aclcheck(NamespaceRelationId, get_rel_namespace(column->relid),
						GetUserId(), ACL_USAGE) == ACLCHECK_OK)
		return grant;
	return psprintf("GRANT USAGE ON SCHEMA %s TO %s; %s",
					schema_name(column->relid), role_name(), grant);
}

/* The partitions of a table are reported under its name, and so merged. */
static void
skipped(SlComparison *comparison, const SlColumn *column, SlObstacle obstacle,
		const ErrorData *error)
{
	Checkup *checkup = comparison->arg;
	const SlColumn *root = sl_root_of(column);

	not_checked(checkup,
				obstacle == SL_NO_PRIVILEGE ? "may not read the columns" :
				obstacle == SL_ROW_SECURITY ? "may not see all rows" :
											  NULL,
				sl_describe_unread(root, obstacle, error),
				error ? NULL : cure_for(checkup, root, obstacle));
}

static void
report_behind(Checkup *checkup, const SlColumn *holder, int64 row,
			  const char *remark, const char *cure)
{
	int64 next;

	(void) sl_info_next(&checkup->info, true, &next);
	report(
		&checkup->api, "behind_column",
		psprintf("The next value is %lld, but column %s already holds %lld.%s",
				 (long long) next, sl_column_name(&holder->column),
				 (long long) row, remark),
		cure);
}

/*
 * Rows between the steps may be a pooled allocator's, so the cure passes
 * those.
 */
static char *
cure_behind(Checkup *checkup, SlComparison comparison, int64 row)
{
	int64 step = checkup->info.options.increment;
	SlAhead ahead;
	int64 further;

	comparison.exact = checkup->info.routine->transactional;
	if (sl_stride(step) > 1 &&
		(ahead = sl_look_ahead(&comparison)).ends.found &&
		sl_find_better_place(&comparison, &ahead, &further) &&
		sl_is_beyond(step, further, row) &&
		sl_distance(row, further) < sl_distance(further, comparison.last))
		row = sl_value_to_pass(&checkup->info, further, comparison.last);
	return psprintf("SELECT seqlocal.advance(%s, %lld);",
					quote_literal_cstr(checkup->api.sequence),
					(long long) row);
}

/*
 * Only a value that the sequence has yet to issue can collide, which leaves
 * out other writers' values: those between its steps, or past its limit.
 *
 * A sequence that has more room before the rows than beyond them is no worse
 * off than one with a MAXVALUE there.  The limit that they are is returned.
 */
static SlLimit *
check_rows(Checkup *checkup, SlComparison *comparison)
{
	SlSequenceInfo *info = &checkup->info;
	SlAhead ahead = sl_look_ahead(comparison);
	int64 row;

	if (!ahead.ends.found)
		return NULL;
	if (sl_find_better_place(comparison, &ahead, &row))
		report_behind(checkup, ahead.furthest_in, ahead.ends.furthest, "",
					  cure_behind(checkup, *comparison, row));
	else if (ahead.room == 0)
		report_behind(checkup, ahead.nearest_in, ahead.ends.nearest,
					  " There is no room beyond the rows.", NULL);
	else
		return sl_make_limit(&info->options, SL_OLD_IDS, ahead.nearest_in,
							 ahead.ends.nearest -
								 (info->options.increment > 0 ? 1 : -1));
	return NULL;
}

static void
check_untied(Checkup *checkup, const List *columns)
{
	int unread;
	ListCell *cell;

	foreach(cell,
			sl_find_untied(&checkup->untied, &checkup->info, columns, &unread))
	{
		const SlUntied *untied = lfirst(cell);
		const char *name = sl_column_name(&untied->column->column);

		report(&checkup->api, "narrow_column",
			   psprintf("Column %s has no foreign key, but seems to hold its "
						"ids. It is at %lld, and its range ends at %lld.",
						name, (long long) untied->top,
						(long long) untied->column->column.max),
			   untied->is_generated ||
					   sl_is_partition_key(untied->column->column.relid,
										   untied->column->column.attnum) ?
				   NULL :
				   sl_widening_cure(checkup->api.sequence, columns,
									untied->column));
	}
	if (unread > 0)
		not_checked(checkup, NULL,
					psprintf("Its ids near the end of a narrow type. Of the "
							 "columns that could hold them without a foreign "
							 "key, role %s could not read %d.",
							 role_name(), unread),
					NULL);
}

/*
 * A stranger's rows are reported, but must not decide where the sequence goes.
 */
static void
check_columns(Checkup *checkup, const List *columns)
{
	SlComparison trusted = {.info = &checkup->info,
							.may_scan = checkup->scan,
							.exact = true,
							.skipped = skipped,
							.arg = checkup};
	SlComparison others = trusted;
	const SlStore *store = sl_store_for(checkup->info.routine);
	SlLimit *rows;
	SlAhead ahead;
	List *limits = sl_limits_of(&checkup->info, columns);
	const SlColumn *replaced = sl_replaced_column(columns, checkup->relid);
	ListCell *cell;

	if (replaced != NULL)
		skipped(&trusted, replaced, SL_IS_REPLACED, NULL);
	foreach(cell, replaced == NULL ? columns : NIL)
	{
		SlComparison *comparison =
			sl_column_is_trusted(lfirst(cell), checkup->relid) ? &trusted :
																 &others;

		if (store == NULL ||
			!store->follows(checkup->relid,
							&((SlColumn *) lfirst(cell))->column))
			comparison->columns = lappend(comparison->columns, lfirst(cell));
	}
	(void) sl_bound_comparison(&trusted, limits);
	others.last = trusted.last;
	rows = check_rows(checkup, &trusted);
	if ((ahead = sl_look_ahead(&others)).ends.found)
		report_behind(checkup, ahead.furthest_in, ahead.ends.furthest,
					  " " SL_UNTRUSTED_OWNER, NULL);

	if (store != NULL)
		store->check(&checkup->api, &trusted);

	sl_check_exhaustion(&checkup->api, &checkup->info, columns,
						rows ? lappend(limits, rows) : limits);
	check_untied(checkup, columns);
}

static void
report_no_position(Checkup *checkup)
{
	if (sl_may_monitor(checkup->relid))
		not_checked(checkup, NULL, SL_UNLOGGED_POSITION, NULL);
	else
		not_checked(
			checkup, "may not read the positions",
			psprintf("Role %s may not read its position.", role_name()),
			psprintf("GRANT SELECT ON SEQUENCE %s TO %s;",
					 checkup->api.sequence, role_name()));
}

static void
check_cache(Checkup *checkup)
{
	int64 cache = checkup->info.options.cache;

	if (cache > 1 && checkup->info.routine->ignores_cache)
		report(
			&checkup->api, "cache_limits_blocks",
			psprintf("CACHE %lld gains it nothing. It lets unrouted draws "
					 "out of order, and high_water_mark refuses it.",
					 (long long) cache),
			sl_sharing_of(checkup->relid) != SL_NOT_SHARED ?
				NULL :
				psprintf("ALTER SEQUENCE %s CACHE 1;", checkup->api.sequence));
}

static void
check_dumped(Checkup *checkup)
{
	const char *extension;

	if (strcmp(checkup->info.method, SL_BUILTIN) != 0 &&
		(extension = get_extension_name(sl_extension_of(checkup->relid))) !=
			NULL)
		report(&checkup->api, "not_dumped",
			   psprintf("It belongs to extension %s, so pg_dump omits its "
						"method, %s.",
						quote_identifier(extension), checkup->api.method),
			   psprintf("ALTER SEQUENCE %s SET ACCESS METHOD " SL_BUILTIN ";",
						checkup->api.sequence));
}

static void
check_sequence(Oid relid, void *arg)
{
	Checkup *checkup = arg;
	SlSequenceInfo *info = &checkup->info;

	checkup->relid = relid;
	if (!sl_info_read(info, relid,
					  sl_may_monitor(relid) ? SL_POSITION : SL_NO_POSITION))
		return;
	checkup->api.options = &info->options;
	checkup->api.has_position = info->has_position;
	checkup->api.position = info->position.last_value;
	checkup->api.sequence = sl_relation_name(checkup->relid);
	checkup->api.method = quote_identifier(info->method);

	if (info->has_position)
		check_columns(checkup, sl_columns_fed_by(relid));
	else
		report_no_position(checkup);
	if (info->routine->check != NULL)
		info->routine->check(&checkup->api);
	if (sl_cluster != NULL)
		sl_cluster->check(&checkup->api);
	check_cache(checkup);
	check_dumped(checkup);
}

static void
check_failed(Oid relid, const ErrorData *error, void *arg)
{
	not_checked(arg, NULL,
				error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ?
					"Another transaction has it locked." :
					psprintf("Checking it failed: %s.", error->message),
				NULL);
}

/* Takes a schema, or null for all, and whether long scans are allowed. */
Datum
seqlocal_check_sequences(PG_FUNCTION_ARGS)
{
	Checkup checkup = {.api.report = report,
					   .fcinfo = fcinfo,
					   .scan = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1)};

	InitMaterializedSRF(fcinfo, 0);
	checkup.untied = (SlUntiedSearch){CurrentMemoryContext, checkup.scan};
	sl_for_each_sequence(
		sl_sequences_to_tend(sl_schema_argument(fcinfo, 0), false),
		check_sequence, check_failed, &checkup);
	PG_RETURN_VOID();
}
