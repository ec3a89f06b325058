/*-------------------------------------------------------------------------
 *
 * add_numbering.c
 *	  seqlocal.add_numbering: the commands that make a column an invoice number
 *
 * All that can be wrong is checked first, and then ordinary commands are run
 * as the caller.  So a dry run finds the same errors, and its commands can be
 * pasted into a migration.
 *
 * Triggers fire in the order of their names.  Those for rows begin with a
 * tilde, which comes after every other ASCII character, so that the user's
 * triggers have set the scope by then.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "tcop/utility.h"
#include "utils/partcache.h"
#include "access/relation.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_collate.h"
#include "nodes/makefuncs.h"
#include "parser/parser.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/ruleutils.h"

#include "core/dispatch/registry.h"
#include "features/gapless/setup.h"
#include "features/gapless/tables.h"
#include "lib/arguments.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

PG_FUNCTION_INFO_V1(seqlocal_add_numbering);

typedef struct Numbering
{
	Relation rel;
	const char *table; /* quoted and qualified */
	const SlLayout *layout;
	const char *column;
	const char *sequence; /* neither */
	List *commands;
} Numbering;

static List *
names_in(ArrayType *array)
{
	List *names = NIL;
	Datum *elements;
	int count;

	/* This refuses nulls. */
	deconstruct_array(array, NAMEOID, NAMEDATALEN, false, TYPALIGN_CHAR,
					  &elements, NULL, &count);
	for (int i = 0; i < count; i++)
		names = lappend(names, NameStr(*DatumGetName(elements[i])));
	return names;
}

/* Only an owner gets to lock the table. */
static Relation
open_table(Oid relid, LOCKMODE mode)
{
	Relation rel;

	if (get_rel_name(relid) != NULL &&
		!object_ownercheck(RelationRelationId, relid, GetUserId()))
		aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, get_rel_name(relid));
	if ((rel = try_relation_open(relid, mode)) == NULL)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("relation with OID %u does not exist", relid));
	if (rel->rd_rel->relkind != RELKIND_RELATION &&
		rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table", RelationGetRelationName(rel)));
	if (rel->rd_rel->relkind == RELKIND_RELATION &&
		sl_children_of(relid) != NIL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot number the rows of table \"%s\", which has inheritance children",
				RelationGetRelationName(rel)),
			errdetail("Its triggers would not fire for their rows."));
	return rel;
}

static void
check_column(const Numbering *plan, bool starts_null, bool at_commit,
			 LOCKMODE mode)
{
	const FormData_pg_attribute *number = &plan->layout->number;
	ListCell *cell;

	foreach(cell, find_all_inheritors(RelationGetRelid(plan->rel), mode, NULL))
	{
		Oid table = lfirst_oid(cell);
		int16 attnum = get_attnum(table, plan->column);
		List *sequences = sl_sequences_tied_to(table, attnum);
		Relation rel = relation_open(table, NoLock);

		if (sequences != NIL)
			ereport(
				ERROR, errcode(ERRCODE_DUPLICATE_OBJECT),
				errmsg(
					"column \"%s\" of table \"%s\" has sequence \"%s\" already",
					plan->column, RelationGetRelationName(rel),
					get_rel_name(linitial_oid(sequences))),
				errhint(
					"Drop that sequence with CASCADE, which drops its triggers too. The numbers will go on above the rows."));
		if (rel->rd_rel->relkind == RELKIND_FOREIGN_TABLE)
			ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
					errmsg("numbers cannot be checked in foreign table \"%s\"",
						   RelationGetRelationName(rel)));
		if (has_partition_attrs(
				rel,
				bms_make_singleton(attnum -
								   FirstLowInvalidHeapAttributeNumber),
				NULL))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"cannot number column \"%s\", which is part of a partition key",
					plan->column),
				errdetail(
					"A row's partition is chosen before a trigger can number it."));
		relation_close(rel, NoLock);
	}
	if (starts_null && number->attnotnull)
		ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
				errmsg("column \"%s\" must allow nulls", plan->column),
				at_commit ?
					errdetail(
						"A row has no number until its transaction commits.") :
					errdetail(
						"A row has no number until it meets the condition."));
}

/* A position in the condition is none in the query that has called us. */
static void
place_error(void *condition)
{
	int position = geterrposition();

	if (position > 0)
	{
		errposition(0);
		internalerrposition(position);
		internalerrquery(condition);
	}
}

/* The grammar for an expression admits all that may follow SELECT. */
static bool
is_one_expression(const SelectStmt *parsed)
{
	SelectStmt *bare = makeNode(SelectStmt);
	const ResTarget *target =
		parsed->targetList ? linitial(parsed->targetList) : NULL;

	bare->targetList = parsed->targetList;
	bare->limitOption = parsed->limitOption;
	return list_length(parsed->targetList) == 1 && target->name == NULL &&
		   equal(parsed, bare) &&
		   !(IsA(target->val, ColumnRef) &&
			 IsA(linitial(((ColumnRef *) target->val)->fields), A_Star));
}

