/*-------------------------------------------------------------------------
 *
 * alter.c
 *	  Changing the access method of existing sequences
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/namespace.h"
#include "catalog/pg_type.h"
#include "commands/tablecmds.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/ddl/alter.h"
#include "core/ddl/create.h"
#include "core/ddl/label.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "lib/arguments.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"

PG_FUNCTION_INFO_V1(seqlocal_set_schema_access_method);
PG_FUNCTION_INFO_V1(seqlocal_set_database_access_method);

static void
require_writable(const char *command)
{
	PreventCommandIfReadOnly(command);
	PreventCommandIfParallelMode(command);
}

/*
 * Carries out the SET ACCESS METHOD of an ALTER SEQUENCE, if it has one, and
 * removes it.  The rest is for the server even if it is nothing, so that other
 * hooks and event triggers see the command.
 */
void
sl_set_access_method(SlUtility *call)
{
	AlterTableStmt *stmt = sl_utility_edit(call);
	const char *method = NULL;
	ListCell *cell;
	Oid relid;

	foreach(cell, stmt->cmds)
	{
		AlterTableCmd *command = lfirst_node(AlterTableCmd, cell);

		if (command->subtype != AT_SetAccessMethod)
			continue;
		if (method != NULL)
			ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
					errmsg("SET ACCESS METHOD specified more than once"));

		/* No name means DEFAULT. */
		method = command->name ? command->name : sl_default_access_method();
		stmt->cmds = foreach_delete_current(stmt->cmds, cell);
	}
	if (method == NULL)
		return;

	require_writable("ALTER SEQUENCE");
	sl_check_method(method);

	/* Only an owner gets to lock anything, so look without a lock first. */
	if (!OidIsValid(AlterTableLookupRelation(stmt, NoLock)))
		return;
	sl_require_method(method);
	relid = AlterTableLookupRelation(
		stmt, Max(SL_ALTER_LOCK, AlterTableGetLockLevel(stmt->cmds)));
	if (!OidIsValid(relid))
		return;

	if (isOtherTempNamespace(get_rel_namespace(relid)))
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot alter temporary sequences of other sessions"));
	sl_switch_method(relid, method);
}

/*
 * Does a sequence's method promise something that another would not keep?
 *
 * The application may depend on that, and would not notice its loss.  So a
 * function for many sequences leaves such a one alone.  We know of no such
 * promise only if the method takes its values from the page, as they come, and
 * accepts any options.  A method that cannot be loaded gets the benefit of the
 * doubt.
 */
static bool
promises_more(const char *method)
{
	const SequenceAmRoutine *routine = sl_method_routine_if_usable(method);

	if (routine == NULL)
		return strcmp(method, SL_BUILTIN) != 0;
	return !routine->on_page || routine->validate != NULL ||
		   routine->peek != NULL || sl_store_for(routine) != NULL;
}

/*
 * Returns the sequences that need switching, all of which the user must own.
 */
static List *
select_to_switch(const List *relids, Oid schema, const char *method)
{
	List *selected = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		Oid relid = lfirst_oid(cell);
		const char *present;

		CHECK_FOR_INTERRUPTS();
		if (OidIsValid(schema) ? get_rel_namespace(relid) != schema :
								 get_rel_name(relid) == NULL)
			continue;
		present = sl_sequence_method(relid);
		if (strcmp(present, method) == 0 || promises_more(present) ||
			sl_is_left_to_extension(relid))
			continue;
		if (!object_ownercheck(RelationRelationId, relid, GetUserId()))
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_SEQUENCE,
						   get_rel_name(relid));
		selected = lappend_oid(selected, relid);
	}
	return selected;
}

/* Returns the sequences to which a switch would give new storage. */
static List *
select_to_rewrite(const List *relids, const SequenceAmRoutine *routine)
{
	List *selected = NIL;
	ListCell *cell;

	foreach(cell, relids)
	{
		if (sl_switch_needs_alter(lfirst_oid(cell), routine))
			selected = lappend_oid(selected, lfirst_oid(cell));
	}
	return selected;
}

/* Have we locked all of these against draws? */
static bool
holds_alter_locks(const List *relids)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		if (!sl_holds_lock(lfirst_oid(cell), SL_ALTER_LOCK, true))
			return false;
	}
	return true;
}

/*
 * Locks and returns those of the sequences that need switching.
 *
 * We choose the sequences and their locks before we hold any, so that only an
 * owner gets to lock, and so that all locks can be taken at once.  Others may
 * alter the sequences meanwhile, so we choose again afterwards.  If one then
 * needs a stronger lock, we start over rather than wait while holding the
 * rest.
 */
