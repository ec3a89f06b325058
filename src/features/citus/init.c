/*-------------------------------------------------------------------------
 *
 * init.c
 *	  Sequences in a Citus cluster
 *
 * Citus gives each node a copy of a table's sequences.  A worker's copy of a
 * bigint sequence has a range of 2^48 values to itself.  A narrower one is
 * used up from the start, so only the coordinator can draw from it.
 *
 * 	metadata.c		which tables and nodes there are
 * 	labels.c		how a method travels
 * 	coordinator.c	sending it, as the role that sender.c finds
 * 	worker.c		receiving it
 * 	range.c			a method that needs no range
 * 	node_ids.c		no two nodes have the same number
 * 	conversion.c	identities that Citus makes anew
 *
 * A method is sent and received just before the commit, for each table and
 * sequence that the transaction has changed.  So it does not matter which of
 * Citus's many functions and commands did that, nor in which order it sends
 * its own.  An error on any node aborts the transaction on all.
 *
 * Citus must be the first library to load, so the hooks here lie between it
 * and those of hooks.c.  A server without Citus has none of them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "optimizer/optimizer.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "storage/sinval.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/snapmgr.h"

#include "core/dispatch/cluster.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "core/page/durability.h"
#include "core/routing/plan.h"
#include "core/routing/targets.h"
#include "features/citus/citus.h"
#include "features/citus/conversion.h"
#include "features/citus/coordinator.h"
#include "features/citus/metadata.h"
#include "features/citus/range.h"
#include "features/citus/sender.h"
#include "features/citus/worker.h"
#include "lib/compat.h"
#include "lib/invalidation.h"

static planner_hook_type citus_planner;
static ExecutorRun_hook_type citus_executor_run;
static ProcessUtility_hook_type citus_utility;

/* The last transaction to run SECURITY LABEL */
static LocalTransactionId labelled_in = InvalidLocalTransactionId;

/* What a routed value's plan depends on, beside what Citus knows of */
typedef struct Routed
{
	bool is_routed;
	List *functions; /* of PlanInvalItem */
} Routed;

/* The call may be in an SQL function, which Citus would inline. */
static void
route_value(Expr **value, Routed *routed)
{
	List *relations;
	List *functions;
	Expr *planned;

	if (!contain_volatile_functions((Node *) *value))
		return;
	planned = expression_planner_with_deps(*value, &relations, &functions);
	if (!sl_route_expression(&planned))
		return;
	*value = planned;
	routed->is_routed = true;
	routed->functions = list_concat(routed->functions, functions);
}

/*
 * Citus evaluates the values of INSERT ... VALUES on the node that got the
 * statement, from its own copy of the query, which we cannot reach in the
 * plan. So those are routed before it plans.  Other statements must not be:
 * Citus looks for nextval in them, to keep it from being sent to other nodes.
 * It plans the parts that draw as ordinary queries, which are routed as such.
 */
static void
route_values(Query *query, Routed *routed)
{
	ListCell *cell;
	ListCell *row;
	ListCell *value;

	if (query->commandType != CMD_INSERT ||
		!sl_citus_has_table(
			rt_fetch(query->resultRelation, query->rtable)->relid))
		return;
	foreach(cell, query->jointree->fromlist)
	{
		const RangeTblRef *source = lfirst(cell);
		const RangeTblEntry *entry =
			IsA(source, RangeTblRef) ?
				rt_fetch(source->rtindex, query->rtable) :
				NULL;

		if (entry == NULL || entry->rtekind != RTE_VALUES)
			return;
		foreach(row, entry->values_lists)
		{
			foreach(value, (List *) lfirst(row))
				route_value((Expr **) &lfirst(value), routed);
		}
	}
	foreach(cell, query->targetList)
		route_value(&lfirst_node(TargetEntry, cell)->expr, routed);
}

/* A new method changes the table's label, which ends its cached plans. */
static PlannedStmt *
plan_query(SL_PLANNER_PARAMETERS)
{
	Routed routed = {0};
	PlannedStmt *stmt;

	route_values(parse, &routed);
	stmt = citus_planner(SL_PLANNER_ARGUMENTS);
	for (SlTarget target = 0; routed.is_routed && target <= SL_IDENTITY8;
		 target++)
	{
		if (OidIsValid(sl_target_oid(target)))
			routed.functions =
				lappend(routed.functions, sl_target_dependency(target));
	}
	stmt->invalItems = list_concat(stmt->invalItems, routed.functions);
	return stmt;
}

/*
 * Citus has drawn the values by now.  A statement for one shard commits there
 * as it runs, before our own commit could make them durable.  If our commit
 * can still give them back, it must not, and in a transaction block it does
 * not. After an error, the abort ends the block.
 */
static void
run_query(SL_EXECUTOR_RUN_PARAMETERS)
{
	bool needs_block = false;

	if (query->operation != CMD_SELECT &&
		IsA(query->plannedstmt->planTree, CustomScan))
	{
		sl_durability_flush();
		needs_block = !IsTransactionBlock() && sl_holds_positions();
	}
	if (needs_block)
		BeginImplicitTransactionBlock();
	citus_executor_run(SL_EXECUTOR_RUN_ARGUMENTS);
	if (needs_block)
		EndImplicitTransactionBlock();
}

