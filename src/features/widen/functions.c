/*-------------------------------------------------------------------------
 *
 * functions.c
 *	  Checking the functions whose bodies are strings
 *
 * The catalogs record nothing of what such a body uses, so a change of type
 * can break it at once: it may pass an id to f(integer), or return one where
 * an integer is declared.  functions.sql finds those that may use the columns.
 *
 * Each is read before the commands and after them.  The two readings are
 * compared as those of a view are.
 *
 * What cannot be read is an obstacle, until the user names it in "reviewed".
 * That includes a function that runs EXECUTE or has a query in a string, has a
 * statement that fails already, sets a lock_timeout, turns plpgsql_check off,
 * takes polymorphic arguments, or returns rows of no named type.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/extension.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "features/widen/bodies.h"
#include "features/widen/compare.h"
#include "features/widen/search.h"

/* How many bytes of a statement a message quotes */
#define EXCERPT_LENGTH 60

/*
 * A function is read as its owner, if the caller may act as that.  Unless it
 * has a path of its own, we take one under which it sees the table that it
 * names.
 */
static SlRunner
runner_for(const SlWidening *plan, Oid function, Oid owner, Oid named,
		   const List *schemas)
{
	SlRunner runner = sl_widen_runner(
		plan, has_privs_of_role(GetUserId(), owner) ? owner : GetUserId(),
		SL_TASK_PARSE, InvalidOid);
	List *first = list_append_unique_oid(list_make1_oid(named),
										 get_func_namespace(function));

	first = list_concat_unique_oid(first, schemas);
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
	List *checks = NIL;
	SPITupleTable *rows = sl_widen_search(plan, SL_SEARCH_FUNCTIONS);
	ListCell *cell;

	foreach(cell, relids)
		schemas = list_append_unique_oid(schemas,
										 get_rel_namespace(lfirst_oid(cell)));

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		SlCheck *check = palloc(sizeof(SlCheck));
		Oid function = DatumGetObjectId(sl_widen_field(rows, i, 1));

		*check = (SlCheck){
			.function = function,
			.relid = DatumGetObjectId(sl_widen_field(rows, i, 3)),
			.transition_tables = {sl_widen_text(rows, i, 4),
								  sl_widen_text(rows, i, 5)},
			.is_reviewed = list_member_oid(plan->request->reviewed, function),
			.is_readable = DatumGetBool(sl_widen_field(rows, i, 6)),
			.doubt = sl_widen_text(rows, i, 7),
			.runner = runner_for(
				plan, function, DatumGetObjectId(sl_widen_field(rows, i, 2)),
				DatumGetObjectId(sl_widen_field(rows, i, 8)), schemas),
			.reading = &check->before};
		checks = lappend(checks, check);
	}
	sl_widen_read_bodies(checks);
	return checks;
}

static bool
has_remark(const List *remarks, const SlRemark *wanted)
{
	ListCell *cell;

	foreach(cell, remarks)
	{
		const SlRemark *remark = lfirst(cell);

		if (remark->line == wanted->line &&
			strcmp(remark->text, wanted->text) == 0)
			return true;
	}
	return false;
}

/* The beginning of a statement, as the subject of a sentence */
static char *
excerpt(const SlStatement *statement)
{
	const char *text = statement->text + strspn(statement->text, " \t\r\n");
	int length = pg_mbcliplen(text, strcspn(text, ";\r\n"), EXCERPT_LENGTH);

	return psprintf("\"%.*s%s\"", length, text,
					text[length] && text[length] != ';' ? " ..." : "");
}

/* Takes the first statement with this text out of a reading. */
static const SlStatement *
take_statement(SlReading *reading, const char *text)
{
	ListCell *cell;

	foreach(cell, reading->statements)
	{
		const SlStatement *statement = lfirst(cell);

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
object_or_warn(SlWidening *plan, const SlCheck *check, const char *reason,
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
compare_statements(SlWidening *plan, SlCheck *check)
{
	ListCell *cell;

	foreach(cell, check->after.statements)
	{
		const SlStatement *new = lfirst(cell);
		const SlStatement *old = take_statement(&check->before, new->text);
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

/* The doubts that only the statements of a function show */
static const char *
doubt_about_statements(const SlCheck *check)
{
	Oid result = get_func_rettype(check->function);
	ListCell *cell;

	foreach(cell, check->after.statements)
	{
		const SlStatement *statement = lfirst(cell);

		if (OidIsValid(statement->meaning->query_runner))
			return psprintf(
				"It may hand a query to function %s, which cannot be checked.",
				format_procedure(statement->meaning->query_runner));
		if (statement->meaning->has_hidden_sql)
			return psprintf(
				"%s cannot be checked, nor can whatever uses its result.",
				excerpt(statement));
		if (statement->meaning->gives_record &&
			(result == TRIGGEROID || type_is_rowtype(result)))
			return psprintf(
				"%s makes a row whose types cannot be checked against the result.",
				excerpt(statement));
	}
	return NULL;
}

/*
 * A trigger that serves several tables names fields that this one lacks.  Such
 * a statement fails whenever it runs, so it hides nothing.
 */
static bool
is_for_another_table(const SlRemark *error)
{
	return strstr(error->text, "record \"new\" has no field") == error->text ||
		   strstr(error->text, "record \"old\" has no field") == error->text;
}

static void
judge(SlWidening *plan, SlCheck *check)
{
	const char *doubt =
		check->doubt ? check->doubt : doubt_about_statements(check);
	ListCell *cell;

	foreach(cell, check->after.errors)
	{
		const SlRemark *error = lfirst(cell);
		const char *where =
			error->line > 0 ? psprintf("Line %d", error->line) : "It";

		if (!has_remark(check->before.errors, error))
			object_or_warn(plan, check,
						   psprintf("%s would fail: %s.", where, error->text),
						   check->function);
		else if (doubt == NULL && !is_for_another_table(error))
			doubt = psprintf("%s cannot be checked: %s.", where, error->text);
	}
	if (doubt != NULL && !check->is_reviewed)
		object_or_warn(plan, check, doubt, check->function);
	foreach(cell, check->after.narrowings)
	{
		const SlRemark *cast = lfirst(cell);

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
		SlCheck *check = lfirst(cell);

		check->function =
			sl_widen_successor(plan, ProcedureRelationId, check->function);
		check->relid =
			sl_widen_successor(plan, RelationRelationId, check->relid);
		check->reading = &check->after;
	}
	sl_widen_read_bodies(checks);
	foreach(cell, checks)
		judge(plan, lfirst(cell));
}