static List *
lock_for_switch(List *relids, Oid schema, const char *method)
{
	const SequenceAmRoutine *routine;

	relids = select_to_switch(relids, schema, method);
	if (relids == NIL)
		return NIL;
	sl_require_method(method);
	routine = sl_method_routine(method);

	for (;;)
	{
		List *rewritten = select_to_rewrite(relids, routine);
		List *selected;

		if (!sl_lock_for_switch(relids, rewritten))
			ereport(
				ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				OidIsValid(schema) ?
					errmsg("could not lock the sequences of schema \"%s\"",
						   get_namespace_name(schema)) :
					errmsg("could not lock the sequences of this database"),
				errdetail("Those that need new storage were never all free at "
						  "once."),
				errhint("Switch those one at a time, with ALTER SEQUENCE ... "
						"SET ACCESS METHOD."));

		selected = select_to_switch(relids, schema, method);
		if (holds_alter_locks(select_to_rewrite(selected, routine)))
			return selected;
		sl_unlock_for_switch(relids, rewritten);
		relids = selected;
	}
}

/* Returns the sequences that are not in a regclass array. */
static List *
leave_out(const List *relids, ArrayType *array)
{
	List *kept = NIL;
	Datum *elements;
	Oid *excluded;
	int count;
	ListCell *cell;

	/* This refuses nulls. */
	deconstruct_array(array, REGCLASSOID, sizeof(Oid), true, TYPALIGN_INT,
					  &elements, NULL, &count);
	excluded = palloc(count * sizeof(Oid));
	for (int i = 0; i < count; i++)
	{
		excluded[i] = DatumGetObjectId(elements[i]);

		/* Naming the table instead must not go unnoticed. */
		sl_require_relkind_sequence(excluded[i]);
	}

	qsort(excluded, count, sizeof(Oid), oid_cmp);
	foreach(cell, relids)
	{
		if (!bsearch(&lfirst_oid(cell), excluded, count, sizeof(Oid), oid_cmp))
			kept = lappend_oid(kept, lfirst_oid(cell));
	}
	return kept;
}

/* Tells the user of each sequence that promises_more has held back. */
static void
report_left_alone(const List *relids, const char *method)
{
	ListCell *cell;

	foreach(cell, relids)
	{
		const char *present = sl_sequence_method(lfirst_oid(cell));

		CHECK_FOR_INTERRUPTS();
		if (strcmp(present, method) != 0 && promises_more(present))
			ereport(NOTICE,
					errmsg("sequence %s keeps its access method \"%s\"",
						   sl_relation_name(lfirst_oid(cell)), present),
					errdetail("That method may promise more than \"%s\" does.",
							  method),
					errhint("Use ALTER SEQUENCE ... SET ACCESS METHOD to "
							"switch it all the same."));
	}
}

static Datum
name_datum(const char *name)
{
	return DirectFunctionCall1(namein, CStringGetDatum(name));
}

/*
 * Switches the sequences of a schema, or for InvalidOid of all but a temporary
 * one.  The method is the function's argument of the given number, and the
 * next may list exclusions.  A null list is what array_agg makes of none.
 */
static void
switch_many(FunctionCallInfo fcinfo, Oid schema, int argument)
{
	const char *method = NameStr(*PG_GETARG_NAME(argument));
	List *relids = sl_sequences_in(schema);
	ListCell *cell;

	sl_check_method(method);
	InitMaterializedSRF(fcinfo, 0);
	if (PG_NARGS() > argument + 1 && !PG_ARGISNULL(argument + 1))
		relids = leave_out(relids, PG_GETARG_ARRAYTYPE_P(argument + 1));
	foreach(cell, relids)
	{
		if (!OidIsValid(schema) &&
			isTempNamespace(get_rel_namespace(lfirst_oid(cell))))
			relids = foreach_delete_current(relids, cell);
	}
	foreach(cell, lock_for_switch(relids, schema, method))
	{
		Oid relid = lfirst_oid(cell);
		Datum values[] = {ObjectIdGetDatum(relid),
						  name_datum(sl_sequence_method(relid)),
						  name_datum(method)};

		CHECK_FOR_INTERRUPTS();
		sl_switch_method(relid, method);
		sl_return_row(fcinfo, values);
	}
	report_left_alone(relids, method);
}

Datum
seqlocal_set_schema_access_method(PG_FUNCTION_ARGS)
{
	Oid schema = PG_GETARG_OID(0);

	if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
				errmsg("schema and method must not be null"));
	require_writable("set_schema_access_method()");
	sl_require_schema(schema);
	/* Requires USAGE, as naming a sequence would. */
	(void) LookupExplicitNamespace(get_namespace_name(schema), false);
	switch_many(fcinfo, schema, 1);
	PG_RETURN_VOID();
}

Datum
seqlocal_set_database_access_method(PG_FUNCTION_ARGS)
{
	sl_refuse_nulls(fcinfo, 1);
	require_writable("set_database_access_method()");
	switch_many(fcinfo, InvalidOid, 0);
	PG_RETURN_VOID();
}
