/*-------------------------------------------------------------------------
 *
 * widen.c
 *	  Making a sequence, and all that holds or shows its values, bigint
 *
 * We plan from the catalogs without a lock, which also checks that the caller
 * owns all that would change.  Then we take every lock at once and plan again,
 * since anything may have changed while we waited.  rehearse.c runs the plan,
 * in the transaction of the caller, so an error undoes it all.
 *
 * locks.c cannot foresee what a function or an event trigger reads.  Waiting
 * for that while we hold the tables could deadlock with the application.  So
 * the rehearsal runs in a subtransaction with a short lock_timeout, and if
 * that expires, we let everything go and try again.
 *
 * Each command runs as the owner of its object, in a restricted operation, as
 * VACUUM does.  The caller has the privileges of each such role, and cannot
 * choose the text of a command.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "storage/latch.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"
#include "utils/wait_event.h"

#include "core/columns/feeds.h"
#include "features/widen/storage.h"
#include "lib/arguments.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

PG_FUNCTION_INFO_V1(seqlocal_widen_sequence);

/* How often we start again because the plan has changed under us */
#define MAX_PLANS 10

/* How often we rehearse if a lock is busy.  Each pause is a step longer. */
#define DRY_TRIES 4
#define REAL_TRIES 15
#define PAUSE_STEP_MS 50

typedef struct Call
{
	SlRequest request;
	bool is_dry_run;
	bool may_retry; /* would a busy lock now be ours to try again for? */
	MemoryContext context;
	List *commands; /* the result, as strings in that context */
} Call;

/* Whatever could change how a definition is printed, or what it then means */
static const char *const settings[][2] = {
	{"search_path", "pg_catalog, pg_temp"},
	{"standard_conforming_strings", "on"},
	{"quote_all_identifiers", "off"},
	{"array_nulls", "on"},
	{"transform_null_equals", "off"},
	{"datestyle", "ISO"},
	{"intervalstyle", "postgres"},
	{"extra_float_digits", "3"},
	{"xmloption", "content"},
	{"default_tablespace", ""},
	{"check_function_bodies", "on"},
	{"row_security", "on"},
	{"jit", "off"}};

/*
 * A dry run holds up the application for no longer than these.  It gives up
 * before the server would cancel an autovacuum for its sake.
 */
static const char *const dry_waits[][2] = {{"lock_timeout", "50ms"},
										   {"deadlock_timeout", "100ms"}};

static const char *const no_waits[][2] = {{"lock_timeout", "5ms"}};

/* Finds the column that an element of "also" names, in the caller's path. */
static SlColumnId *
look_up_column(text *name)
{
	List *names = textToQualifiedNameList(name);
	SlColumnId *id = palloc(sizeof(SlColumnId));
	const char *column = strVal(llast(names));
	char relkind;
	Oid type;

	if (list_length(names) < 2)
		ereport(ERROR, errcode(ERRCODE_INVALID_NAME),
				errmsg("\"%s\" is not of the form table.column",
					   text_to_cstring(name)));
	id->relid = RangeVarGetRelid(
		makeRangeVarFromNameList(list_delete_last(names)), NoLock, false);
	relkind = get_rel_relkind(id->relid);
	if (relkind != RELKIND_RELATION && relkind != RELKIND_PARTITIONED_TABLE &&
		relkind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table", sl_relation_name(id->relid)));

	id->attnum = get_attnum(id->relid, column);
	if (id->attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist",
					   column, sl_relation_name(id->relid)));
	type = get_atttype(id->relid, id->attnum);
	if (!sl_is_narrow_integer(type) && getBaseType(type) != INT8OID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" is not of an integer type",
					   text_to_cstring(name)));
	return id;
}

static void
refuse_null_elements(ArrayType *array, const char *name)
{
	if (array_contains_nulls(array))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not contain nulls", name));
}

static List *
look_up_columns(ArrayType *names)
{
	List *ids = NIL;
	Datum *elements;
	int count;

	refuse_null_elements(names, "also");
	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		ids = lappend(ids, look_up_column(DatumGetTextPP(elements[i])));
	return ids;
}

