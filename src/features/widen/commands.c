/*-------------------------------------------------------------------------
 *
 * commands.c
 *	  Turning a plan into commands
 *
 * definitions.sql writes the commands for each dependent.  The caller has
 * locked everything, connected to SPI and fixed the settings that deparsing
 * goes by.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"

static SlCommand *
new_command(SlStage stage, char *sql, SlRunner runner, const char *object)
{
	SlCommand *command = palloc(sizeof(SlCommand));

	*command = (SlCommand){
		.stage = stage, .sql = sql, .runner = runner, .object = object};
	return command;
}

/* Takes one of the words that properties.sql lists, or the OID of a role. */
static Oid
role_for(const SlDependent *dependent, const char *word)
{
	if (strcmp(word, "creator") == 0)
		return sl_widen_creator(dependent);
	if (strcmp(word, "keeper") == 0)
		return sl_widen_keeper(dependent);
	if (strcmp(word, "owner") == 0)
		return dependent->owner;
	if (strcmp(word, "caller") == 0)
		return GetUserId();

	if (!has_privs_of_role(GetUserId(), atooid(word)))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to restore the privileges "
					   "that role \"%s\" has granted on %s",
					   GetUserNameFromId(atooid(word), false),
					   dependent->description));
	return atooid(word);
}

/* The commands for one object.  widen_steps says what "flag" means. */
static List *
commands_for(const SlWidening *plan, const SlDependent *dependent, bool flag)
{
	SPITupleTable *rows = sl_widen_ask_about(
		"SELECT * FROM seqlocal_internal.widen_steps($1, $2, $3, $4)",
		&dependent->address, flag);
	List *commands = NIL;

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		SlStage stage = DatumGetInt32(sl_widen_field(rows, i, 1));
		const char *word = sl_widen_text(rows, i, 2);
		Oid role = role_for(dependent, word);
		bool creates = strcmp(word, "creator") == 0;
		bool evaluates = stage != SL_STAGE_FOREIGN_KEY &&
						 (strcmp(word, "owner") == 0 ||
						  (creates && sl_widen_has_index(dependent)));
		SlCommand *command = new_command(
			stage, sl_widen_text(rows, i, 3),
			sl_widen_runner(plan, role,
							stage == SL_STAGE_ANALYZE ? SL_TASK_READ_ROWS :
							evaluates && role == dependent->owner ?
														SL_TASK_DEFINE :
														SL_TASK_PARSE,
							dependent->relid),
			dependent->description);

		command->analyzed = dependent->relid;
		command->needs_role = isdigit((unsigned char) word[0]);
		if (creates || evaluates)
			command->path = sl_widen_command_path(
				plan, sl_widen_expressions(&dependent->address),
				evaluates ? list_make1_oid(dependent->relid) : NIL);
		commands = lappend(commands, command);
	}
	SPI_freetuptable(rows);
	return commands;
}

/*
 * The server prints a constraint as the transaction's snapshot has it,
 * whatever ours shows.  In REPEATABLE READ, that may be out of date.
 */
static void
require_current(const SlDependent *dependent)
{
	HeapTuple tuple;
	TransactionId xmin;

	if (!IsolationUsesXactSnapshot() ||
		dependent->address.classId != ConstraintRelationId)
		return;
	tuple = SearchSysCacheCopy1(CONSTROID,
								ObjectIdGetDatum(dependent->address.objectId));
	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for %s", dependent->description);
	xmin = HeapTupleHeaderGetXmin(tuple->t_data);
	if (!TransactionIdIsCurrentTransactionId(xmin) &&
		XidInMVCCSnapshot(xmin, GetTransactionSnapshot()))
		ereport(
			ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
			errmsg("could not serialize access due to concurrent change of %s",
				   dependent->description));
}

static void
add_clause(StringInfo clauses, const char *clause)
{
	appendStringInfo(clauses, "%s %s", clauses->len > 0 ? "," : "", clause);
}

static bool
reaches_foreign_table(Oid relid)
{
	ListCell *cell;

	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
	{
		if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_FOREIGN_TABLE)
			return true;
	}
	return false;
}

SlCommand *
sl_widen_analysis(const SlWidening *plan, Oid relid)
{
	char *name = sl_relation_name(relid);
	SlCommand *command =
		new_command(SL_STAGE_ANALYZE, psprintf("ANALYZE %s", name),
					sl_widen_runner(plan, sl_relation_owner(relid),
									SL_TASK_READ_ROWS, relid),
					psprintf("table %s", name));

	command->analyzed = relid;
	return command;
}

/*
 * Analyzing a partitioned table takes care of its partitions.  But it would
 * sample a foreign one too, and we must not wait for another server while we
 * hold our locks.  Then the local partitions are analyzed by themselves.
 */
static List *
add_analysis(List *commands, const SlWidening *plan, Oid relid)
{
	ListCell *cell;

	if (!reaches_foreign_table(relid))
		return lappend(commands, sl_widen_analysis(plan, relid));
	if (get_rel_relkind(relid) != RELKIND_PARTITIONED_TABLE)
		return commands;
	foreach(cell, find_inheritance_children(relid, NoLock))
		commands = add_analysis(commands, plan, lfirst_oid(cell));
	return commands;
}

/*
 * ALTER TABLE parses the generated columns that it is given, and the checks
 * that it rebuilds, in the children too.
 */
