/*-------------------------------------------------------------------------
 *
 * hooks.c
 *	  The server's hooks, and what each is used for
 *
 * Each hook is installed once, here, so the order in which our modules see an
 * event is the order of the calls below.  These functions run for every
 * statement of every session, whether or not it has to do with sequences.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/objectaccess.h"
#include "optimizer/planner.h"
#include "postmaster/bgworker.h"
#include "utils/memutils.h"
#include "utils/plancache.h"

#include "ddl/ddl.h"
#include "ddl/replication.h"
#include "dispatch/events.h"
#include "dispatch/state.h"
#include "dispatch/statement.h"
#include "hooks.h"
#include "install/released.h"
#include "routing/arguments.h"
#include "routing/copy.h"
#include "routing/plan.h"
#include "routing/targets.h"
#include "services/durability.h"

/* Makes a call as a statement, which ends however the call does. */
#define AS_STATEMENT(query, call)                                             \
	do                                                                        \
	{                                                                         \
		SlStatement statement;                                                \
                                                                              \
		sl_statement_begin(&statement, query);                                \
		PG_TRY();                                                             \
		{                                                                     \
			call;                                                             \
		}                                                                     \
		PG_FINALLY();                                                         \
		{                                                                     \
			sl_statement_end(&statement);                                     \
		}                                                                     \
		PG_END_TRY();                                                         \
	} while (0)

static planner_hook_type next_planner;
static ExecutorRun_hook_type next_executor_run;
static ExecutorFinish_hook_type next_executor_finish;

/* NULL for the server itself */
static ProcessUtility_hook_type prev_process_utility;
static object_access_hook_type prev_object_access;

static PlannedStmt *
plan_and_route(SL_PLANNER_PARAMETERS)
{
	PlannedStmt *stmt = next_planner(SL_PLANNER_ARGUMENTS);

	sl_route_plan(stmt);
	return stmt;
}

static void
executor_run(SL_EXECUTOR_RUN_PARAMETERS)
{
	AS_STATEMENT(query, next_executor_run(SL_EXECUTOR_RUN_ARGUMENTS));
}

static pg_noinline void
finish_as_statement(QueryDesc *query)
{
	AS_STATEMENT(query, next_executor_finish(query));
}

/*
 * The only part of a plan that can still run here is a WITH that writes.
 * Other plans cannot draw, and are spared the cost of a statement.
 */
static void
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
			sl_route_copy(call);
			break;
		case T_CallStmt:
			sl_route_call(call);
			break;
		case T_ExecuteStmt:
		case T_ExplainStmt:
			sl_route_execute(call);
			break;
		default:
			sl_run_ddl(call);
			break;
	}
}

static void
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

	AS_STATEMENT(NULL, run_utility(&call));
}

/*
 * Tells ddl/ of changed objects.  The server also reports here each function
 * that it is about to call, which is our chance to check EXECUTE on the
 * function that a routed call stands for, and to notice unrouted calls.
 */
static void
object_access(ObjectAccessType access, Oid classid, Oid oid, int subid,
			  void *arg)
{
	if (access != OAT_FUNCTION_EXECUTE)
		sl_note_object_change(access, classid, oid, subid);
	else if (oid >= FirstNormalObjectId)
	{
		sl_guard_released_tools(oid);

		/* Later hooks are told of the function that the user called. */
		oid = sl_check_original(oid);
	}
	else if (sl_target_for(oid) != SL_NO_TARGET && !sl_statement_will_route())
	{
		/*
		 * The server is setting up a call of its own nextval or setval, and
		 * does not say for which sequence.  If this backend holds a block of
		 * that one, the call would skip the block's unused values, so we give
		 * back all that we can.  Uniqueness does not depend on this.
		 */
		sl_release_all();
	}

	if (prev_object_access)
		prev_object_access(access, classid, oid, subid, arg);
}

static void
transaction_event(XactEvent event, void *arg)
{
	if (unlikely(MyBgworkerEntry != NULL))
		sl_replication_event(event);
	sl_events_deliver(event);
	sl_durability_event(event);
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

void
sl_hooks_init(void)
{
	next_planner = planner_hook ? planner_hook : standard_planner;
	planner_hook = plan_and_route;
	next_executor_run =
		ExecutorRun_hook ? ExecutorRun_hook : standard_ExecutorRun;
	ExecutorRun_hook = executor_run;
	next_executor_finish =
		ExecutorFinish_hook ? ExecutorFinish_hook : standard_ExecutorFinish;
	ExecutorFinish_hook = executor_finish;
	prev_process_utility = ProcessUtility_hook;
	ProcessUtility_hook = process_utility;
	prev_object_access = object_access_hook;
	object_access_hook = object_access;
	RegisterXactCallback(transaction_event, NULL);

	/*
	 * A backend that loads the library late may have cached plans whose calls
	 * are not routed.  Have them made again.
	 */
	if (MessageContext != NULL)
		ResetPlanCache();
}