static List *
look_up_functions(ArrayType *functions)
{
	List *oids = NIL;

	refuse_null_elements(functions, "reviewed");
	for (int i = 0;
		 i < ArrayGetNItems(ARR_NDIM(functions), ARR_DIMS(functions)); i++)
	{
		Oid oid = ((Oid *) ARR_DATA_PTR(functions))[i];

		if (!SearchSysCacheExists1(PROCOID, ObjectIdGetDatum(oid)))
			ereport(ERROR, errcode(ERRCODE_UNDEFINED_FUNCTION),
					errmsg("function with OID %u does not exist", oid));
		oids = lappend_oid(oids, oid);
	}
	return oids;
}

/*
 * The session's path, and behind it the one that a new session would have. Its
 * temporary tables come last, since the application has none of them.
 */
static char *
callers_path(void)
{
	const char *usual = GetConfigOptionResetString("search_path");
	StringInfoData path;

	initStringInfo(&path);
	if (namespace_search_path[0] != '\0')
		appendStringInfo(&path, "%s, ", namespace_search_path);
	if (usual[0] != '\0' && strcmp(namespace_search_path, usual) != 0)
		appendStringInfo(&path, "%s, ", usual);
	appendStringInfoString(&path, "pg_temp");
	return path.data;
}

static SlWidening *
make_plan(const SlRequest *request)
{
	SlWidening *plan = palloc(sizeof(SlWidening));

	*plan = (SlWidening){
		.request = request,
		.sequence_command = sl_widen_sequence_command(request->sequence),
		.columns_by_address = sl_widen_address_table("seqlocal widen columns",
													 sizeof(SlWideColumn)),
		.dependents_by_address = sl_widen_address_table(
			"seqlocal widen dependents", sizeof(SlDependent))};
	sl_widen_find_columns(plan);
	sl_widen_find_dependents(plan);
	sl_widen_find_row_types(plan);
	plan->stored = sl_widen_stored_relations(plan);
	return plan;
}

/*
 * Returns a plan that stays valid.  Even to list the commands takes locks,
 * because printing a definition opens the relations in it.
 */
static SlWidening *
make_locked_plan(const SlRequest *request, LOCKMODE mode)
{
	SlWidening *plan = make_plan(request);
	List *held;

	if (plan->tables == NIL && plan->sequence_command == NULL)
		return plan;
	for (int i = 0; i < MAX_PLANS && sl_widen_lock(plan, mode, &held); i++)
	{
		plan = make_plan(request);
		plan->locked = held;
		if (sl_widen_keep_locks(plan, mode, held))
			return plan;
	}
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("could not lock the tables of sequence \"%s\"",
				   sl_relation_name(request->sequence)),
			errdetail("They were never all free at the same time."),
			errhint("Try again when they are less busy."));
}

/* Leaves the commands as a user would paste them in the call's result. */
static void
keep_as_text(Call *call, const List *commands)
{
	MemoryContext previous = MemoryContextSwitchTo(call->context);
	ListCell *cell;

	call->commands = NIL;
	foreach(cell, commands)
	{
		const SlCommand *command = lfirst(cell);
		char *text = psprintf("%s;", command->sql);

		if (command->path != NULL)
			text = psprintf("SET search_path = %s; %s RESET search_path;",
							command->path, text);
		if (command->needs_role)
			text = psprintf("SET ROLE %s; %s RESET ROLE;",
							quote_identifier(GetUserNameFromId(
								command->runner.role, false)),
							text);
		call->commands = lappend(call->commands, text);
	}
	MemoryContextSwitchTo(previous);
}

/* The part of a dry run that blocks nobody */
static void
look_ahead(void *arg)
{
	const SlWidening *plan;

	SPI_connect();
	plan = make_locked_plan(&((Call *) arg)->request, AccessShareLock);
	sl_widen_suggest(plan);
	sl_widen_report_sizes(plan);
	sl_widen_report_replication(plan);
	SPI_finish();
}

