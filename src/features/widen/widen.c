/*-------------------------------------------------------------------------
 *
 * widen.c
 *	  Making a sequence, and all that holds or shows its values, bigint
 *
 * We plan from the catalogs without a lock, which also checks that the caller
 * owns all that would change.  Then we take every lock at once and plan again,
 * since anything may have changed while we waited.  The commands are ordinary
 * SQL in the transaction of the caller, so an error undoes them all.
 *
 * A command that evaluates an expression runs as the owner of its object, in a
 * restricted operation, as VACUUM does.  The caller has the privileges of each
 * such role, and cannot choose the text of a command.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_sequence.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "storage/bufmgr.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "core/columns/feeds.h"
#include "features/widen/plan.h"
#include "lib/arguments.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

PG_FUNCTION_INFO_V1(seqlocal_widen);

/* A run that rewrites this many bytes reports its progress. */
#define LONG_RUN (8 * 1024 * 1024)

/* How often we start again because the plan has changed under us */
#define MAX_ATTEMPTS 10

typedef struct Request
{
	Oid sequence;
	List *also; /* of SlColumnId */
	bool dry_run;
	List *commands; /* the result, as strings */
} Request;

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

static List *
look_up_columns(ArrayType *names)
{
	List *ids = NIL;
	Datum *elements;
	int count;

	if (array_contains_nulls(names))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("also must not contain nulls"));
	deconstruct_array(names, TEXTOID, -1, false, TYPALIGN_INT, &elements, NULL,
					  &count);
	for (int i = 0; i < count; i++)
		ids = lappend(ids, look_up_column(DatumGetTextPP(elements[i])));
	return ids;
}

/*
 * The command for the sequence itself, if it needs one.  The server moves the
 * bounds that are those of the present type.  But a sequence that is older
 * than the types of sequences may have an integer's bound although it is a
 * bigint.
 */
static char *
command_for_sequence(Oid sequence)
{
	HeapTuple tuple =
		SearchSysCacheCopy1(SEQRELID, ObjectIdGetDatum(sequence));
	char *name = sl_relation_name(sequence);
	FormData_pg_class class;
	Form_pg_sequence form;
	const char *bound = "";

	if (!sl_read_class(sequence, &class))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", sequence));
	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a sequence", name));
	sl_widen_require_owner(class.relowner, psprintf("sequence %s", name));
	sl_require_schema(class.relnamespace);

	form = (Form_pg_sequence) GETSTRUCT(tuple);
	if (form->seqincrement > 0 &&
		(form->seqmax == PG_INT32_MAX || form->seqmax == PG_INT16_MAX))
		bound = " NO MAXVALUE";
	else if (form->seqincrement < 0 &&
			 (form->seqmin == PG_INT32_MIN || form->seqmin == PG_INT16_MIN))
		bound = " NO MINVALUE";
	else if (form->seqtypid == INT8OID)
		return NULL;
	return psprintf("ALTER SEQUENCE %s AS bigint%s", name, bound);
}

static HTAB *
new_address_table(const char *name, Size entry_size)
{
	HASHCTL control = {.keysize = sizeof(ObjectAddress),
					   .entrysize = entry_size,
					   .hcxt = CurrentMemoryContext};

	return hash_create(name, 64, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static SlWidening *
make_plan(const Request *request)
{
	SlWidening *plan = palloc(sizeof(SlWidening));

	*plan = (SlWidening){
		.sequence = request->sequence,
		.sequence_command = command_for_sequence(request->sequence),
		.columns_by_address =
			new_address_table("seqlocal widen columns", sizeof(SlWideColumn)),
		.dependents_by_address = new_address_table("seqlocal widen dependents",
												   sizeof(SlDependent))};
	sl_widen_find_columns(plan, request->also);
	sl_widen_find_dependents(plan);
	return plan;
}

/*
 * Returns a plan that stays valid.  Even a dry run needs locks, because
 * printing a definition opens the relations in it.
 */
static SlWidening *
make_locked_plan(const Request *request)
{
	LOCKMODE mode = request->dry_run ? AccessShareLock : AccessExclusiveLock;
	SlWidening *plan = make_plan(request);
	List *held;

	if (plan->tables == NIL && plan->sequence_command == NULL)
		return plan;
	for (int i = 0; i < MAX_ATTEMPTS && sl_widen_lock(plan, mode, &held); i++)
	{
		plan = make_plan(request);
		if (sl_widen_keep_locks(plan, mode, held))
			return plan;
	}
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("could not lock the tables of sequence \"%s\"",
				   sl_relation_name(request->sequence)),
			errdetail("They were never all free at the same time."),
			errhint("Try again when they are less busy."));
}

/* How many bytes the commands have to rewrite */
static int64
bytes_rewritten(const SlWidening *plan)
{
	int64 bytes = 0;
	ListCell *cell;

	foreach(cell, plan->tables)
	{
		Relation table = relation_open(lfirst_oid(cell), NoLock);

		if (RELKIND_HAS_STORAGE(table->rd_rel->relkind))
			bytes += (int64) RelationGetNumberOfBlocks(table) * BLCKSZ;
		relation_close(table, NoLock);
	}
	return bytes;
}

static void
run_command(void *arg)
{
	const SlCommand *command = arg;

	if (SPI_execute(command->sql, false, 0) < 0)
		elog(ERROR, "could not execute \"%s\"", command->sql);
}

/*
 * The server's message for a function that takes no bigint, say, does not tell
 * which view called it.  So we put the object's name before it.
 */
static void
run_or_name_obstacle(SlCommand *command)
{
	MemoryContext context = CurrentMemoryContext;

	PG_TRY();
	{
		sl_run_as(command->role, run_command, command);
	}
	PG_CATCH();
	{
		ErrorData *error;

		MemoryContextSwitchTo(context);
		error = CopyErrorData();
		FlushErrorState();
		if (error->sqlerrcode != ERRCODE_QUERY_CANCELED)
			error->message = psprintf("cannot widen because of %s: %s",
									  command->object, error->message);
		ReThrowError(error);
	}
	PG_END_TRY();
}

static List *
names_of_schemas(const List *schemas)
{
	List *names = NIL;
	ListCell *cell;

	foreach(cell, schemas)
		names =
			lappend(names, makeString(get_namespace_name(lfirst_oid(cell))));
	return names;
}

/* The schemas of the objects that are made anew */
static List *
schemas_of(const SlWidening *plan)
{
	List *schemas = NIL;
	ListCell *cell;

	foreach(cell, plan->dependents)
		schemas =
			list_append_unique_oid(schemas, sl_widen_schema(lfirst(cell)));
	return schemas;
}

/*
 * No lock keeps a schema from being renamed, be it by code that a command
 * calls. The commands that follow would then go to other objects than we
 * planned.
 */
static void
require_same_names(const List *schemas, const List *names)
{
	List *now = names_of_schemas(schemas);

	if (!equal(now, names))
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("cannot widen because a schema was renamed meanwhile"));
	list_free_deep(now);
}