/* Takes an expression over the table's columns, and prints it for WHEN. */
static char *
translate_condition(const Numbering *plan, char *condition, bool at_commit)
{
	ErrorContextCallback context = {error_context_stack, place_error,
									condition};
	ParseState *pstate = make_parsestate(NULL);
	const SelectStmt *parsed;
	Bitmapset *used = NULL;
	Node *expr;

	error_context_stack = &context;
	pstate->p_sourcetext = condition;
	parsed = (SelectStmt *) linitial_node(
				 RawStmt, raw_parser(condition, RAW_PARSE_PLPGSQL_EXPR))
				 ->stmt;
	if (!is_one_expression(parsed))
		ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
				errmsg("the condition must be one expression"));
	addNSItemToQuery(
		pstate,
		addRangeTableEntryForRelation(pstate, plan->rel, AccessShareLock,
									  makeAlias("new", NIL), false, false),
		false, true, true);
	expr = transformWhereClause(
		pstate, linitial_node(ResTarget, parsed->targetList)->val,
		EXPR_KIND_TRIGGER_WHEN, "the condition");
	assign_expr_collations(pstate, expr);
	error_context_stack = context.previous;

	pull_varattnos(expr, 1, &used);
	for (int member = -1;
		 !at_commit && (member = bms_next_member(used, member)) >= 0;)
	{
		int attnum = member + FirstLowInvalidHeapAttributeNumber;

		if (attnum <= 0 ||
			TupleDescAttr(RelationGetDescr(plan->rel), attnum - 1)
				->attgenerated)
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("the condition can use only ordinary columns"),
				errdetail(
					"System columns and generated ones have no value before a row is stored."));
	}
	return deparse_expression(
		expr, deparse_context_for("new", RelationGetRelid(plan->rel)), true,
		false);
}

static void
add_sequence(Numbering *plan)
{
	Oid schema = RelationGetNamespace(plan->rel);
	Oid owner = plan->rel->rd_rel->relowner;
	const char *name;

	plan->sequence = ChooseRelationName(RelationGetRelationName(plan->rel),
										plan->column, "seq", schema, false);
	name = quote_qualified_identifier(get_namespace_name_or_temp(schema),
									  plan->sequence);
	plan->commands =
		lappend(plan->commands, psprintf("CREATE SEQUENCE %s;", name));
	if (owner != GetUserId())
		plan->commands = lappend(
			plan->commands,
			psprintf("ALTER SEQUENCE %s OWNER TO %s;", name,
					 quote_identifier(GetUserNameFromId(owner, false))));
	plan->commands = lappend(
		plan->commands, psprintf("ALTER SEQUENCE %s OWNED BY %s.%s;", name,
								 plan->table, quote_identifier(plan->column)));
	plan->commands = lappend(
		plan->commands,
		psprintf("ALTER SEQUENCE %s SET ACCESS METHOD gapless;", name));
}

/* A unique index of a partitioned table must have all its partition keys. */
static bool
can_be_unique(const Numbering *plan)
{
	ListCell *cell;

	foreach(cell,
			find_all_inheritors(RelationGetRelid(plan->rel), NoLock, NULL))
	{
		Relation rel = relation_open(lfirst_oid(cell), NoLock);
		PartitionKey key = RelationGetPartitionKey(rel);
		int found = 0;
		int needed = key ? key->partnatts : 0;

		for (int part = 0; part < needed; part++)
		{
			for (int i = 0; i < plan->layout->ncolumns; i++)
				found +=
					key->partattrs[part] ==
					get_attnum(
						lfirst_oid(cell),
						NameStr(plan->layout->columns[i].attribute.attname));
		}
		relation_close(rel, NoLock);
		if (found < needed)
			return false;
	}
	return true;
}

/* Only a unique index stops a row that brings a number which is taken. */
static void
add_index(Numbering *plan)
{
	bool is_unique = can_be_unique(plan);
	SlNumberIndex index;

	if (is_unique ? !sl_has_unique_number_index(plan->rel, plan->layout) :
					!sl_find_number_index(plan->rel, plan->layout, &index))
		plan->commands = lappend(
			plan->commands,
			psprintf("CREATE %sINDEX ON %s (%s);", is_unique ? "UNIQUE " : "",
					 plan->table, sl_index_columns(plan->layout)));
}

/*
 * The first character of a job is that of the name, which orders the triggers.
 * A name is taken if a column that had this one's name has been renamed.
 */
