/*-------------------------------------------------------------------------
 *
 * functions.c
 *	  Checking the functions whose bodies are strings
 *
 * The catalogs record nothing of what such a body uses, so a change of type
 * can break it at once: it may pass an id to f(integer), or return one where
 * an integer is declared.  functions.sql finds those that may use the columns.
 *
 * Each is read before the commands and after them.  We parse a SQL function
 * ourselves, and have plpgsql_check go through a PL/pgSQL function, which
 * reports the statements that fail.  Either way the parser shows us each
 * statement, and the two readings are compared as those of a view are.
 *
 * What cannot be read is an obstacle, until the user names it in "reviewed".
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "executor/functions.h"
#include "mb/pg_wchar.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

/* How many bytes of a statement a message quotes */
#define EXCERPT_LENGTH 60

typedef struct Statement
{
	char *text;
	SlMeaning *meaning;
} Statement;

/* The line is zero if it is not known. */
typedef struct Remark
{
	int line;
	char *text;
} Remark;

typedef struct Reading
{
	MemoryContext context;
	List *statements;
	List *errors;	  /* of Remark */
	List *narrowings; /* likewise */
} Reading;

/* A function, or for a trigger's, its use on one table */
typedef struct Check
{
	Oid function;
	Oid relid;
	char *transition_tables[2]; /* the old and the new, each perhaps NULL */
	bool is_reviewed;
	bool is_readable;
	const char *doubt; /* why a reading is not enough, or NULL */
	SlRunner runner;
	Reading before;
	Reading after;
	Reading *reading; /* the one of those that is being made */
} Check;

static Reading *listener = NULL;
static post_parse_analyze_hook_type next_post_parse;

static void
on_parsed(ParseState *pstate, Query *query, SlJumbleState *jumble)
{
	if (listener != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(listener->context);
		Statement *statement = palloc(sizeof(Statement));

		*statement = (Statement){
			pstrdup(pstate->p_sourcetext + Max(query->stmt_location, 0)),
			sl_meaning_of((Node *) query)};
		listener->statements = lappend(listener->statements, statement);
		MemoryContextSwitchTo(caller);
	}
	if (next_post_parse != NULL)
		next_post_parse(pstate, query, jumble);
}

static List *
add_remark(List *remarks, int line, char *text)
{
	Remark *remark = palloc(sizeof(Remark));

	*remark = (Remark){line, text};
	return lappend(remarks, remark);
}

static void
read_sql(const Check *check, HeapTuple tuple)
{
	SQLFunctionParseInfoPtr arguments =
		prepare_sql_fn_parse_info(tuple, NULL, InvalidOid);
	bool isnull;
	char *source = TextDatumGetCString(
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	Datum settings =
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proconfig, &isnull);
	Query *last = NULL;
	ListCell *cell;

	if (!isnull)
		ProcessGUCArray(DatumGetArrayTypeP(settings),
						superuser() ? PGC_SUSET : PGC_USERSET, PGC_S_SESSION,
						GUC_ACTION_SAVE);
	foreach(cell, pg_parse_query(source))
		last = parse_analyze_withcb(lfirst(cell), source,
									(ParserSetupHook) sql_fn_parser_setup,
									arguments, NULL);
	if (last != NULL)
		((Statement *) llast(check->reading->statements))
			->meaning->narrowings +=
			sl_count_narrowed_results(check->function, (Node *) last);
}

/* Takes a row of the query below.  plpgsql_check catches every error. */
static void
take_row(Reading *reading, const SPITupleTable *rows, uint64 row)
{
	const char *state = sl_widen_text(rows, row, 2);
	int sqlstate =
		MAKE_SQLSTATE(state[0], state[1], state[2], state[3], state[4]);
	int line = DatumGetInt32(sl_widen_field(rows, row, 1));
	char *message = sl_widen_text(rows, row, 3);
	Oid target = DatumGetObjectId(sl_widen_field(rows, row, 5));

	if (sqlstate == ERRCODE_QUERY_CANCELED ||
		sqlstate == ERRCODE_LOCK_NOT_AVAILABLE)
		ereport(ERROR, errcode(sqlstate), errmsg_internal("%s", message));
	if (strcmp(sl_widen_text(rows, row, 4), "error") == 0)
		reading->errors = add_remark(reading->errors, line, message);
	else if (OidIsValid(target) &&
			 sl_is_narrow_integer(
				 type_is_array(target) ? get_element_type(target) : target))
		reading->narrowings = add_remark(reading->narrowings, line,
										 format_type_be_qualified(target));
}

