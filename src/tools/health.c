/*-------------------------------------------------------------------------
 *
 * health.c
 *	  The checks of seqlocal.health that look at one sequence
 *
 * health.sql adds those that search the text of functions and defaults.
 *
 * Each sequence and each column is looked at in a subtransaction, so that an
 * error, such as a lock timeout, costs only that part of the report.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "catalog/dependency.h"
#include "commands/extension.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "attempt.h"
#include "catalog/rows.h"
#include "checks.h"
#include "dispatch/registry.h"
#include "tools/reader.h"
#include "tools/subject.h"

PG_FUNCTION_INFO_V1(seqlocal_check_sequences);

typedef struct Checkup
{
	SequenceAmCheckup api; /* must come first */
	FunctionCallInfo fcinfo;
	Oid relid;
	SlSubject subject;
	bool scan;
} Checkup;

/* The reading of one column */
typedef struct Reading
{
	const SlColumn *column;
	const SlSearch *search;
	SlObstacle obstacle;
	SlEnds ends;
} Reading;

static void
report(const SequenceAmCheckup *api, const char *problem, const char *detail,
	   const char *cure)
{
	const Checkup *checkup = (const Checkup *) api;
	ReturnSetInfo *result = (ReturnSetInfo *) checkup->fcinfo->resultinfo;
	Datum values[] = {
		ObjectIdGetDatum(checkup->relid), CStringGetTextDatum(problem),
		CStringGetTextDatum(detail), CStringGetTextDatum(cure ? cure : "")};
	bool nulls[lengthof(values)] = {false, false, false, cure == NULL};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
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
cure_for(const Checkup *checkup, const SequenceAmColumn *column,
		 SlObstacle obstacle)
{
	char *grant;

	if (obstacle == SL_LONG_SCAN)
		return psprintf("SELECT * FROM seqlocal.health(%s, scan => true);",
						quote_literal_cstr(schema_name(checkup->relid)));
	if (obstacle != SL_NO_PRIVILEGE)
		return NULL;

	grant = psprintf(
		"GRANT SELECT (%s) ON %s TO %s;",
		quote_identifier(get_attname(column->relid, column->attnum, false)),
		sl_relation_name(column->relid), role_name());
	if (object_aclcheck(NamespaceRelationId, get_rel_namespace(column->relid),
						GetUserId(), ACL_USAGE) == ACLCHECK_OK)
		return grant;
	return psprintf("GRANT USAGE ON SCHEMA %s TO %s; %s",
					schema_name(column->relid), role_name(), grant);
}

static void
read_column(void *arg)
{
	Reading *reading = arg;

	reading->obstacle =
		sl_read_column(reading->column, reading->search, &reading->ends);
}

/*
 * Reads a column, or reports why it cannot.  The partitions of a table are
 * reported under its name, so health.sql merges their rows.
 */
static SlEnds
read_or_report(Checkup *checkup, const SlColumn *column,
			   const SlSearch *search)
{
	Reading reading = {column, search};
	const ErrorData *error = sl_catch(read_column, &reading, SL_ANY_ERROR);
	const SequenceAmColumn *root = &sl_root_of(column)->column;

	if (error == NULL && reading.obstacle == SL_NO_OBSTACLE)
		return reading.ends;

	/* Nothing is missed of a table that has been dropped meanwhile. */
	if (get_rel_name(column->column.relid) != NULL)
		report(&checkup->api, "not_checked",
			   psprintf(
				   "Column %s was not read. %s", sl_column_name(root),
				   error ? psprintf("Reading it failed: %s.", error->message) :
						   sl_describe_obstacle(reading.obstacle)),
			   error ? NULL : cure_for(checkup, root, reading.obstacle));
	return (SlEnds){0};
}

/*
 * Reports a column that holds a value which the sequence has yet to issue.
 * The cure is withheld if it would let the table's owner choose the position.
 */
static void
report_behind(Checkup *checkup, const SlColumn *holder, int64 next,
			  int64 value)
{
	bool trusted = sl_column_is_trusted(holder, checkup->relid);

	report(
		&checkup->api, "behind_column",
		psprintf("The next value is %lld, but column %s already holds %lld.%s",
				 (long long) next, sl_column_name(&holder->column),
				 (long long) value, trusted ? "" : " " SL_UNTRUSTED_OWNER),
		trusted ? psprintf("SELECT seqlocal.advance(%s, %lld);",
						   quote_literal_cstr(checkup->api.sequence),
						   (long long) value) :
				  NULL);
}

/*
 * Only a value that the sequence has yet to issue can collide, which leaves
 * out other writers' values: those between its steps, or past its limit.  A
 * sequence that cycles is meant to repeat, unless a unique index forbids it.
 */
static void
check_columns(Checkup *checkup)
{
	SlSubject *subject = &checkup->subject;
	int64 step = subject->options.increment;
	SlSearch search = {{.last = sl_limit_of(&subject->options), .step = step},
					   .may_scan = checkup->scan,
					   .unique_only = subject->options.cycle};
	const SlColumn *holder = NULL;
	int64 furthest = 0;
	int64 next;
	ListCell *cell;

	if (!sl_subject_next(subject, &search.series.first))
		return;
	foreach(cell, sl_columns_fed_by(checkup->relid))
	{
		const SlColumn *column = lfirst(cell);
		SlEnds ends;

		if (!sl_holds_rows(column))
			continue;
		ends = read_or_report(checkup, column, &search);
		if (ends.found &&
			(holder == NULL || sl_is_beyond(step, ends.furthest, furthest)))
		{
			holder = column;
			furthest = ends.furthest;
		}
	}

	/* Rows that were inserted meanwhile lie beyond the position read before.
	 */
	if (holder != NULL &&
		sl_peek_position(checkup->relid, &subject->position) &&
		sl_subject_next(subject, &next) && !sl_is_beyond(step, next, furthest))
		report_behind(checkup, holder, next, furthest);
}

static void
report_no_position(Checkup *checkup)
{
	if (sl_may_monitor(checkup->relid))
		report(&checkup->api, "not_checked",
			   "An unlogged sequence has no position on a standby.", NULL);
	else
		report(&checkup->api, "not_checked",
			   psprintf("Role %s may not read its position.", role_name()),
			   psprintf("GRANT SELECT ON SEQUENCE %s TO %s;",
						checkup->api.sequence, role_name()));
}

static void
check_cache(Checkup *checkup)
{
	int64 cache = checkup->subject.options.cache;

	if (cache > 1 && checkup->subject.routine->ignores_cache)
		report(&checkup->api, "cache_limits_blocks",
			   psprintf("CACHE %lld gains it nothing. It lets unrouted draws "
						"out of order, and high_water_mark refuses it.",
						(long long) cache),
			   psprintf("ALTER SEQUENCE %s CACHE 1;", checkup->api.sequence));
}

/* pg_dump treats an identity column's sequence as part of its table. */
static void
check_dumped(Checkup *checkup)
{
	Oid dumped_with = checkup->relid;
	int32 attnum;
	const char *extension;

	if (strcmp(checkup->subject.method, SL_BUILTIN) == 0)
		return;
	(void) sequenceIsOwned(checkup->relid, DEPENDENCY_INTERNAL, &dumped_with,
						   &attnum);
	dumped_with = getExtensionOfObject(RelationRelationId, dumped_with);
	if (OidIsValid(dumped_with) &&
		(extension = get_extension_name(dumped_with)) != NULL)
		report(&checkup->api, "not_dumped",
			   psprintf("It belongs to extension %s, so pg_dump omits its "
						"method, %s.",
						quote_identifier(extension), checkup->api.method),
			   psprintf("ALTER SEQUENCE %s SET ACCESS METHOD " SL_BUILTIN ";",
						checkup->api.sequence));
}

static void
check_sequence(void *arg)
{
	Checkup *checkup = arg;
	SlSubject *subject = &checkup->subject;

	if (!sl_subject_read(subject, checkup->relid))
		return;
	checkup->api.options = &subject->options;
	checkup->api.has_position = subject->has_position;
	checkup->api.position = subject->position.last_value;
	checkup->api.sequence = sl_relation_name(checkup->relid);
	checkup->api.method = quote_identifier(subject->method);

	if (subject->has_position)
		check_columns(checkup);
	else
		report_no_position(checkup);
	if (subject->routine->check != NULL)
		subject->routine->check(&checkup->api);
	check_cache(checkup);
	check_dumped(checkup);
}

/* Takes a schema, or null for all, and whether long scans are allowed. */
Datum
seqlocal_check_sequences(PG_FUNCTION_ARGS)
{
	List *relids = sl_sequences_in(sl_schema_argument(fcinfo, 0));
	MemoryContext per_sequence = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal health", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	caller = MemoryContextSwitchTo(per_sequence);
	foreach(cell, relids)
	{
		Checkup checkup = {.api.report = report,
						   .fcinfo = fcinfo,
						   .relid = lfirst_oid(cell),
						   .scan = !PG_ARGISNULL(1) && PG_GETARG_BOOL(1)};

		CHECK_FOR_INTERRUPTS();
		if (!sl_attempt(check_sequence, &checkup, ERRCODE_LOCK_NOT_AVAILABLE))
			report(&checkup.api, "not_checked",
				   "Another transaction has it locked.", NULL);
		MemoryContextReset(per_sequence);
	}
	MemoryContextSwitchTo(caller);
	PG_RETURN_VOID();
}
