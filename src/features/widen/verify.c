/*-------------------------------------------------------------------------
 *
 * verify.c
 *	  Comparing the objects that the commands have made with the old ones
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_rewrite.h"
#include "catalog/pg_statistic_ext.h"
#include "catalog/pg_type.h"
#include "funcapi.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "features/widen/compare.h"
#include "features/widen/search.h"
#include "lib/catalog.h"

/* A function's body comes last among its trees. */
static SlMeaning *
meaning_of_object(const ObjectAddress *object)
{
	List *trees = sl_widen_expressions(object);
	SlMeaning *meaning = sl_meaning_of((Node *) trees);

	if (object->classId == ProcedureRelationId && trees != NIL)
		meaning->narrowings +=
			sl_count_narrowed_results(object->objectId, llast(trees));
	return meaning;
}

static bool
is_view_or_function(const SlDependent *dependent)
{
	return dependent->address.classId == ProcedureRelationId ||
		   (dependent->address.classId == RelationRelationId &&
			dependent->address.objectId == dependent->relid);
}

static char *
privileges_of(const ObjectAddress *object)
{
	return sl_widen_text(
		sl_widen_ask_about("SELECT seqlocal_internal.widen_access($1, $2)",
						   object, false),
		0, 1);
}

static void
remember_dependent(SlDependent *dependent)
{
	SPITupleTable *rows;

	if (!sl_widen_has_expression(&dependent->address) &&
		!is_view_or_function(dependent))
		return;

	rows = sl_widen_ask_about(
		"SELECT * FROM pg_identify_object_as_address($1, $2, $3)",
		&dependent->address, false);
	for (int i = 0; i < (int) lengthof(dependent->identity); i++)
		dependent->identity[i] = sl_widen_field(rows, 0, i + 1);
	dependent->meaning = meaning_of_object(&dependent->address);
	if (is_view_or_function(dependent))
		dependent->privileges = privileges_of(&dependent->address);
}

/* It is compared with itself, since the types of a row are looked up anew. */
static void
remember_bystander(SlWidening *plan, const ObjectAddress *object)
{
	ObjectAddress whole = sl_widen_whole_of(*object);
	SlDependent *bystander;
	SlMeaning *meaning;

	if (hash_search(plan->dependents_by_address, &whole, HASH_FIND, NULL) !=
			NULL ||
		!sl_widen_has_expression(object) ||
		(meaning = meaning_of_object(object))->fields == NIL)
		return;
	bystander = palloc(sizeof(SlDependent));
	*bystander =
		(SlDependent){.address = *object,
					  .description = getObjectDescription(&whole, false),
					  .meaning = meaning};
	plan->bystanders = lappend(plan->bystanders, bystander);
}

/* A view over crosstab, say, has a query in a string, and fixes its types. */
static void
object_to_quoted_queries(SlWidening *plan)
{
	SPITupleTable *rows = sl_widen_search(plan, SL_SEARCH_QUOTING_RULES);

	for (uint64 i = 0; i < rows->numvals; i++)
	{
		ObjectAddress rule = {RewriteRelationId,
							  DatumGetObjectId(sl_widen_field(rows, i, 1)), 0};
		ObjectAddress whole = sl_widen_whole_of(rule);
		Oid runner = meaning_of_object(&rule)->query_runner;

		if (OidIsValid(runner) &&
			!list_member_oid(plan->request->reviewed, runner))
			sl_widen_object(
				plan, getObjectDescription(&whole, false),
				psprintf(
					"It may hand a query to function %s, which cannot be checked.",
					format_procedure(runner)),
				runner);
	}
}

#define CONSTRAINT_STATES "seqlocal_internal.widen_constraint_states($1)"

static void
remember_constraints(SlWidening *plan)
{
	SPITupleTable *rows = sl_widen_ask(
		"SELECT ARRAY(SELECT state || ' ' || description FROM " CONSTRAINT_STATES
		")",
		1, (Oid[]){OIDARRAYOID}, (Datum[]){sl_widen_oid_array(plan->locked)});

	plan->constraint_states = sl_widen_field(rows, 0, 1);
}

/*
 * Any constraint is valid for an empty table, and the server gives a child's
 * the state of its parent's.  Only a new NOT NULL is checked as the rows are
 * copied.
 */
static void
verify_constraints(SlWidening *plan)
{
	SPITupleTable *rows = sl_widen_ask(
		"WITH new AS (SELECT state || ' ' || description AS line, is_not_null FROM " CONSTRAINT_STATES
		") "
		"SELECT DISTINCT substring(line FROM ' (.*)') FROM ("
		"(SELECT unnest($2) EXCEPT ALL SELECT line FROM new) UNION ALL "
		"(SELECT line FROM new WHERE NOT is_not_null EXCEPT ALL SELECT unnest($2))) AS changed (line) ORDER BY 1",
		2, (Oid[]){OIDARRAYOID, TEXTARRAYOID},
		(Datum[]){sl_widen_oid_array(plan->locked), plan->constraint_states});

	for (uint64 i = 0; i < rows->numvals; i++)
		sl_widen_object(
			plan, sl_widen_text(rows, i, 1),
			"Whether it exists, is valid or is enforced would change.",
			InvalidOid);
}

