/*-------------------------------------------------------------------------
 *
 * guard.c
 *	  Running code on behalf of an object's owner
 *
 * Parsing a definition can run code.  A constant of an array type checks the
 * constraints of a domain, opening a partitioned table simplifies its key, and
 * each version of the server adds another way.  The domain or the table may be
 * another role's, and the parser may be a superuser.  Rather than foresee such
 * calls, we have the server report each call, and refuse those that a role
 * could gain by.
 *
 * An object is often given to a role that could not have created it, and then
 * the caller parses it.  To lend the owner the missing privilege instead would
 * lend it to the owner's code too.
 *
 * A function with a body in a string finds its operators by the search_path.
 * Ours is nearly empty, and so is the one under which the server builds an
 * index since version 17.  There "=" compares two citext values as text, and
 * the new index would hold other rows than the old.  So a function that has no
 * path of its own is lent the one that the application is likely to have.  And
 * rows are read under the caller's DateStyle and the like, as by REINDEX.
 *
 * Such a function may catch errors, and return something else.  If one was due
 * to us, and not to the row, then that result must not get into an index.
 *
 * The hooks are installed at the first use, and stay, since another library
 * may chain its own to them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/plancache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"

#include "features/widen/guard.h"
#include "features/widen/concurrent/stall.h"
#include "lib/catalog.h"
#include "lib/run.h"

typedef struct Run
{
	SlRunner runner;
	void (*action)(void *arg);
	int depth;		   /* how many functions have started and not ended */
	Oid outermost;	   /* the first of them, unless it is an event trigger */
	bool has_own_path; /* the outermost */
	int event_depth;   /* that of an event trigger among them, or zero */
	int guc_level;	   /* at which the outermost has our path, or zero */
	ErrorData *error;  /* that the outermost must not get over, or NULL */
} Run;

static Run *run = NULL;

static object_access_hook_type next_object_access;
static ExecutorStart_hook_type next_executor_start;
static needs_fmgr_hook_type next_needs_fmgr;
static fmgr_hook_type next_fmgr;

/*
 * Could somebody gain by a call of this function, as the current role?  Its
 * owner could, unless the role has chosen that owner's code.  Where no code
 * has to run, so could whoever chose the arguments of a function with effects.
 * An event trigger is a superuser's choice, and runs as for any command.
 */
static bool
is_forbidden(Oid function)
{
	const SlRunner *runner = &run->runner;
	Oid owner = sl_function_owner(function);

	if (run->event_depth > 0 || list_member_oid(runner->authors, owner))
		return false;
	if (has_privs_of_role(owner, GetUserId()) &&
		(runner->task != SL_TASK_PARSE ||
		 func_volatile(function) != PROVOLATILE_VOLATILE))
		return false;
	return !OidIsValid(runner->extension) ||
		   getExtensionOfObject(ProcedureRelationId, function) !=
			   runner->extension;
}

static void
check_call(Oid function)
{
	if (is_forbidden(function))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("function %s would run as role \"%s\"",
				   format_procedure_qualified(function),
				   GetUserNameFromId(GetUserId(), false)),
			errdetail("The function is volatile, or its owner lacks that "
					  "role's privileges."),
			errhint(
				"If the object's owner may not create it, grant the privileges for that.  For a function that an index calls, name it in \"reviewed\"."));
}

/* The executor reports each function of an expression, built-in or not. */
static void
on_object_access(ObjectAccessType access, Oid classid, Oid oid, int subid,
				 void *arg)
{
	if (run != NULL && access == OAT_FUNCTION_EXECUTE)
		check_call(oid);
	if (next_object_access != NULL)
		next_object_access(access, classid, oid, subid, arg);
}

/* An event trigger, say, would act on a table that only seems to be empty. */
static void
on_executor_start(QueryDesc *query, int flags)
{
	ListCell *cell;

	foreach(cell, run != NULL ? query->plannedstmt->rtable : NIL)
	{
		Oid relid = lfirst_node(RangeTblEntry, cell)->relid;

		if (list_member_oid(run->runner.emptied, relid))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("a function uses table %s while its rows are set aside",
					   sl_relation_name(relid)),
				errhint("If that is an event trigger, disable it meanwhile."));
	}
	(next_executor_start ? next_executor_start :
						   standard_ExecutorStart)(query, flags);
}

/*
 * The planner does not inline a function that we ask to hear of.  But it is
 * only when inlined that some SQL functions are immutable enough for an index.
 */
static bool
wants_function(Oid function)
{
	if (next_needs_fmgr != NULL && next_needs_fmgr(function))
		return true;
	if (run == NULL)
		return false;
	if (sl_function_language(function) == SQLlanguageId)
		return run->runner.task == SL_TASK_READ_ROWS || is_forbidden(function);
	return sl_has_source_text(function);
}

/* Says whether a function has a SET clause, and whether one sets the path. */
static bool
has_settings(Oid function, bool *has_path)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Datum *settings = NULL;
	Datum array;
	int count = 0;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	array = SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_proconfig, &isnull);
	if (!isnull)
		deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false,
						  TYPALIGN_INT, &settings, NULL, &count);
	*has_path = false;
	for (int i = 0; i < count; i++)
		*has_path |= strncmp(TextDatumGetCString(settings[i]),
							 "search_path=", strlen("search_path=")) == 0;
	ReleaseSysCache(tuple);
	return count > 0;
}