/* Citus would repeat the command on every node. */
static void
refuse_common_node_id(const VariableSetStmt *set)
{
	if ((set->kind == VAR_SET_VALUE || set->kind == VAR_SET_CURRENT) &&
		pg_strcasecmp(set->name, SL_NAME ".node_id") == 0 &&
		OidIsValid(sl_citus_catalog("pg_dist_node")))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot set a node id for a database or a role in a Citus cluster"),
			errdetail("Citus would give every node the same one."),
			errhint("Use ALTER SYSTEM or postgresql.conf, on each node."));
}

static void
run_utility(PlannedStmt *pstmt, const char *text, bool read_only_tree,
			ProcessUtilityContext context, ParamListInfo params,
			QueryEnvironment *environment, DestReceiver *dest,
			QueryCompletion *completion)
{
	const Node *stmt = pstmt->utilityStmt;
	SlUtility call = {citus_utility,  pstmt,   text,
					  read_only_tree, context, params,
					  environment,	  dest,	   completion};

	if (IsA(stmt, AlterSeqStmt) &&
		sl_citus_spare_range((AlterSeqStmt *) stmt, text))
		return;
	if (IsA(stmt, SecLabelStmt))
		labelled_in = MyLocalXid;
	else if (IsA(stmt, AlterDatabaseSetStmt))
		refuse_common_node_id(((AlterDatabaseSetStmt *) stmt)->setstmt);
	else if (IsA(stmt, AlterRoleSetStmt))
		refuse_common_node_id(((AlterRoleSetStmt *) stmt)->setstmt);

	/* Citus cannot print what SET ACCESS METHOD has left of a command. */
	else if (IsA(stmt, AlterTableStmt) &&
			 ((AlterTableStmt *) stmt)->cmds == NIL)
		call.next = standard_ProcessUtility;
	else if (IsA(stmt, AlterTableStmt))
		sl_citus_note_identity((AlterTableStmt *) stmt);

	if (IsA(stmt, CreateStmt) || IsA(stmt, CreateForeignTableStmt))
		sl_citus_create_table(&call);
	else
		sl_utility_run(&call);
}

/* The relations that this transaction has changed, by its invalidations */
static List *
changed_relations(void)
{
	SharedInvalidationMessage *messages;
	bool init_file;
	int count = xactGetCommittedInvalidationMessages(&messages, &init_file);
	List *relids = NIL;

	for (int i = 0; i < count; i++)
	{
		if (messages[i].id == SHAREDINVALRELCACHE_ID &&
			OidIsValid(messages[i].rc.relId))
			relids = lappend_oid(relids, messages[i].rc.relId);
	}
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	return relids;
}

static void
before_commit(XactEvent event, void *arg)
{
	bool is_read_only = XactReadOnly;
	List *changed;

	if ((event != XACT_EVENT_PRE_COMMIT && event != XACT_EVENT_PRE_PREPARE) ||
		!TransactionIdIsValid(GetTopTransactionIdIfAny()) || IsBinaryUpgrade ||
		(changed = changed_relations()) == NIL ||
		!OidIsValid(sl_citus_catalog("pg_dist_node")))
		return;

	/* This completes changes made before any SET TRANSACTION READ ONLY. */
	XactReadOnly = false;
	PushActiveSnapshot(GetTransactionSnapshot());
	if (sl_citus_group() == 0)
		sl_citus_publish(changed, labelled_in == MyLocalXid);
	else
		sl_citus_adopt(changed, labelled_in == MyLocalXid);
	PopActiveSnapshot();
	XactReadOnly = is_read_only;
}

static SlSharing
sharing_of(Oid sequence)
{
	SequenceAmState options;

	if (sl_citus_columns_of(sequence) == NIL &&
		!sl_citus_has_loose_copies(sequence))
		return SL_NOT_SHARED;
	return sl_read_options(sequence, &options) != INT8OID &&
				   sl_citus_group() != 0 ?
			   SL_DRAWN_ELSEWHERE :
			   SL_SHARED;
}

/*
 * Citus leaves the coordinator's maximum above all the workers' ranges, and
 * makes a worker's the first value of the next.  A coordinator that has been
 * moved beyond its range may go as far as the next that a node has.
 */
static void
confine(SequenceAmState *options, int64 position)
{
	int32 group = sl_citus_group() + 1;

	if (position > group * SL_CITUS_RANGE)
		group = sl_citus_group_ahead(position);
	if (options->increment > 0 && group > 0 &&
		options->max > group * SL_CITUS_RANGE &&
		sharing_of(options->relid) != SL_NOT_SHARED)
		options->max = group * SL_CITUS_RANGE;
}

static bool
is_copying(void)
{
	return sl_citus_is_relaying() || sl_citus_is_converting();
}

/* To be called before sl_hooks_init */
void
sl_citus_init(void)
{
	static const SlCluster cluster = {sharing_of, sl_citus_has_table,
									  confine,	  sl_citus_check,
									  is_copying, sl_citus_before_switch};

	if (GetConfigOption("citus.version", true, false) == NULL ||
		planner_hook == NULL || ExecutorRun_hook == NULL ||
		ProcessUtility_hook == NULL)
		return;

	sl_cluster = &cluster;
	citus_planner = planner_hook;
	planner_hook = plan_query;
	citus_executor_run = ExecutorRun_hook;
	ExecutorRun_hook = run_query;
	citus_utility = ProcessUtility_hook;
	ProcessUtility_hook = run_utility;

	sl_on_relation_change(sl_citus_note_role);

	/* The server calls the latest callback first. */
	RegisterXactCallback(before_commit, NULL);
}