static const char *
path_for_table(const SlWidening *plan, Oid relid, List *trees)
{
	List *tables = find_all_inheritors(relid, NoLock, NULL);
	ListCell *cell;

	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		if (dependent->is_rebuilt && list_member_oid(tables, dependent->relid))
			trees =
				list_concat(trees, sl_widen_expressions(&dependent->address));
	}
	return sl_widen_command_path(plan, trees, tables);
}

static SlCommand *
default_command(const SlWidening *plan, const SlWideColumn *column,
				const char *object)
{
	SlCommand *command = new_command(
		SL_STAGE_FINISH,
		psprintf("ALTER TABLE ONLY %s ALTER COLUMN %s SET DEFAULT %s",
				 sl_relation_name(column->class.oid),
				 quote_identifier(NameStr(column->attribute.attname)),
				 deparse_expression(column->new_default, NIL, false, false)),
		sl_widen_runner(plan, column->class.relowner, SL_TASK_PARSE,
						InvalidOid),
		object);

	command->path =
		sl_widen_command_path(plan, list_make1(column->new_default), NIL);
	return command;
}

/*
 * Adds the commands for one table.  A single ALTER TABLE changes all of its
 * columns, so that it is rewritten once.  A parent's covers the children.
 */
static List *
add_table(List *commands, const SlWidening *plan, Oid relid)
{
	char *name = sl_relation_name(relid);
	char *object = psprintf("table %s", name);
	List *later = NIL;
	List *generation = NIL;
	bool is_rewritten = false;
	FormData_pg_class class;
	StringInfoData clauses;

	if (!sl_read_class(relid, &class))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	initStringInfo(&clauses);
	for (int attnum = 1; attnum <= class.relnatts; attnum++)
	{
		const SlWideColumn *column = sl_widen_column(plan, relid, attnum);
		const char *quoted;

		if (column == NULL)
			continue;
		quoted = quote_identifier(NameStr(column->attribute.attname));
		if (column->is_readded)
		{
			SlDependent generated = {.address = column->address,
									 .description = object,
									 .relid = relid,
									 .owner = class.relowner};
			List *steps = commands_for(plan, &generated, column->is_narrow);

			generation = lappend(generation, sl_read_default(relid, attnum));
			add_clause(&clauses, ((SlCommand *) linitial(steps))->sql);
			later = list_concat(later, list_delete_first(steps));
		}
		else if (column->is_narrow && column->attribute.attinhcount == 0)
			add_clause(&clauses,
					   psprintf("ALTER COLUMN %s TYPE bigint", quoted));
		if (column->set_not_null && column->attribute.attinhcount == 0)
			add_clause(&clauses,
					   psprintf("ALTER COLUMN %s SET NOT NULL", quoted));
		if (column->new_default != NULL)
			later = lappend(later, default_command(plan, column, object));
		is_rewritten |= column->is_narrow;
	}

	if (clauses.len > 0)
	{
		SlCommand *alter = new_command(
			SL_STAGE_ALTER, psprintf("ALTER TABLE %s%s", name, clauses.data),
			sl_widen_runner(plan, class.relowner, SL_TASK_DEFINE, relid),
			object);

		alter->path = path_for_table(plan, relid, generation);
		commands = lappend(commands, alter);
	}
	if (is_rewritten && !class.relispartition)
		later = add_analysis(later, plan, relid);
	return list_concat(commands, later);
}

static List *
add_sequence(List *commands, const SlWidening *plan, char *sql)
{
	if (sql == NULL)
		return commands;
	return lappend(
		commands,
		new_command(
			SL_STAGE_ALTER, sql,
			sl_widen_runner(plan, GetUserId(), SL_TASK_DEFINE, InvalidOid),
			psprintf("sequence %s",
					 sl_relation_name(plan->request->sequence))));
}

static List *
add_stage(List *commands, const List *candidates, SlStage stage)
{
	ListCell *cell;

	foreach(cell, candidates)
	{
		if (((SlCommand *) lfirst(cell))->stage == stage)
			commands = lappend(commands, lfirst(cell));
	}
	return commands;
}

/* Returns a list of SlCommand, in the order in which they have to run. */
List *
sl_widen_commands(const SlWidening *plan)
{
	List *of_tables = NIL;
	List *of_dependents = NIL;
	List *commands = NIL;
	int count = list_length(plan->dependents);
	ListCell *cell;

	foreach(cell, plan->tables)
		of_tables = add_table(of_tables, plan, lfirst_oid(cell));
	of_tables = add_sequence(of_tables, plan, plan->sequence_command);
	of_tables = add_sequence(of_tables, plan, sl_widen_restart_command(plan));
	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		require_current(dependent);
		of_dependents =
			lappend(of_dependents,
					commands_for(plan, dependent, dependent->is_rebuilt));
	}

	for (SlStage stage = SL_STAGE_DROP; stage <= SL_STAGE_ANALYZE; stage++)
	{
		/* A parent's foreign key adopts those that its partitions have. */
		bool dependents_first =
			stage == SL_STAGE_DROP || stage == SL_STAGE_FOREIGN_KEY;

		commands = add_stage(commands, of_tables, stage);
		for (int i = 0; i < count; i++)
			commands = add_stage(
				commands,
				list_nth(of_dependents, dependents_first ? i : count - 1 - i),
				stage);
	}
	return commands;
}