/* For a function with a SET clause, the server restores the settings. */
static void
lend_path(Oid function, const char *path)
{
	bool has_any = has_settings(function, &run->has_own_path);

	if (strcmp(namespace_search_path, path) == 0)
		return;
	if (!has_any)
		run->guc_level = NewGUCNestLevel();
	if (!run->has_own_path)
		sl_set_for_now("search_path", path);
}

static void
start_function(Oid function)
{
	bool is_event = get_func_rettype(function) == EVENT_TRIGGEROID;

	if (!is_event)
		check_call(function);
	if (run->depth == 0)
	{
		run->outermost = is_event ? InvalidOid : function;
		lend_path(function,
				  is_event ? run->runner.caller_path : run->runner.path);
	}
	run->depth++;
	if (is_event && run->event_depth == 0)
		run->event_depth = run->depth;
}

/* Unless a function has a path of its own, this may be for want of one. */
static bool
is_unknown_name(int sqlstate)
{
	return sqlstate == ERRCODE_UNDEFINED_FUNCTION ||
		   sqlstate == ERRCODE_UNDEFINED_OBJECT ||
		   sqlstate == ERRCODE_UNDEFINED_SCHEMA ||
		   sqlstate == ERRCODE_UNDEFINED_TABLE;
}

/* Could the application's call for the same row have gone without it? */
static bool
is_due_to_circumstances(int sqlstate)
{
	switch (ERRCODE_TO_CATEGORY(sqlstate))
	{
		case ERRCODE_INSUFFICIENT_RESOURCES:
		case ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE:
		case ERRCODE_OPERATOR_INTERVENTION:
		case ERRCODE_TRANSACTION_ROLLBACK:
			return true;
		default:
			return sqlstate == ERRCODE_INSUFFICIENT_PRIVILEGE ||
				   sqlstate == ERRCODE_DATATYPE_MISMATCH ||
				   (is_unknown_name(sqlstate) && !run->has_own_path);
	}
}

/* A callback for an error's context sees it before any handler does. */
static void
note_error(void *arg)
{
	MemoryContext caller;
	ErrorData *error;

	if (run != arg || run->runner.task != SL_TASK_READ_ROWS ||
		run->depth == 0 || run->event_depth > 0 || run->error != NULL ||
		!is_due_to_circumstances(geterrcode()))
		return;
	caller = MemoryContextSwitchTo(TopTransactionContext);
	error = CopyErrorData();
	if (error->elevel == ERROR)
		run->error = error;
	else
		FreeErrorData(error);
	MemoryContextSwitchTo(caller);
}

/* After an error, it is the abort that restores the path. */
static void
end_function(bool has_failed)
{
	if (run->event_depth == run->depth)
		run->event_depth = 0;
	if (--run->depth > 0)
		return;
	if (run->guc_level > 0 && !has_failed)
		AtEOXact_GUC(true, run->guc_level);
	run->guc_level = 0;
}

/*
 * To be called when the outermost function has ended.  The results of those
 * that it has called may be constants in its cached plans by now.
 */
static void
distrust_result(bool has_failed)
{
	ErrorData *caught = run->error;
	char *name;

	if (caught != NULL ||
		(run->runner.task != SL_TASK_READ_ROWS && OidIsValid(run->outermost)))
		ResetPlanCache();
	run->error = NULL;
	if (caught == NULL || has_failed)
		return;

	name = format_procedure_qualified(run->outermost);
	caught->context = psprintf(
		"%s%sfunction %s, which has caught that error and may give a wrong result",
		caught->context ? caught->context : "", caught->context ? "\n" : "",
		name);
	if (is_unknown_name(caught->sqlerrcode))
		caught->hint = psprintf(
			"Set your search_path to the application's.  If that meets this error too, give %s a search_path of its own.",
			name);
	ReThrowError(caught);
}

static void
on_function(FmgrHookEventType event, FmgrInfo *function, Datum *private)
{
	if (run != NULL && event == FHET_START)
		start_function(function->fn_oid);
	else if (run != NULL)
		end_function(event == FHET_ABORT);
	if (next_fmgr != NULL)
		next_fmgr(event, function, private);
	if (run != NULL && run->depth == 0)
		distrust_result(event == FHET_ABORT);
}

static void
act(void *arg)
{
	ListCell *cell;

	foreach(cell,
			run->runner.task == SL_TASK_READ_ROWS ? run->runner.settings : NIL)
		sl_set_for_now(linitial(lfirst(cell)), lsecond(lfirst(cell)));
	run->action(arg);
}

/*
 * Runs an action as sl_run_as does, and sees to the functions that it calls.
 */
void
sl_widen_run(SlRunner runner, void (*action)(void *arg), void *arg)
{
	static bool has_hooks = false;
	Run this = {.runner = runner, .action = action};
	Run *outer = run;
	ErrorContextCallback context = {error_context_stack, note_error, &this};

	sl_stall_step();
	if (!has_hooks)
	{
		next_object_access = object_access_hook;
		object_access_hook = on_object_access;
		next_executor_start = ExecutorStart_hook;
		ExecutorStart_hook = on_executor_start;
		next_needs_fmgr = needs_fmgr_hook;
		needs_fmgr_hook = wants_function;
		next_fmgr = fmgr_hook;
		fmgr_hook = on_function;
		has_hooks = true;
	}

	PG_TRY();
	{
		run = &this;
		error_context_stack = &context;
		sl_run_as(runner.role, act, arg);
	}
	PG_FINALLY();
	{
		run = outer;
	}
	PG_END_TRY();
}
