/*-------------------------------------------------------------------------
 *
 * hooks.c
 *	  The server's hooks that every session has, and what each is used for
 *
 * The order in which core and the features see a statement or an event is the
 * order of the calls below.  These functions run for every statement of every
 * session, so each first asks whether the statement concerns us at all.  Hooks
 * and callbacks that few sessions need are installed where they are first
 * needed; docs/design.md lists them.
 *
 * The hooks for object access and for the executor's finish cannot tell that
 * cheaply, and matter only once a session has run a command, or planned a WITH
 * that writes or a call of a function that is not the server's.  A client's
 * session does without them until then.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "miscadmin.h"
#include "optimizer/planner.h"
#include "utils/plancache.h"

#include "core/ddl/changes.h"
#include "core/ddl/ddl.h"
#include "core/ddl/replication.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/state.h"
#include "core/dispatch/statement.h"
#include "core/routing/arguments.h"
#include "core/routing/copy.h"
#include "core/routing/plan.h"
#include "core/routing/targets.h"
#include "features/gapless/gapless.h"
#include "features/repair/follow/follow.h"
#include "features/upserts/upserts.h"
#include "hooks.h"
#include "lib/hot.h"
#include "lib/shmem.h"

/* Makes a call as a statement, which ends however the call does. */
#define AS_STATEMENT(call)                                                    \
	do                                                                        \
	{                                                                         \
		SlStatement statement;                                                \
                                                                              \
		sl_statement_begin(&statement);                                       \
		PG_TRY();                                                             \
		{                                                                     \
			call;                                                             \
		}                                                                     \
		PG_CATCH();                                                           \
		{                                                                     \
			sl_statement_end(&statement);                                     \
			PG_RE_THROW();                                                    \
		}                                                                     \
		PG_END_TRY();                                                         \
		sl_statement_end(&statement);                                         \
	} while (0)

/*
 * Mirrors libpq/auth.h.  Including that would make a build need the headers of
 * OpenSSL and Kerberos.
 */
typedef void (*ClientAuthentication_hook_type)(struct Port *, int);
extern PGDLLIMPORT ClientAuthentication_hook_type ClientAuthentication_hook;

static sl_hot_data planner_hook_type next_planner;
static sl_hot_data ExecutorRun_hook_type next_executor_run;
static sl_hot_data ExecutorFinish_hook_type next_executor_finish;

/* NULL for the server itself */
static ProcessUtility_hook_type prev_process_utility;
static sl_hot_data object_access_hook_type prev_object_access;
static ClientAuthentication_hook_type prev_authentication;

/* Are the two hooks that can wait installed? */
static sl_hot_data bool watching = false;

static void watch_closely(void);

/*
 * Might a plan call a function of ours?  It depends on each function that it
 * calls, other than the server's own.
 */
static inline bool
may_call_us(const PlannedStmt *stmt)
{
	return stmt->invalItems != NIL;
}

static pg_attribute_hot PlannedStmt *
plan_and_route(SL_PLANNER_PARAMETERS)
{
	static sl_hot_data uint8 plans = 0;
	PlannedStmt *stmt;

	if (sl_follows_ids)
		sl_follow_in_query(parse);
	stmt = next_planner(SL_PLANNER_ARGUMENTS);

	/*
	 * In a database without the extension no plan needs a look.  Finding that
	 * out costs as much as many looks, so a short session does not.
	 */
	if (!sl_extension_known_absent() &&
		(likely(++plans % 128 != 0) || sl_extension_installed()))
		sl_route_plan(stmt);
	if (!watching && (may_call_us(stmt) || stmt->hasModifyingCTE))
		watch_closely();
	return stmt;
}

static pg_attribute_hot pg_noinline void
run_as_statement(SL_EXECUTOR_RUN_PARAMETERS)
{
	ErrorContextCallback frame;

	sl_query_enter(&frame, query);
	AS_STATEMENT(next_executor_run(SL_EXECUTOR_RUN_ARGUMENTS));
	sl_follow_statement(query);
	error_context_stack = frame.previous;
}

static pg_attribute_hot pg_noinline void
run_without_draws(SL_EXECUTOR_RUN_PARAMETERS)
{
	ErrorContextCallback frame;

	sl_query_enter(&frame, query);
	next_executor_run(SL_EXECUTOR_RUN_ARGUMENTS);
	error_context_stack = frame.previous;
}

static pg_attribute_hot void
executor_run(SL_EXECUTOR_RUN_PARAMETERS)
{
	if (may_call_us(query->plannedstmt))
		run_as_statement(SL_EXECUTOR_RUN_ARGUMENTS);
	else
		run_without_draws(SL_EXECUTOR_RUN_ARGUMENTS);
}

static pg_noinline void
finish_as_statement(QueryDesc *query)
{
	ErrorContextCallback frame;

	sl_query_enter(&frame, query);
	AS_STATEMENT(next_executor_finish(query));
	error_context_stack = frame.previous;
	sl_follow_statement(query);
}

/*
 * The only part of a plan that can still run here is a WITH that writes.
 * Other plans cannot draw, and are spared the cost of a statement.
 */
