/*-------------------------------------------------------------------------
 *
 * request.c
 *	  From the arguments of a call to a plan
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "core/columns/plain.h"
#include "core/columns/feeds.h"
#include "core/columns/width.h"
#include "features/widen/storage.h"
#include "lib/catalog.h"
#include "lib/run.h"

/* How often we start again because the plan has changed under us */
#define MAX_PLANS 10

/*
 * Whatever could change how a definition is printed, or what it then means.
 * The first few also decide what a function makes of a value.
 */
#define LENT_SETTINGS 8
static const char *const settings[][2] = {
	{"standard_conforming_strings", "on"},
	{"quote_all_identifiers", "off"},
	{"array_nulls", "on"},
	{"transform_null_equals", "off"},
	{"datestyle", "ISO"},
	{"intervalstyle", "postgres"},
	{"extra_float_digits", "3"},
	{"xmloption", "content"},
	{"search_path", "pg_catalog, pg_temp"},
	{"default_tablespace", ""},
	{"check_function_bodies", "on"},
	{"row_security", "on"},
	{"jit", "off"}};

/* Returns the level that the caller must give to AtEOXact_GUC afterwards. */
int
sl_widen_fix_settings(void)
{
	return sl_fix_settings(settings, lengthof(settings));
}

void
sl_widen_refuse_nulls(FunctionCallInfo fcinfo, const char *const *names,
					  int count)
{
	for (int i = 0; i < count; i++)
	{
		if (PG_ARGISNULL(i))
			ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
					errmsg("%s must not be null", names[i]));
	}
}

/* Finds the column that an element of "also" names, in the caller's path. */
static SlColumnId *
look_up_column(text *name)
{
	List *names = textToQualifiedNameList(name);
	SlColumnId *id = palloc(sizeof(SlColumnId));
	const char *column = strVal(llast(names));
	char relkind;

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
	if (!sl_is_integer(getBaseType(get_atttype(id->relid, id->attnum))))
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

static List *
callers_settings(void)
{
	List *pairs = NIL;

	for (int i = 0; i < LENT_SETTINGS; i++)
		pairs = lappend(pairs, list_make2(pstrdup(settings[i][0]),
										  pstrdup(GetConfigOption(
											  settings[i][0], false, false))));
	return pairs;
}

/* To be called under the caller's own settings */
SlRequest
sl_widen_request(Oid sequence, ArrayType *also, ArrayType *reviewed)
{
	return (SlRequest){.sequence = sequence,
					   .also = look_up_columns(also),
					   .reviewed = look_up_functions(reviewed),
					   .settings = callers_settings(),
					   .path = callers_path(),
					   .schemas = fetch_search_path(false)};
}

/* Plans from the catalogs as they are, without a lock. */
SlWidening *
sl_widen_plan(const SlRequest *request)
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

/* We copy a table's own storage, and rehearse on that alone. */
static void
require_plain_tables(const SlWidening *plan)
{
	ListCell *cell;

	if (sl_tables_are_disguised())
		sl_widen_obstacle(
			"an extension that is restoring or not loaded",
			"The tables that it stores cannot be told from others.",
			"Load it, or end its restore, first.");
	foreach(cell, plan->tables)
	{
		if (!sl_table_is_plain(lfirst_oid(cell)))
			sl_widen_obstacle(
				psprintf("table %s", sl_relation_name(lfirst_oid(cell))),
				SL_NOT_PLAIN_DETAIL,
				"Change its columns with ALTER TABLE, as far as that extension allows.");
	}
}

/*
 * Returns a plan that stays valid.  Even to list the commands takes locks,
 * because printing a definition opens the relations in it.
 */
SlWidening *
sl_widen_locked_plan(const SlRequest *request, LOCKMODE mode)
{
	SlWidening *plan = sl_widen_plan(request);
	List *held;

	if (plan->tables == NIL && plan->sequence_command == NULL)
		return plan;
	for (int i = 0; i < MAX_PLANS && sl_widen_lock(plan, mode, &held); i++)
	{
		plan = sl_widen_plan(request);
		plan->locked = held;
		if (sl_widen_keep_locks(plan, mode, held))
		{
			require_plain_tables(plan);
			return plan;
		}
	}
	ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
			errmsg("could not lock the tables of sequence \"%s\"",
				   sl_relation_name(request->sequence)),
			errdetail("They were never all free at the same time."),
			errhint("Try again when they are less busy."));
}