static const char *
trigger_name(const Numbering *plan, const char *job)
{
	const char *prefix = psprintf("%c%s", *job++, plan->column);

	for (int pass = 0;; pass++)
	{
		const char *name = makeObjectName(
			prefix, NULL, pass == 0 ? job : psprintf("%s%d", job, pass));

		if (!OidIsValid(
				get_trigger_oid(RelationGetRelid(plan->rel), name, true)))
			return quote_identifier(name);
	}
}

static void
add_trigger(Numbering *plan, const char *kind, const char *job,
			const char *events, const char *how, const char *function)
{
	StringInfoData command;

	initStringInfo(&command);
	appendStringInfo(
		&command,
		"CREATE %s %s %s ON %s %s EXECUTE FUNCTION " SL_INTERNAL_SCHEMA
		".%s(%s, %s",
		kind, trigger_name(plan, job), events, plan->table, how, function,
		quote_literal_cstr(quote_identifier(plan->sequence)),
		quote_literal_cstr(plan->column));
	for (int i = 0; i < plan->layout->ncolumns; i++)
		appendStringInfo(&command, ", %s",
						 quote_literal_cstr(NameStr(
							 plan->layout->columns[i].attribute.attname)));
	appendStringInfoString(&command, ");");
	plan->commands = lappend(plan->commands, command.data);
}

/*
 * "keep" fires before "number", which then finds the number put back.
 * "restart" fires before a user's trigger can fill the table again.
 */
static void
add_triggers(Numbering *plan, const char *condition, bool at_commit,
			 bool allow_delete)
{
	add_trigger(plan, "TRIGGER", "~keep", "BEFORE INSERT OR UPDATE",
				"FOR EACH ROW", "keep_number");
	if (at_commit)
		add_trigger(
			plan, "CONSTRAINT TRIGGER", "~number", "AFTER INSERT OR UPDATE",
			psprintf(
				"DEFERRABLE INITIALLY DEFERRED FOR EACH ROW WHEN (new.%s IS NULL%s%s)",
				quote_identifier(plan->column), condition ? " AND " : "",
				condition ? condition : ""),
			"issue_number");
	else
		add_trigger(plan, "TRIGGER", "~number", "BEFORE INSERT OR UPDATE",
					condition ? psprintf("FOR EACH ROW WHEN (%s)", condition) :
								"FOR EACH ROW",
					"issue_number");
	add_trigger(plan, "TRIGGER", "~check", "AFTER INSERT OR UPDATE OR DELETE",
				"FOR EACH ROW",
				allow_delete ? "keep_number_unless_deleted" : "keep_number");
	add_trigger(plan, "TRIGGER", "!restart", "AFTER TRUNCATE",
				"FOR EACH STATEMENT", "keep_number");
}

/* The session's default method might give the sequence other options. */
static void
run_commands(const List *commands)
{
	static const char *const settings[][2] = {
		{"seqlocal.default_access_method", SL_BUILTIN}};
	int level = sl_fix_settings(settings, lengthof(settings));
	ListCell *cell;

	foreach(cell, commands)
		sl_run_command(lfirst(cell));
	AtEOXact_GUC(true, level);
}

Datum
seqlocal_add_numbering(PG_FUNCTION_ARGS)
{
	char *condition =
		PG_ARGISNULL(3) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(3));
	bool at_commit = PG_GETARG_BOOL(4);
	bool dry_run = PG_GETARG_BOOL(6);
	LOCKMODE mode = dry_run ? AccessShareLock : ShareRowExclusiveLock;
	Numbering plan = {0};
	ListCell *cell;

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2) ||
		PG_ARGISNULL(4) || PG_ARGISNULL(5) || PG_ARGISNULL(6))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("no argument but the condition may be null"));
	if (!dry_run)
		PreventCommandIfReadOnly("add_numbering()");
	plan.rel = open_table(PG_GETARG_OID(0), mode);
	plan.table = quote_qualified_identifier(
		get_namespace_name_or_temp(RelationGetNamespace(plan.rel)),
		RelationGetRelationName(plan.rel));
	plan.column = NameStr(*PG_GETARG_NAME(1));
	plan.layout =
		sl_check_numbered_column(RelationGetRelid(plan.rel), plan.column,
								 names_in(PG_GETARG_ARRAYTYPE_P(2)));
	check_column(&plan, condition != NULL || at_commit, at_commit, mode);
	if (condition != NULL)
		condition = translate_condition(&plan, condition, at_commit);

	add_sequence(&plan);
	add_index(&plan);
	add_triggers(&plan, condition, at_commit, PG_GETARG_BOOL(5));
	relation_close(plan.rel, NoLock);
	if (!dry_run)
		run_commands(plan.commands);

	InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
	foreach(cell, plan.commands)
		sl_return_row(fcinfo, (Datum[]){CStringGetTextDatum(lfirst(cell))});
	PG_RETURN_VOID();
}
