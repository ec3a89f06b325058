/*-------------------------------------------------------------------------
 *
 * commands.c
 *	  Turning a plan into commands, and checking what they have made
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
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/spi.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"

/*
 * Runs a query on the catalogs as they are now.  The transaction's snapshot
 * may be older than our locks.  The rows last until SPI_finish.
 */
static SPITupleTable *
ask(const char *sql, int count, Oid *types, Datum *values)
{
	SPIPlanPtr query = SPI_prepare(sql, count, types);

	if (query == NULL ||
		SPI_execute_snapshot(query, values, NULL, GetLatestSnapshot(),
							 InvalidSnapshot, true, false, 0) != SPI_OK_SELECT)
		elog(ERROR, "could not execute \"%s\"", sql);
	SPI_freeplan(query);
	return SPI_tuptable;
}

static SPITupleTable *
ask_about(const char *sql, const ObjectAddress *object, bool flag)
{
	Oid types[] = {OIDOID, OIDOID, INT4OID, BOOLOID};
	Datum values[] = {ObjectIdGetDatum(object->classId),
					  ObjectIdGetDatum(object->objectId),
					  Int32GetDatum(object->objectSubId), BoolGetDatum(flag)};

	return ask(sql, lengthof(types), types, values);
}

static Datum
field(const SPITupleTable *rows, uint64 row, int column)
{
	bool isnull;
	Datum value =
		SPI_getbinval(rows->vals[row], rows->tupdesc, column, &isnull);

	if (isnull)
		elog(ERROR, "unexpected null in column %d", column);
	return value;
}

static SlCommand *
new_command(SlStage stage, char *sql, Oid role, const char *object)
{
	SlCommand *command = palloc(sizeof(SlCommand));

	*command = (SlCommand){
		.stage = stage, .sql = sql, .role = role, .object = object};
	return command;
}

/* The commands for one object.  widen_steps says what "flag" means. */
static List *
commands_for(const SlDependent *dependent, bool flag)
{
	SPITupleTable *rows = ask_about(
		"SELECT * FROM seqlocal_internal.widen_steps($1, $2, $3, $4)",
		&dependent->address, flag);
	List *commands = NIL;

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		const char *runner = TextDatumGetCString(field(rows, i, 2));
		SlCommand *command =
			new_command(DatumGetInt32(field(rows, i, 1)),
						TextDatumGetCString(field(rows, i, 3)), GetUserId(),
						dependent->description);

		if (strcmp(runner, "creator") == 0)
			command->role = sl_widen_creator(dependent);
		else if (strcmp(runner, "keeper") == 0)
			command->role = sl_widen_keeper(dependent);
		else if (strcmp(runner, "owner") == 0)
			command->role = dependent->owner;
		else if (strcmp(runner, "caller") != 0)
		{
			command->role = atooid(runner);
			command->needs_role = true;
			if (!has_privs_of_role(GetUserId(), command->role))
				ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
						errmsg("permission denied to restore the privileges "
							   "that role \"%s\" has granted on %s",
							   GetUserNameFromId(command->role, false),
							   dependent->description));
		}
		commands = lappend(commands, command);
	}
	SPI_freetuptable(rows);
	return commands;
}

/* Those of the commands that grant on another role's behalf, as one string */
static char *
grants_among(const List *commands)
{
	StringInfoData grants;
	ListCell *cell;

	initStringInfo(&grants);
	foreach(cell, commands)
	{
		const SlCommand *command = lfirst(cell);

		if (command->needs_role)
			appendStringInfo(&grants, "%u %s;", command->role, command->sql);
	}
	return grants.data;
}