/* Notes what sl_widen_verify is to expect. */
void
sl_widen_remember(SlWidening *plan)
{
	ListCell *cell;

	foreach(cell, plan->dependents)
		remember_dependent(lfirst(cell));
	remember_constraints(plan);
	object_to_quoted_queries(plan);
	foreach(cell, sl_widen_row_users(plan))
		remember_bystander(plan, lfirst(cell));
	foreach(cell, plan->columns)
	{
		SlWideColumn *column = lfirst(cell);

		if (column->is_readded)
			column->meaning = sl_meaning_of(
				sl_read_default(column->class.oid, column->attribute.attnum));
		else if (column->new_default != NULL)
			column->meaning = sl_meaning_of(column->new_default);
	}
}

/* Returns whether the two mean the same, and objects if they do not. */
static bool
compare(SlWidening *plan, const char *description, const SlMeaning *before,
		const SlMeaning *after)
{
	Oid doubtful = InvalidOid;
	const char *change = sl_change_of_meaning(
		before, after, plan->request->reviewed, &doubtful);

	if (change != NULL)
		sl_widen_object(plan, description, psprintf("It %s.", change),
						doubtful);
	else if (after->narrowings > before->narrowings)
		sl_widen_object(
			plan, description,
			"It would cast the wide values to a narrower type, for a column, a subscript, an argument or a result.  If for a column, name that in \"also\".",
			InvalidOid);
	return change == NULL;
}

static bool
returns_bare_record(const ObjectAddress *object)
{
	return object->classId == ProcedureRelationId &&
		   get_func_result_type(object->objectId, NULL, NULL) ==
			   TYPEFUNC_RECORD;
}

static void
verify_dependent(SlWidening *plan, SlDependent *dependent)
{
	Oid types[] = {TEXTOID, TEXTARRAYOID, TEXTARRAYOID};
	ObjectAddress successor = dependent->address;
	SPITupleTable *rows =
		sl_widen_ask("SELECT * FROM pg_get_object_address($1, $2, $3)",
					 lengthof(types), types, dependent->identity);
	SlMeaning *meaning;

	dependent->successor = DatumGetObjectId(sl_widen_field(rows, 0, 2));
	SPI_freetuptable(rows);
	successor.objectId = dependent->successor;
	meaning = meaning_of_object(&successor);
	if (returns_bare_record(&successor) &&
		!equal(meaning->fields, dependent->meaning->fields) &&
		!list_member_oid(plan->request->reviewed, dependent->address.objectId))
		sl_widen_object(
			plan, dependent->description,
			"Its callers say which types it returns, and those may change.",
			dependent->successor);
	if (compare(plan, dependent->description, dependent->meaning, meaning) &&
		successor.classId == ProcedureRelationId &&
		sl_compares_with_narrow_parameter(dependent->meaning, meaning))
		sl_widen_note_narrowing(plan, dependent->successor,
								"It takes an id as a smaller integer.");

	/*
	 * GRANT only warns if its grantor has yet to get the grant option back,
	 * and an event trigger may grant on each new view.
	 */
	if (dependent->privileges != NULL &&
		strcmp(privileges_of(&successor), dependent->privileges) != 0)
		sl_widen_object(
			plan, dependent->description,
			"It would not get the same owner and privileges again.",
			InvalidOid);
}

/* A constant, a ROW() or a value among statistics would keep the old types. */
static void
verify_bystander(SlWidening *plan, const SlDependent *bystander)
{
	const SlMeaning *before = bystander->meaning;
	const SlMeaning *after = meaning_of_object(&bystander->address);

	if (!equal(before->stored_fields, after->stored_fields) ||
		(bystander->address.classId == StatisticExtRelationId &&
		 !equal(before->fields, after->fields)))
		sl_widen_object(plan, bystander->description,
						"It stores rows of a table or view that changes.",
						InvalidOid);
	else if (after->has_unknown_row && after->has_named_join)
		sl_widen_object(
			plan, bystander->description,
			"It may use the whole row of a join, which would keep the old types.",
			InvalidOid);
	else
		(void) compare(plan, bystander->description, before, after);
}

/* ALTER TABLE passes over a partition that is being detached. */
static void
verify_column(SlWidening *plan, const SlWideColumn *column)
{
	Oid relid = column->class.oid;
	int16 attnum = get_attnum(relid, NameStr(column->attribute.attname));
	ObjectAddress address = {RelationRelationId, relid, attnum};

	if (column->is_narrow && get_atttype(relid, attnum) != INT8OID)
		sl_widen_object(
			plan, getObjectDescription(&address, false),
			"It would keep its type.  If its table is being detached, finalize that.",
			InvalidOid);
	else if (column->meaning != NULL)
		(void) compare(plan, getObjectDescription(&address, false),
					   column->meaning,
					   sl_meaning_of(sl_read_default(relid, attnum)));
}

/* Objects to each new object that is not as good as the old one. */
void
sl_widen_verify(SlWidening *plan)
{
	ListCell *cell;

	foreach(cell, plan->dependents)
	{
		if (((SlDependent *) lfirst(cell))->meaning != NULL)
			verify_dependent(plan, lfirst(cell));
	}
	foreach(cell, plan->bystanders)
		verify_bystander(plan, lfirst(cell));
	foreach(cell, plan->columns)
		verify_column(plan, lfirst(cell));
	verify_constraints(plan);
}

/* The OID that a relation or a function has, once sl_widen_verify has run */
Oid
sl_widen_successor(const SlWidening *plan, Oid catalog, Oid oid)
{
	const SlDependent *dependent =
		hash_search(plan->dependents_by_address,
					&(ObjectAddress){catalog, oid, 0}, HASH_FIND, NULL);

	return dependent != NULL ? dependent->successor : oid;
}