static void
read_plpgsql(const Check *check)
{
	Form_pg_extension extension = linitial(
		sl_catalog_rows(ExtensionRelationId, ExtensionOidIndexId,
						Anum_pg_extension_oid, check->runner.extension));
	char *const *tables = check->transition_tables;
	SPITupleTable *rows;
	MemoryContext context = CurrentMemoryContext;
	char *sql = psprintf(
		"SELECT coalesce(lineno, 0), coalesce(sqlstate, '00000'), message, level, "
		"coalesce(pg_catalog.to_regtype(pg_catalog.substring(detail, "
		"'^cast \"bigint[][]*\" value to \"(.*)\" type$')), 0) "
		"FROM %s.plpgsql_check_function_tb(funcoid => %u::pg_catalog.regprocedure, relid => %u::pg_catalog.regclass, "
		"fatal_errors => false, performance_warnings => true, oldtable => %s, newtable => %s)",
		quote_identifier(get_namespace_name(extension->extnamespace)),
		check->function, check->relid,
		tables[0] ? quote_literal_cstr(tables[0]) : "NULL",
		tables[1] ? quote_literal_cstr(tables[1]) : "NULL");

	sl_set_for_now("plpgsql_check.mode", "by_function");
	rows = sl_widen_ask(sql, 0, NULL, NULL);
	MemoryContextSwitchTo(context);
	for (uint64 i = 0; i < rows->numvals; i++)
		take_row(check->reading, rows, i);
}

static void
read_body(void *arg)
{
	const Check *check = arg;
	HeapTuple tuple =
		SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(check->function));

	if (!HeapTupleIsValid(tuple))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("a function was dropped while it was being checked"));
	sl_set_for_now("search_path", check->runner.path);
	PG_TRY();
	{
		listener = check->reading;
		if (((Form_pg_proc) GETSTRUCT(tuple))->prolang == SQLlanguageId)
			read_sql(check, tuple);
		else
			read_plpgsql(check);
	}
	PG_FINALLY();
	{
		listener = NULL;
	}
	PG_END_TRY();
}

static void
read_as_runner(void *arg)
{
	sl_widen_run(((Check *) arg)->runner, read_body, arg);
}

/* A function that has been compiled would not parse its statements again. */
static void
read_all(void *checks)
{
	ListCell *cell;

	foreach(cell, (List *) checks)
	{
		Check *check = lfirst(cell);
		ErrorData *error;

		if (!check->is_readable)
			continue;
		sl_widen_recompile(check->function);
		check->reading->context = CurrentMemoryContext;
		if ((error = sl_catch(read_as_runner, check, SL_ANY_ERROR)) == NULL)
			continue;
		if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
			ReThrowError(error);
		check->reading->errors =
			add_remark(check->reading->errors, 0, error->message);
	}
}

/* Rolling back releases the locks on whatever else the functions use. */
static void
read_functions(const List *checks)
{
	static bool has_hook = false;

	if (checks == NIL)
		return;
	if (!has_hook)
	{
		next_post_parse = post_parse_analyze_hook;
		post_parse_analyze_hook = on_parsed;
		has_hook = true;
	}
	sl_run_and_roll_back(read_all, (void *) checks);
}

/*
 * A function is read as its owner, if the caller may act as that.  A name in
 * it means a table of the function's own schema, unless that schema is in the
 * caller's path, and so presumably serves all the others.
 */
static SlRunner
runner_for(const SlWidening *plan, Oid function, Oid owner,
		   const List *schemas)
{
	SlRunner runner = sl_widen_runner(
		plan, has_privs_of_role(GetUserId(), owner) ? owner : GetUserId(),
		SL_TASK_PARSE, InvalidOid);
	Oid home = get_func_namespace(function);
	List *first = list_copy(schemas);

	if (!list_member_oid(plan->request->schemas, home))
		first = lcons_oid(home, first);
	runner.path = sl_widen_path(first, plan->request->path, NIL);
	runner.extension = get_extension_oid("plpgsql_check", true);
	return runner;
}

/* Reads the functions that may use the columns, and returns them. */
List *
sl_widen_read_functions(const SlWidening *plan)
{
	List *relids = sl_widen_retyped_relations(plan);
	List *schemas = NIL;
	List *columns = NIL;
	List *checks = NIL;
	Oid types[] = {OIDARRAYOID, OIDARRAYOID, OIDARRAYOID,
				   OIDARRAYOID, OIDARRAYOID, OIDARRAYOID};
	List *tables = NIL;
	SPITupleTable *rows;
	ListCell *cell;

	foreach(cell, relids)
		schemas = list_append_unique_oid(schemas,
										 get_rel_namespace(lfirst_oid(cell)));
	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (!column->is_narrow)
			continue;
		tables = lappend_oid(tables, column->class.oid);
		columns = lappend_oid(columns, column->attribute.attnum);
	}
	rows = sl_widen_ask(
		"SELECT * FROM seqlocal_internal.widen_functions($1, $2, $3, $4, $5, $6)",
		lengthof(types), types,
		(Datum[]){sl_widen_oid_array(relids), sl_widen_oid_array(tables),
				  sl_widen_oid_array(columns),
				  sl_widen_oid_array(plan->row_types),
				  sl_widen_oid_array(plan->row_functions),
				  sl_widen_oid_array(plan->request->schemas)});

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		Check *check = palloc(sizeof(Check));
		Oid function = DatumGetObjectId(sl_widen_field(rows, i, 1));

		*check = (Check){
			.function = function,
			.relid = DatumGetObjectId(sl_widen_field(rows, i, 3)),
			.transition_tables = {sl_widen_text(rows, i, 4),
								  sl_widen_text(rows, i, 5)},
			.is_reviewed = list_member_oid(plan->request->reviewed, function),
			.is_readable = DatumGetBool(sl_widen_field(rows, i, 6)),
			.doubt = sl_widen_text(rows, i, 7),
			.runner = runner_for(plan, function,
								 DatumGetObjectId(sl_widen_field(rows, i, 2)),
								 schemas),
			.reading = &check->before};
		checks = lappend(checks, check);
	}
	read_functions(checks);
	return checks;
}