static pg_attribute_hot void
executor_finish(QueryDesc *query)
{
	if (query->plannedstmt->hasModifyingCTE)
		finish_as_statement(query);
	else
		next_executor_finish(query);
}

static void
run_utility(SlUtility *call)
{
	switch (nodeTag(call->pstmt->utilityStmt))
	{
		case T_CopyStmt:
			sl_follow_copy(call, sl_route_copy);
			break;
		case T_CallStmt:
			sl_route_call(call);
			break;
		case T_ExecuteStmt:
		case T_ExplainStmt:
			sl_route_execute(call);
			break;
		case T_AlterDomainStmt:
		case T_AlterSeqStmt:
		case T_AlterTableStmt:
		case T_CreateSeqStmt:
			sl_gapless_follow_command(call, sl_run_ddl);
			sl_follow_after_command(call->pstmt->utilityStmt);
			break;
		default:
			/* A DO can free its own statement, so we must not look again. */
			sl_gapless_follow_command(call, sl_run_ddl);
			break;
	}
}

static pg_attribute_hot void
process_utility(PlannedStmt *pstmt, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params,
				QueryEnvironment *environment, DestReceiver *dest,
				QueryCompletion *completion)
{
	SlUtility call = {
		.next = prev_process_utility,
		.pstmt = pstmt,
		.query = query,
		.read_only_tree = read_only_tree,
		.context = context,
		.params = params,
		.environment = environment,
		.dest = dest,
		.completion = completion,
	};

	if (IsA(pstmt->utilityStmt, TransactionStmt) ||
		IsA(pstmt->utilityStmt, VariableSetStmt))
	{
		sl_utility_run(&call);
		return;
	}
	watch_closely();
	AS_STATEMENT(run_utility(&call));
}

/*
 * Passes on the news of changed objects.  The server also reports here each
 * function that it is about to call, which is our chance to check EXECUTE on
 * the function that a routed call stands for, and to notice unrouted calls.
 */
static pg_attribute_hot void
object_access(ObjectAccessType access, Oid classid, Oid oid, int subid,
			  void *arg)
{
	if (unlikely(access != OAT_FUNCTION_EXECUTE))
	{
		sl_gapless_object_access(access, classid, oid, subid);
		sl_note_object_change(access, classid, oid, subid);
	}
	else if (oid >= FirstNormalObjectId)
	{
		/* Later hooks are told of the function that the user called. */
		oid = sl_check_target(oid);
	}
	else if (oid == F_CURRVAL || oid == F_LASTVAL)
		sl_note_currval_call();
	else if (sl_target_for(oid) != SL_NO_TARGET && !sl_statement_will_route())
	{
		/*
		 * The server is setting up a call of its own nextval or setval, and
		 * does not say for which sequence.  If this backend holds a block of
		 * that one, the call would skip the block's unused values, so we give
		 * back all that we can.  Uniqueness does not depend on this.
		 */
		sl_release_all();
		sl_before_unrouted_draw();
	}

	if (prev_object_access)
		prev_object_access(access, classid, oid, subid, arg);
}

static void
watch_closely(void)
{
	if (watching)
		return;
	prev_object_access = object_access_hook;
	object_access_hook = object_access;
	next_executor_finish =
		ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = executor_finish;
	watching = true;
}

/* The transaction callback of every process that is not a client's */
static void
worker_event(XactEvent event, void *arg)
{
	sl_replication_event(event);
	sl_follow_in_worker(event);
}

/*
 * Takes off what only the server's own processes need from the start, since
 * they drop and restart sequences without any command.  A hook can be removed
 * only if no other has been installed on top of it.
 */
static void
client_authentication(struct Port *port, int status)
{
	if (prev_authentication)
		prev_authentication(port, status);

	UnregisterXactCallback(worker_event, NULL);
	if (object_access_hook == object_access &&
		ExecutorFinish_hook == executor_finish)
	{
		object_access_hook = prev_object_access;
		ExecutorFinish_hook = next_executor_finish == standard_ExecutorFinish ?
								  NULL :
								  next_executor_finish;
		watching = false;
	}
}

/*
 * Can COPY's defaults be routed?  That means running the command ourselves,
 * which would hide it from a utility hook that was installed before ours.  So
 * we do it only if there is none.
 */
bool
sl_copy_is_routed(void)
{
	return prev_process_utility == NULL;
}

/* Is ours the utility hook that the server calls? */
bool
sl_sees_commands_first(void)
{
	return ProcessUtility_hook == process_utility;
}

void
sl_hooks_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_and_route;
	next_executor_run =
		ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = executor_run;
	prev_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	watch_closely();

	if (process_shared_preload_libraries_in_progress)
	{
		RegisterXactCallback(worker_event, NULL);
		prev_authentication = ClientAuthentication_hook;
		ClientAuthentication_hook = client_authentication;
	}

	/*
	 * A backend that loads the library late may have cached plans whose calls
	 * are not routed.  Have them made again.
	 */
	if (!sl_preloaded)
		ResetPlanCache();
}
