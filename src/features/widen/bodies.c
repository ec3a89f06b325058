/*-------------------------------------------------------------------------
 *
 * bodies.c
 *	  Reading the functions whose bodies are strings
 *
 * We parse a SQL function ourselves, and have plpgsql_check go through a
 * PL/pgSQL function, which reports the statements that fail.  Either way the
 * parser shows us each statement, through a hook that is installed at the
 * first use.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_extension.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "executor/functions.h"
#include "parser/analyze.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/bodies.h"
#include "features/widen/query.h"
#include "features/widen/recompile.h"
#include "features/widen/expressions.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

static SlReading *listener = NULL;
static post_parse_analyze_hook_type next_post_parse;

static void
on_parsed(ParseState *pstate, Query *query, SlJumbleState *jumble)
{
	if (listener != NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(listener->context);
		SlStatement *statement = palloc(sizeof(SlStatement));

		*statement = (SlStatement){
			pstrdup(pstate->p_sourcetext + Max(query->stmt_location, 0)),
			sl_meaning_of((Node *) query)};
		listener->statements = lappend(listener->statements, statement);
		MemoryContextSwitchTo(caller);

		/*
		 * plpgsql_check 2.3 crashes on a value that is a record's field, and a
		 * record itself.  After an error, it goes on to the next statement.
		 */
		if (statement->meaning->gives_record &&
			statement->meaning->has_record_variable &&
			strchr(statement->text, '.') != NULL)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a field of a record may be a row of no named type"));
	}
	if (next_post_parse != NULL)
		next_post_parse(pstate, query, jumble);
}

static List *
add_remark(List *remarks, int line, char *text)
{
	SlRemark *remark = palloc(sizeof(SlRemark));

	*remark = (SlRemark){line, text};
	return lappend(remarks, remark);
}

static void
read_sql(const SlCheck *check, HeapTuple tuple)
{
	SQLFunctionParseInfoPtr arguments =
		prepare_sql_fn_parse_info(tuple, NULL, InvalidOid);
	bool isnull;
	char *source = TextDatumGetCString(
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	Datum settings =
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proconfig, &isnull);
	char *timeout = pstrdup(GetConfigOption("lock_timeout", false, false));
	Query *last = NULL;
	ListCell *cell;

	if (!isnull)
		ProcessGUCArray(DatumGetArrayTypeP(settings),
						superuser() ? PGC_SUSET : PGC_USERSET, PGC_S_SESSION,
						GUC_ACTION_SAVE);
	sl_set_for_now("lock_timeout", timeout);
	foreach(cell, pg_parse_query(source))
		last = parse_analyze_withcb(lfirst(cell), source,
									(ParserSetupHook) sql_fn_parser_setup,
									arguments, NULL);
	if (last != NULL)
		((SlStatement *) llast(check->reading->statements))
			->meaning->narrowings +=
			sl_count_narrowed_results(check->function, (Node *) last);
}

/* Takes a row of the query below.  plpgsql_check catches every error. */
static void
take_row(SlReading *reading, const SPITupleTable *rows, uint64 row)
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
			 strcmp(sl_widen_text(rows, row, 4), "warning") == 0)
		reading->errors = add_remark(
			reading->errors, line,
			psprintf("there is no assignment cast from bigint to %s",
					 format_type_be_qualified(target)));
	else if (OidIsValid(target) &&
			 sl_is_narrow_integer(
				 type_is_array(target) ? get_element_type(target) : target))
		reading->narrowings = add_remark(reading->narrowings, line,
										 format_type_be_qualified(target));
}

static void
read_plpgsql(const SlCheck *check)
{
	Form_pg_extension extension = linitial(
		sl_catalog_rows(ExtensionRelationId, ExtensionOidIndexId,
						Anum_pg_extension_oid, check->runner.extension));
	char *const *tables = check->transition_tables;
	SPITupleTable *rows;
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
	for (uint64 i = 0; i < rows->numvals; i++)
		take_row(check->reading, rows, i);
}

static void
read_body(void *arg)
{
	const SlCheck *check = arg;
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
	sl_widen_run(((SlCheck *) arg)->runner, read_body, arg);
}

/* A function that has been compiled would not parse its statements again. */
static void
read_all(void *checks)
{
	ListCell *cell;

	foreach(cell, (List *) checks)
	{
		SlCheck *check = lfirst(cell);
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
void
sl_widen_read_bodies(const List *checks)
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