static void
run_commands(const SlWidening *plan, const List *commands)
{
	bool is_long = bytes_rewritten(plan) >= LONG_RUN;
	List *schemas = schemas_of(plan);
	List *names = names_of_schemas(schemas);
	SlStage stage = SL_STAGE_DROP;
	int total = 0;
	int done = 0;
	ListCell *cell;

	foreach(cell, commands)
		total += OidIsValid(((SlCommand *) lfirst(cell))->table);
	foreach(cell, commands)
	{
		SlCommand *command = lfirst(cell);

		if (is_long && OidIsValid(command->table))
			ereport(NOTICE, errmsg("rewriting %s (%d of %d)", command->object,
								   ++done, total));
		else if (is_long && stage == SL_STAGE_ALTER && command->stage > stage)
			ereport(NOTICE, errmsg("rebuilding indexes, keys and views"));
		stage = command->stage;
		run_or_name_obstacle(command);
		require_same_names(schemas, names);
	}
	sl_widen_verify(plan);
}

/* The commands as a user would paste them, as strings in a given context */
static List *
as_text(const List *commands, MemoryContext context)
{
	MemoryContext previous = MemoryContextSwitchTo(context);
	List *texts = NIL;
	ListCell *cell;

	foreach(cell, commands)
	{
		const SlCommand *command = lfirst(cell);
		const char *role = GetUserNameFromId(command->role, false);

		texts =
			lappend(texts, command->needs_role ?
							   psprintf("SET ROLE %s; %s; RESET ROLE;",
										quote_identifier(role), command->sql) :
							   psprintf("%s;", command->sql));
	}
	MemoryContextSwitchTo(previous);
	return texts;
}

/* Does the work, and leaves the commands in the memory of its caller. */
static void
widen(void *arg)
{
	Request *request = arg;
	MemoryContext caller = CurrentMemoryContext;
	int level = sl_fix_settings(settings, lengthof(settings));
	SlWidening *plan = make_locked_plan(request);
	List *commands;

	SPI_connect();
	commands = sl_widen_commands(plan);
	if (request->dry_run)
		sl_widen_suggest(plan);
	else
		run_commands(plan, commands);
	request->commands = as_text(commands, caller);
	SPI_finish();
	AtEOXact_GUC(false, level);
}

Datum
seqlocal_widen(PG_FUNCTION_ARGS)
{
	Request request = {0};
	ListCell *cell;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("%s must not be null", PG_ARGISNULL(0) ? "sequence" :
											  PG_ARGISNULL(1) ? "also" :
																"dry_run"));
	request.sequence = PG_GETARG_OID(0);
	request.also = look_up_columns(PG_GETARG_ARRAYTYPE_P(1));
	request.dry_run = PG_GETARG_BOOL(2);
	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);

	if (request.dry_run)
		sl_run_and_roll_back(widen, &request);
	else
	{
		PreventCommandIfReadOnly("widen()");
		widen(&request);
	}

	foreach(cell, request.commands)
		sl_return_row(fcinfo, (Datum[]){CStringGetTextDatum(lfirst(cell))});
	return (Datum) 0;
}