static int
narrowings_in(const ObjectAddress *object)
{
	List *trees = sl_widen_expressions(object);
	int count = sl_count_narrowings((Node *) trees);

	if (object->classId == ProcedureRelationId)
		count += sl_count_narrowed_results(object->objectId, llast(trees));
	return count;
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

/* Notes what sl_widen_verify is to expect, if there is anything to check. */
static void
remember(SlDependent *dependent, const List *commands)
{
	SPITupleTable *rows;
	bool has_expression = false;
	ListCell *cell;

	foreach(cell, sl_widen_expressions(&dependent->address))
		has_expression |= lfirst(cell) != NULL;
	if (!has_expression && *grants_among(commands) == '\0')
		return;

	rows = ask_about("SELECT * FROM pg_identify_object_as_address($1, $2, $3)",
					 &dependent->address, false);
	for (int i = 0; i < (int) lengthof(dependent->identity); i++)
		dependent->identity[i] = field(rows, 0, i + 1);
	dependent->narrowings = narrowings_in(&dependent->address);
	dependent->grants = grants_among(commands);
}

/*
 * Raises an error unless the new objects are as good as the old.  The same
 * text can mean something else once a column is a bigint: a rule may now copy
 * it to an integer, or a cast that used to widen it may narrow it.  And GRANT
 * only warns if its grantor has yet to get the grant option back.
 */
void
sl_widen_verify(const SlWidening *plan)
{
	Oid types[] = {TEXTOID, TEXTARRAYOID, TEXTARRAYOID};
	ListCell *cell;

	CommandCounterIncrement();
	foreach(cell, plan->dependents)
	{
		SlDependent successor = *(SlDependent *) lfirst(cell);
		SPITupleTable *rows;

		if (successor.grants == NULL)
			continue;
		rows = ask("SELECT * FROM pg_get_object_address($1, $2, $3)",
				   lengthof(types), types, successor.identity);
		successor.address.objectId = DatumGetObjectId(field(rows, 0, 2));
		SPI_freetuptable(rows);
		if (successor.address.classId == RelationRelationId)
			sl_widen_describe(&successor);

		if (narrowings_in(&successor.address) > successor.narrowings)
			sl_widen_obstacle(
				successor.description,
				"It would cast the wide values to a narrower type.",
				"If it stores them in a column, name that in \"also\".  "
				"Otherwise drop it first, and create it again afterwards.");
		if (*successor.grants != '\0' &&
			strcmp(grants_among(commands_for(&successor, false)),
				   successor.grants) != 0)
			sl_widen_obstacle(successor.description,
							  "Its privileges cannot be granted again in "
							  "their order, by the same roles.",
							  NULL);
	}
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

/*
 * Analyzing a partitioned table takes care of its partitions.  But it would
 * sample a foreign one too, and we must not wait for another server while we
 * hold our locks.  Then the local partitions are analyzed by themselves.
 */
static List *
add_analysis(List *commands, Oid relid)
{
	char *name = sl_relation_name(relid);
	FormData_pg_class class;
	ListCell *cell;

	if (!sl_read_class(relid, &class))
		elog(ERROR, "cache lookup failed for relation %u", relid);
	if (!reaches_foreign_table(relid))
		return lappend(commands, new_command(SL_STAGE_ANALYZE,
											 psprintf("ANALYZE %s", name),
											 class.relowner,
											 psprintf("table %s", name)));
	if (class.relkind != RELKIND_PARTITIONED_TABLE)
		return commands;
	foreach(cell, find_inheritance_children(relid, NoLock))
		commands = add_analysis(commands, lfirst_oid(cell));
	return commands;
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
			List *steps = commands_for(&generated, column->is_narrow);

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
			later = lappend(
				later,
				new_command(
					SL_STAGE_FINISH,
					psprintf(
						"ALTER TABLE ONLY %s ALTER COLUMN %s SET DEFAULT %s",
						name, quoted,
						deparse_expression(column->new_default, NIL, false,
										   false)),
					class.relowner, object));
		is_rewritten |= column->is_narrow;
	}

	if (clauses.len > 0)
	{
		SlCommand *alter = new_command(
			SL_STAGE_ALTER, psprintf("ALTER TABLE %s%s", name, clauses.data),
			class.relowner, object);

		alter->table = relid;
		commands = lappend(commands, alter);
	}
	if (is_rewritten && !class.relispartition)
		later = add_analysis(later, relid);
	return list_concat(commands, later);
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
	if (plan->sequence_command != NULL)
		of_tables = lappend(
			of_tables,
			new_command(
				SL_STAGE_ALTER, plan->sequence_command, GetUserId(),
				psprintf("sequence %s", sl_relation_name(plan->sequence))));
	foreach(cell, plan->dependents)
	{
		SlDependent *dependent = lfirst(cell);
		List *steps;

		require_current(dependent);
		steps = commands_for(dependent, dependent->is_rebuilt);
		remember(dependent, steps);
		of_dependents = lappend(of_dependents, steps);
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

/* Points out the columns that may belong in "also". */
void
sl_widen_suggest(const SlWidening *plan)
{
	List *suggested = NIL;
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);
		SPITupleTable *rows;

		if (!column->holds_ids || column->attribute.attinhcount > 0)
			continue;
		rows = ask_about(
			"SELECT * FROM seqlocal_internal.widen_lookalikes($2, $3)",
			&column->address, false);
		for (uint64 i = 0; i < rows->numvals; i++)
		{
			String *name = makeString(TextDatumGetCString(field(rows, i, 3)));

			if (sl_widen_column(plan, DatumGetObjectId(field(rows, i, 1)),
								DatumGetInt16(field(rows, i, 2))) != NULL ||
				list_member(suggested, name))
				continue;
			suggested = lappend(suggested, name);
			ereport(
				NOTICE,
				errmsg("column %s may hold these ids, but has no foreign key",
					   strVal(name)),
				errhint("If it does, name it in \"also\"."));
		}
	}
}
