/*-------------------------------------------------------------------------
 *
 * rehearse.c
 *	  Running the commands on empty tables, and then filling those
 *
 * Every obstacle shows before a row is copied, so a dry run and a real one
 * differ only at the end: one copies the rows, and the other is rolled back.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "features/widen/recompile.h"
#include "features/widen/storage.h"
#include "lib/attempt.h"
#include "lib/run.h"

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

/*
 * No value changes, so a foreign key holds as it did.  The query that checks
 * it would find one of the tables empty.  It would also be planned as the
 * owner of one table, and could call a function that the owner of the other
 * wrote. SQL has no way to say that a key is valid but is not to be checked.
 */
static void
skip_checks_of_keys(Node *statement)
{
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return;
	foreach(cell, ((AlterTableStmt *) statement)->cmds)
	{
		const AlterTableCmd *part = lfirst(cell);

		if (part->subtype == AT_AddConstraint &&
			castNode(Constraint, part->def)->contype == CONSTR_FOREIGN)
			castNode(Constraint, part->def)->skip_validation = true;
	}
}

static void
execute(void *arg)
{
	const SlCommand *command = arg;
	ListCell *cell;

	if (command->path != NULL)
		sl_set_for_now("search_path", command->path);
	foreach(cell, pg_parse_query(command->sql))
	{
		RawStmt *statement = lfirst(cell);
		List *queries;

		skip_checks_of_keys(statement->stmt);
		PushActiveSnapshot(GetTransactionSnapshot());
		queries = pg_analyze_and_rewrite_fixedparams(statement, command->sql,
													 NULL, 0, NULL);
		ProcessUtility(
			linitial(pg_plan_queries(queries, command->sql, 0, NULL)),
			command->sql, false, PROCESS_UTILITY_QUERY, NULL, NULL,
			None_Receiver, NULL);
		PopActiveSnapshot();
		CommandCounterIncrement();
	}
}

static void
run_command(void *command)
{
	sl_widen_run(((SlCommand *) command)->runner, execute, command);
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
		run_command(command);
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
		if (error->cursorpos > 0)
		{
			error->internalquery = command->sql;
			error->internalpos = error->cursorpos;
			error->cursorpos = 0;
		}
		ReThrowError(error);
	}
	PG_END_TRY();
}

static void
run_commands(const SlWidening *plan, const List *commands)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "seqlocal widen command",
							  ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	ListCell *cell;

	foreach(cell, commands)
	{
		if (((SlCommand *) lfirst(cell))->stage > SL_STAGE_FINISH)
			break;
		run_or_name_obstacle(lfirst(cell));
		require_same_names(plan->schemas, plan->schema_names);
		MemoryContextReset(scratch);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

/* Statistics are no reason to throw the rewritten tables away. */
void
sl_widen_analyze(const SlWidening *plan, const List *commands)
{
	ListCell *cell;

	foreach(cell, commands)
	{
		SlCommand *command = lfirst(cell);
		const ErrorData *error;

		if (command->stage != SL_STAGE_ANALYZE)
			continue;
		require_same_names(plan->schemas, plan->schema_names);
		if ((error = sl_catch(run_command, command, SL_ANY_ERROR)) != NULL)
			ereport(WARNING, errmsg("could not analyze %s: %s",
									command->object, error->message));
	}
}

/*
 * Changes the catalogs, and raises an error unless all means what it did.
 * Returns what sl_widen_finish needs to fill the tables, which are empty now.
 */
List *
sl_widen_rehearse(SlWidening *plan, const List *commands)
{
	HTAB *triggers = sl_widen_note_key_order(plan);
	List *functions;
	List *stores;
	int level;

	plan->schemas = schemas_of(plan);
	plan->schema_names = names_of_schemas(plan->schemas);
	sl_widen_remember(plan);
	sl_widen_find_references(plan);
	functions = sl_widen_read_functions(plan);
	if (!plan->request->is_concurrent)
		sl_widen_try_indexes(plan);

	/* Only empty tables are indexed, and workers take long to start. */
	level = NewGUCNestLevel();
	sl_set_for_now("max_parallel_maintenance_workers", "0");
	stores = sl_widen_set_aside(plan);
	run_commands(plan, commands);
	AtEOXact_GUC(false, level);
	sl_widen_restore_key_order(plan, triggers);

	sl_widen_verify(plan);
	sl_widen_check_functions(plan, functions);
	sl_widen_raise_objections(plan);
	sl_widen_prepare_copies(plan, stores);
	return stores;
}

/*
 * Brings the rows back.  Analyzing is no part of a dry run, because the counts
 * of rows that it reports would outlast the rollback.
 */
void
sl_widen_finish(const SlWidening *plan, const List *commands,
				const List *stores, bool is_dry_run)
{
	sl_widen_report_narrowings(plan);
	sl_widen_report_limit(plan);
	sl_widen_copy(plan, stores, !is_dry_run);
	if (is_dry_run)
		return;
	sl_widen_analyze(plan, commands);
	sl_widen_forget_expressions(plan);
	sl_widen_recompile_all(true);
}
