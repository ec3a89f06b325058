/*-------------------------------------------------------------------------
 *
 * paths.c
 *	  The search_path for a command, and for the functions that it calls
 *
 * Definitions are printed and parsed with only pg_catalog in the path, so that
 * no name can be captured by what somebody has put into another schema.  We
 * add to that only where the text cannot do without.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_amproc.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_language.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"
#include "lib/run.h"

/* Those of an operator family, or of any, that are not written in C */
static List *
support_functions(Oid family)
{
	Relation catalog =
		table_open(AccessMethodProcedureRelationId, AccessShareLock);
	List *functions = NIL;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_amproc_oid, BTGreaterEqualStrategyNumber,
				F_OIDGE, ObjectIdGetDatum(FirstNormalObjectId));
	scan = systable_beginscan(catalog, AccessMethodProcedureOidIndexId, true,
							  NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_amproc row = (Form_pg_amproc) GETSTRUCT(tuple);

		if ((!OidIsValid(family) || row->amprocfamily == family) &&
			sl_has_source_text(row->amproc))
			functions = lappend_oid(functions, row->amproc);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return functions;
}

/*
 * Adds the functions that an object calls, unless they are written in C.  One
 * that is volatile serves a trigger or a default, or else it is inlined.
 */
static List *
add_called(List *functions, Form_pg_depend use)
{
	Oid function = use->refclassid == OperatorRelationId ?
					   get_opcode(use->refobjid) :
				   use->refclassid == ProcedureRelationId ? use->refobjid :
															InvalidOid;

	if (use->refclassid == OperatorClassRelationId)
		return list_concat_unique_oid(
			functions, support_functions(get_opclass_family(use->refobjid)));
	if (!sl_has_source_text(function) ||
		(sl_function_language(function) != SQLlanguageId &&
		 func_volatile(function) == PROVOLATILE_VOLATILE))
		return functions;
	return list_append_unique_oid(functions, function);
}

/* The functions that the indexes, checks and so on of a table may call */
static List *
functions_of(Oid relid)
{
	List *functions = NIL;
	ListCell *part;
	ListCell *cell;

	foreach(cell, sl_dependencies(RelationRelationId, relid))
		functions = add_called(functions, lfirst(cell));
	foreach(part, sl_dependents(RelationRelationId, relid, SL_ANY_PART))
	{
		Form_pg_depend row = lfirst(part);

		if (row->deptype == DEPENDENCY_NORMAL)
			continue;
		foreach(cell, sl_dependencies(row->classid, row->objid))
			functions = add_called(functions, lfirst(cell));
	}
	return functions;
}

/* Could a table's indexes call a function that is not written in C? */
bool
sl_widen_calls_functions(Oid relid)
{
	/* Through an array, a row or a range, they can use any operator class. */
	return functions_of(relid) != NIL || support_functions(InvalidOid) != NIL;
}

/*
 * To be called before an index of a table is built.  A parallel worker would
 * lend no path, and so could sort in another order than we do.
 */
void
sl_widen_limit_workers(Oid relid)
{
	if (sl_widen_calls_functions(relid))
		sl_set_for_now("max_parallel_maintenance_workers", "0");
}

static void
append_item(StringInfo path, const char *item)
{
	if (item != NULL && item[0] != '\0')
		appendStringInfo(path, "%s%s", path->len > 0 ? ", " : "", item);
}

static void
append_schemas(StringInfo path, const List *schemas)
{
	ListCell *cell;

	foreach(cell, schemas)
	{
		const char *name = get_namespace_name(lfirst_oid(cell));

		if (name != NULL && !isAnyTempNamespace(lfirst_oid(cell)))
			append_item(path, quote_identifier(name));
	}
}

/* Joins two lists of schemas, and perhaps a path between them. */
char *
sl_widen_path(const List *first, const char *middle, const List *last)
{
	StringInfoData path;

	initStringInfo(&path);
	append_schemas(&path, first);
	append_item(&path, middle);
	append_schemas(&path, last);
	return path.data;
}

/*
 * The application's path is not known, and the caller's is the best guess.
 * But a migration often empties that.  So the functions of a table can also
 * see each other, the table, and the operators of its columns' types.
 */
static List *
schemas_around(Oid relid, const List *functions)
{
	List *schemas = list_make1_oid(get_rel_namespace(relid));
	FormData_pg_attribute attribute;
	FormData_pg_class class;
	ListCell *cell;

	foreach(cell, functions)
		schemas = list_append_unique_oid(schemas,
										 get_func_namespace(lfirst_oid(cell)));
	if (!sl_read_class(relid, &class))
		return schemas;
	for (int attnum = 1; attnum <= class.relnatts; attnum++)
	{
		Oid type;

		if (!sl_read_attribute(relid, attnum, &attribute))
			continue;
		type = getBaseType(attribute.atttypid);
		if (type >= FirstNormalObjectId && get_typtype(type) == TYPTYPE_BASE &&
			!type_is_array(type))
			schemas = list_append_unique_oid(
				schemas, GetSysCacheOid1(TYPEOID, Anum_pg_type_typnamespace,
										 ObjectIdGetDatum(type)));
	}
	return schemas;
}

/*
 * The path that a command needs, or NULL.  It defines the given expressions,
 * and may simplify those of the given tables.
 *
 * USING, NULLIF, CASE and IS DISTINCT FROM have no way to name the schema of
 * their operator.  And the body of a SQL function is parsed when it is
 * inlined, with no call at which guard.c could lend it a path.
 */
char *
sl_widen_command_path(const SlWidening *plan, const List *trees,
					  const List *tables)
{
	List *operators = sl_meaning_of((Node *) trees)->operator_schemas;
	List *around = NIL;
	ListCell *table;
	ListCell *cell;

	foreach(table, tables)
	{
		List *functions = functions_of(lfirst_oid(table));

		foreach(cell, functions)
		{
			if (sl_function_language(lfirst_oid(cell)) == SQLlanguageId)
				around = list_concat_unique_oid(
					around, schemas_around(lfirst_oid(table), functions));
		}
	}
	if (operators == NIL && around == NIL)
		return NULL;

	/* A name that was printed without its schema must mean what it did. */
	return psprintf(
		"pg_catalog, pg_temp, %s",
		sl_widen_path(operators, around ? plan->request->path : NULL, around));
}

/*
 * Says how to run something as a role.  It concerns a table, if one is given.
 */
SlRunner
sl_widen_runner(const SlWidening *plan, Oid role, SlTask task, Oid relid)
{
	const char *path = plan->request->path;
	SlRunner runner = {.role = role,
					   .task = task,
					   .path = path,
					   .caller_path = path,
					   .settings = plan->request->settings,
					   .emptied =
						   task == SL_TASK_READ_ROWS ? NIL : plan->stored};
	List *functions = NIL;
	List *authors = NIL;
	ListCell *cell;

	if (task == SL_TASK_PARSE || !OidIsValid(relid))
		return runner;
	foreach(cell, find_all_inheritors(relid, NoLock, NULL))
		functions =
			list_concat_unique_oid(functions, functions_of(lfirst_oid(cell)));
	foreach(cell, list_concat_copy(functions, plan->request->reviewed))
		authors = list_append_unique_oid(authors,
										 sl_function_owner(lfirst_oid(cell)));
	runner.authors = authors;
	runner.path = sl_widen_path(NIL, path, schemas_around(relid, functions));
	return runner;
}
