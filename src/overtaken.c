/*-------------------------------------------------------------------------
 *
 * overtaken.c
 *	  Seeing a COPY that a later library runs itself
 *
 * A library that keeps a table's rows elsewhere has its own COPY for that
 * table.  If its utility hook lies on top of ours, we never see the command.
 * The order of shared_preload_libraries cannot prevent that, since such a
 * library may load the rest of itself in each session, when the first
 * statement is parsed.
 *
 * So once that has happened, we put a second hook on top.  It sees to a COPY
 * into a table that is not plain, as hooks.c does for one that it must pass
 * on.
 *
 * Only a server on which another library looks at parsed statements pays for
 * this.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "parser/analyze.h"
#include "storage/ipc.h"

#include "core/columns/plain.h"
#include "core/dispatch/registry.h"
#include "core/routing/copy.h"
#include "features/repair/follow/follow.h"
#include "hooks.h"
#include "lib/attempt.h"
#include "lib/compat.h"
#include "overtaken.h"

static shmem_startup_hook_type prev_shmem_startup;
static post_parse_analyze_hook_type next_post_parse;

/* The hook that had got on top of ours, or NULL */
static ProcessUtility_hook_type overtaker = NULL;

typedef struct Target
{
	Oid relid;
	bool is_plain;
} Target;

static void
ask_planner(void *arg)
{
	Target *target = arg;

	target->is_plain = sl_table_is_plain(target->relid);
}

/*
 * The lock is the one that the command is about to take.  An extension may
 * support COPY into a table, but not the INSERT that we ask about.
 */
static bool
copies_into_other_table(const Node *stmt)
{
	const CopyStmt *copy = (CopyStmt *) stmt;
	Target target = {0};

	if (!IsA(stmt, CopyStmt) || !copy->is_from || RecoveryInProgress() ||
		IsInParallelMode() || !sl_extension_installed())
		return false;
	target.relid = RangeVarGetRelid(copy->relation, RowExclusiveLock, true);
	(void) sl_attempt(ask_planner, &target, ERRCODE_FEATURE_NOT_SUPPORTED);
	return !target.is_plain;
}

static void
process_utility(PlannedStmt *pstmt, const char *query, bool read_only_tree,
				ProcessUtilityContext context, ParamListInfo params,
				QueryEnvironment *environment, DestReceiver *dest,
				QueryCompletion *completion)
{
	SlUtility call = {overtaker, pstmt,		  query, read_only_tree, context,
					  params,	 environment, dest,	 completion};

	if (copies_into_other_table(pstmt->utilityStmt))
		sl_follow_copy(&call, sl_route_copy);
	else
		sl_utility_run(&call);
}

static void
on_parsed(ParseState *pstate, Query *query, SlJumbleState *jumble)
{
	next_post_parse(pstate, query, jumble);
	if (overtaker == NULL && !sl_all_tables_are_plain() &&
		!sl_sees_commands_first())
	{
		overtaker = ProcessUtility_hook;
		ProcessUtility_hook = process_utility;
	}
}

static void
watch_parser(void)
{
	if (post_parse_analyze_hook == NULL || next_post_parse != NULL)
		return;
	next_post_parse = post_parse_analyze_hook;
	post_parse_analyze_hook = on_parsed;
}

/* The first moment at which all the preloaded libraries have their hooks */
static void
after_preloading(void)
{
	if (prev_shmem_startup != NULL)
		prev_shmem_startup();
	watch_parser();
}

/* Might a later library be running the COPY of some tables? */
bool
sl_is_overtaken(void)
{
	return overtaker != NULL;
}

void
sl_overtaken_init(void)
{
	if (process_shared_preload_libraries_in_progress)
	{
		prev_shmem_startup = shmem_startup_hook;
		shmem_startup_hook = after_preloading;
	}
	else
		watch_parser();
}