static void
list_untried(void *arg)
{
	Call *call = arg;
	SlWidening *plan;

	SPI_connect();
	plan = make_locked_plan(&call->request, AccessShareLock);
	sl_widen_find_untied(plan);
	sl_widen_raise_objections(plan);
	keep_as_text(call, sl_widen_commands(plan));
	SPI_finish();
}

static void
widen(void *arg)
{
	Call *call = arg;
	int level =
		sl_fix_settings(dry_waits, call->is_dry_run ? lengthof(dry_waits) : 0);
	SlWidening *plan;
	List *commands;
	List *stores;

	/* A real run waits for the tables as long as the user allows. */
	call->may_retry = call->is_dry_run;
	SPI_connect();
	plan = make_locked_plan(&call->request, AccessExclusiveLock);
	call->may_retry = true;

	(void) sl_fix_settings(no_waits, lengthof(no_waits));
	sl_widen_find_untied(plan);
	commands = sl_widen_commands(plan);
	stores = sl_widen_rehearse(plan, commands);

	if (!call->is_dry_run)
	{
		call->may_retry = false;
		AtEOXact_GUC(false, level);
		sl_widen_report_replication(plan);
	}
	sl_widen_finish(plan, commands, stores, call->is_dry_run);
	keep_as_text(call, commands);
	SPI_finish();
}

static void
widen_and_roll_back(void *arg)
{
	sl_run_and_roll_back(widen, arg);
}

/*
 * Returns the last error if a lock was busy at each try, and otherwise NULL.
 */
static ErrorData *
keep_trying(Call *call, void (*action)(void *arg), int tries)
{
	for (int i = 1;; i++)
	{
		ErrorData *error = sl_catch(action, call, ERRCODE_LOCK_NOT_AVAILABLE);

		if (error == NULL || !call->may_retry || i == tries)
			return error;
		(void) WaitLatch(NULL, WL_TIMEOUT | WL_EXIT_ON_PM_DEATH,
						 i * PAUSE_STEP_MS, PG_WAIT_EXTENSION);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
dry_run(Call *call)
{
	sl_run_and_roll_back(look_ahead, call);
	if (!XactReadOnly &&
		keep_trying(call, widen_and_roll_back, DRY_TRIES) == NULL)
		return;

	sl_run_and_roll_back(list_untried, call);
	if (call->commands != NIL)
		ereport(
			WARNING, errcode(ERRCODE_WARNING),
			errmsg(
				"the commands are untried, and a real run may find obstacles"),
			RecoveryInProgress() ?
				errdetail("A standby cannot rehearse them.") :
			XactReadOnly ?
				errdetail("A read-only transaction cannot rehearse them.") :
				errdetail(
					"The tables were too busy to be locked for a rehearsal."));
}

static void
real_run(Call *call)
{
	ErrorData *error;

	PreventCommandIfReadOnly("widen()");
	if ((error = keep_trying(call, widen, REAL_TRIES)) != NULL)
		ThrowErrorData(error);
}

Datum
seqlocal_widen_sequence(PG_FUNCTION_ARGS)
{
	static const char *const names[] = {"sequence", "also", "dry_run",
										"reviewed"};
	Call call = {.context = CurrentMemoryContext};
	ListCell *cell;
	int level;

	for (int i = 0; i < (int) lengthof(names); i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s must not be null", names[i]));
	}
	call.request =
		(SlRequest){.sequence = PG_GETARG_OID(0),
					.also = look_up_columns(PG_GETARG_ARRAYTYPE_P(1)),
					.reviewed = look_up_functions(PG_GETARG_ARRAYTYPE_P(3)),
					.path = callers_path(),
					.schemas = fetch_search_path(false)};
	call.is_dry_run = PG_GETARG_BOOL(2);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	level = sl_fix_settings(settings, lengthof(settings));
	if (call.is_dry_run)
		dry_run(&call);
	else
		real_run(&call);
	AtEOXact_GUC(false, level);

	foreach(cell, call.commands)
		sl_return_row(fcinfo, (Datum[]){CStringGetTextDatum(lfirst(cell))});
	return (Datum) 0;
}