static bool
has_remark(const List *remarks, const Remark *wanted)
{
	ListCell *cell;

	foreach(cell, remarks)
	{
		const Remark *remark = lfirst(cell);

		if (remark->line == wanted->line &&
			strcmp(remark->text, wanted->text) == 0)
			return true;
	}
	return false;
}

/* The beginning of a statement, as the subject of a sentence */
static char *
excerpt(const Statement *statement)
{
	const char *text = statement->text + strspn(statement->text, " \t\r\n");
	int length = pg_mbcliplen(text, strcspn(text, ";\r\n"), EXCERPT_LENGTH);

	return psprintf("\"%.*s%s\"", length, text,
					text[length] && text[length] != ';' ? " ..." : "");
}

/* Takes the first statement with this text out of a reading. */
static const Statement *
take_statement(Reading *reading, const char *text)
{
	ListCell *cell;

	foreach(cell, reading->statements)
	{
		const Statement *statement = lfirst(cell);

		if (strcmp(statement->text, text) == 0)
		{
			reading->statements = list_delete_cell(reading->statements, cell);
			return statement;
		}
	}
	return NULL;
}

/* A function's reviewer has the last word, but may have missed this. */
static void
object_or_warn(SlWidening *plan, const Check *check, const char *reason,
			   Oid to_review)
{
	const char *name = format_procedure(check->function);

	if (check->is_reviewed)
		ereport(WARNING,
				errmsg("reviewed function %s may not work as it did", name),
				errdetail_internal("%s", reason));
	else
		sl_widen_object(plan, psprintf("function %s", name), reason,
						to_review);
}

/* A statement that failed before has no earlier answers to keep. */
static void
compare_statements(SlWidening *plan, Check *check)
{
	ListCell *cell;

	foreach(cell, check->after.statements)
	{
		const Statement *new = lfirst(cell);
		const Statement *old = take_statement(&check->before, new->text);
		Oid doubtful = check->function;
		const char *change;

		if (old == NULL)
			continue;
		change = sl_change_of_meaning(old->meaning, new->meaning,
									  plan->request->reviewed, &doubtful);
		if (change != NULL)
			object_or_warn(plan, check,
						   psprintf("%s %s.", excerpt(new), change),
						   OidIsValid(doubtful) ? doubtful : check->function);
		else if (new->meaning->narrowings > old->meaning->narrowings)
			sl_widen_note_narrowing(
				plan, check->function,
				psprintf("%s casts an id to a smaller integer.",
						 excerpt(new)));
		else if (sl_compares_with_narrow_parameter(old->meaning, new->meaning))
			sl_widen_note_narrowing(
				plan, check->function,
				psprintf(
					"%s compares an id with a smaller integer variable or argument.",
					excerpt(new)));
	}
}

static void
judge(SlWidening *plan, Check *check)
{

	const char *doubt = check->doubt;
	ListCell *cell;

	foreach(cell, check->after.errors)
	{
		const Remark *error = lfirst(cell);
		const char *where =
			error->line > 0 ? psprintf("Line %d", error->line) : "It";

		if (!has_remark(check->before.errors, error))
			object_or_warn(plan, check,
						   psprintf("%s would fail: %s.", where, error->text),
						   check->function);
		else if (doubt == NULL)
			doubt = psprintf("%s cannot be checked: %s.", where, error->text);
	}
	foreach(cell, check->after.statements)
	{
		Oid runner = ((Statement *) lfirst(cell))->meaning->query_runner;

		if (doubt == NULL && OidIsValid(runner))
			doubt = psprintf(
				"It may hand a query to function %s, which cannot be checked.",
				format_procedure(runner));
	}
	if (doubt != NULL && !check->is_reviewed)
		object_or_warn(plan, check, doubt, check->function);
	foreach(cell, check->after.narrowings)
	{
		const Remark *cast = lfirst(cell);

		if (!has_remark(check->before.narrowings, cast))
			sl_widen_note_narrowing(
				plan, check->function,
				psprintf("Line %d assigns an id to type %s.", cast->line,
						 cast->text));
	}
	compare_statements(plan, check);
}

/* Reads the functions again, and notes what the commands have done to them. */
void
sl_widen_check_functions(SlWidening *plan, const List *checks)
{
	ListCell *cell;

	foreach(cell, checks)
	{
		Check *check = lfirst(cell);

		check->function =
			sl_widen_successor(plan, ProcedureRelationId, check->function);
		check->relid =
			sl_widen_successor(plan, RelationRelationId, check->relid);
		check->reading = &check->after;
	}
	read_functions(checks);
	foreach(cell, checks)
		judge(plan, lfirst(cell));
}
