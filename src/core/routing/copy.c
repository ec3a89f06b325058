/*-------------------------------------------------------------------------
 *
 * copy.c
 *	  Routing the defaults of COPY FROM
 *
 * COPY decides whether it may insert in batches as it compiles the defaults,
 * and no volatile function but the server's nextval allows that.  The defaults
 * can only be swapped afterwards, so we have to run the command ourselves.
 *
 * We do so only if a default draws from a method, and only in the plain case.
 * If another hook is waiting to see the statement, or if it has a WHERE
 * clause, the server runs it and draws the values itself.  The server also
 * gets any that it would refuse for a reason other than table privileges.
 *
 * Running it mirrors the COPY FROM half of DoCopy in commands/copy.c, and what
 * standard_ProcessUtility does around that.  On a new major version, compare
 * the checks (roles for files and programs, column privileges, row security,
 * read-only transactions), the lock, and the calls from BeginCopyFrom to
 * EndCopyFrom.  A check that is missing here is skipped for a routed COPY.
 * defaults_to_route mirrors BeginCopyFrom's choice of the columns that get
 * a default.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_authid.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"

#include "core/dispatch/call.h"
#include "core/dispatch/info.h"
#include "core/dispatch/lookup.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/state.h"
#include "core/dispatch/statement.h"
#include "core/routing/copy.h"
#include "core/routing/plan.h"
#include "core/routing/targets.h"
#include "lib/attempt.h"
#include "lib/catalog.h"

SlCopyHook sl_copy_hook = NULL;

/* May the current role read the file, or run the program, that COPY names? */
static bool
may_read_source(const CopyStmt *stmt)
{
	return stmt->filename == NULL ||
		   has_privs_of_role(GetUserId(), stmt->is_program ?
											  ROLE_PG_EXECUTE_SERVER_PROGRAM :
											  ROLE_PG_READ_SERVER_FILES);
}

/* With this option, the input itself can ask for a column's default. */
static bool
has_default_option(const CopyStmt *stmt)
{
	ListCell *cell;

	foreach(cell, stmt->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, "default") == 0)
			return true;
	}
	return false;
}

/*
 * Returns the defaults that this COPY could evaluate, and that have a call to
 * route.
 */
static List *
defaults_to_route(const CopyStmt *stmt, Relation rel, const List *columns)
{
	List *routed = NIL;
	TupleDesc descriptor = RelationGetDescr(rel);
	bool on_request = has_default_option(stmt);

	for (int attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		Form_pg_attribute attribute = TupleDescAttr(descriptor, attnum - 1);
		Node *expr;
		Expr *copy;

		if (attribute->attisdropped || attribute->attgenerated ||
			(!on_request && list_member_int(columns, attnum)))
			continue;
		expr = build_column_default(rel, attnum);
		if (!contain_volatile_functions(expr))
			continue;
		if ((copy = sl_routed_copy((Expr *) expr)) != NULL)
			routed = lappend(routed, copy);
	}
	return routed;
}

/* Replaces the defaults that BeginCopyFrom has compiled with routed ones. */
static void
swap_defaults(CopyFromState cstate)
{
	MemoryContext caller = MemoryContextSwitchTo(cstate->copycontext);

	for (int slot = 0; slot < sl_copy_default_slots(cstate); slot++)
	{
		ExprState **state = sl_copy_default(cstate, slot);
		Expr *expr;

		if (state == NULL)
			continue;
		expr = (*state)->expr;
		if (sl_route_expression(&expr))
			*state = ExecInitExpr(expr, NULL);
	}
	MemoryContextSwitchTo(caller);
}

/*
 * Does what DoCopy would, but swaps the defaults before the first row is read.
 * The caller has opened the table, and this closes it.
 */
static void
run_routed(const SlUtility *call, Relation rel, const List *columns)
{
	const CopyStmt *stmt = (CopyStmt *) call->pstmt->utilityStmt;
	ParseState *pstate = sl_utility_parse_state(call);
	Bitmapset *inserted = NULL;
	CopyFromState cstate;
	ListCell *cell;
	uint64 rows;

	foreach(cell, columns)
		inserted = bms_add_member(
			inserted, lfirst_int(cell) - FirstLowInvalidHeapAttributeNumber);
	sl_require_insert(pstate,
					  addRangeTableEntryForRelation(
						  pstate, rel, RowExclusiveLock, NULL, false, false),
					  inserted);

	sl_statement_set_will_route(true);
	cstate = BeginCopyFrom(pstate, rel, NULL, stmt->filename, stmt->is_program,
						   NULL, stmt->attlist, stmt->options);
	sl_statement_set_will_route(false);
	swap_defaults(cstate);
	rows = CopyFrom(cstate);
	EndCopyFrom(cstate);
	table_close(rel, NoLock);

	if (call->completion != NULL)
		SetQueryCompletion(call->completion, CMDTAG_COPY, rows);
	free_parsestate(pstate);
	CommandCounterIncrement();
}

/*
 * COPY FROM is not allowed under row security, nor in a read-only transaction
 * unless the table is temporary.
 */
static bool
server_would_refuse(Relation rel)
{
	return (XactReadOnly && !rel->rd_islocaltemp) ||
		   check_enable_rls(RelationGetRelid(rel), InvalidOid, true) ==
			   RLS_ENABLED;
}

/* Replaces an expression with its present value, as far as it is stable. */
static void
fold_stable(void *arg)
{
	Node **expr = arg;
	PlannerInfo root = {.type = T_PlannerInfo,
						.glob = makeNode(PlannerGlobal)};

	*expr = estimate_expression_value(&root, *expr);
}

/*
 * Collects the sequences that routed calls draw from, with InvalidOid for any
 * that cannot be told before the call runs.
 */
static bool
collect_sequences(Node *node, List **sequences)
{
	const FuncExpr *call = (FuncExpr *) node;

	/* Of the server's own functions, none that draws is left after routing. */
	if (node != NULL && IsA(node, FuncExpr) &&
		call->funcid >= FirstNormalObjectId && call->args != NIL &&
		exprType(linitial(call->args)) == REGCLASSOID)
	{
		Node *first = linitial(call->args);

		if (!IsA(first, Const) && call->funcid == sl_target_oid(SL_NEXTVAL))
		{
			/* A lookup that fails now may succeed once a trigger has run. */
			(void) sl_attempt(fold_stable, &first, SL_ANY_ERROR);
			if (!IsA(first, Const))
				*sequences = list_append_unique_oid(*sequences, InvalidOid);
		}
		if (IsA(first, Const) && !((Const *) first)->constisnull)
			*sequences = list_append_unique_oid(
				*sequences, DatumGetObjectId(((Const *) first)->constvalue));
	}
	return expression_tree_walker(node, collect_sequences, sequences);
}

/* The sequences that a call could draw from, if it may pick any */
static List *
usable_sequences(void)
{
	List *sequences = sl_sequences_in(InvalidOid);
	ListCell *cell;

	foreach(cell, sequences)
	{
		bool is_missing = false;

		if (pg_class_aclcheck_ext(lfirst_oid(cell), GetUserId(),
								  ACL_USAGE | ACL_UPDATE,
								  &is_missing) != ACLCHECK_OK)
			sequences = foreach_delete_current(sequences, cell);
	}
	return sequences;
}

/*
 * The server will carry on from the page.  A method that would not, as one
 * that follows the clock, first draws a value that nobody gets.  That takes
 * the page to where the method would begin.
 */
static void
bring_up_to_date(Oid sequence, Relation rel)
{
	SlEntry *entry;
	Oid table;
	int32 attnum;

	/* An identity column takes no privilege on its sequence. */
	if (sl_traits_of(sl_sequence_method(sequence))->peek == NULL ||
		(pg_class_aclcheck(sequence, GetUserId(), ACL_USAGE | ACL_UPDATE) !=
			 ACLCHECK_OK &&
		 !(sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &table, &attnum) &&
		   list_member_oid(sl_lineage_of(RelationGetRelid(rel)), table))))
		return;
	entry = sl_state_lock(sequence);
	if (entry->seq != NULL && entry->routine->on_page &&
		sl_begin_draw(entry, true))
		(void) entry->routine->nextval(&entry->seq->state);
}

static void
describe_guessing(void *arg)
{
	errcontext(
		"preparing every sequence that a default could pick as it runs");
}

/* Gets the sequences of some routed defaults ready for the server's draws. */
static void
prepare_unrouted(const CopyStmt *stmt, Relation rel, List *defaults)
{
	List *sequences = NIL;
	ErrorContextCallback context = {error_context_stack, describe_guessing};
	ListCell *cell;

	/* The COPY is about to be refused, and must not move anything. */
	if (pg_class_aclcheck(RelationGetRelid(rel), GetUserId(), ACL_INSERT) !=
			ACLCHECK_OK &&
		pg_attribute_aclcheck_all(RelationGetRelid(rel), GetUserId(),
								  ACL_INSERT, ACLMASK_ANY) != ACLCHECK_OK)
		return;

	(void) collect_sequences((Node *) defaults, &sequences);
	if (list_member_oid(sequences, InvalidOid))
	{
		sequences = list_concat_unique_oid(
			usable_sequences(), list_delete_oid(sequences, InvalidOid));
		error_context_stack = &context;
	}
	foreach(cell, sequences)
	{
		if (sl_copy_hook != NULL)
			sl_copy_hook(stmt, lfirst_oid(cell));
		if (!XactReadOnly)
			bring_up_to_date(lfirst_oid(cell), rel);
	}
	error_context_stack = context.previous;

	/*
	 * The page is past the unused values of any block that we hold.  Give
	 * those back, so that they are not skipped.
	 */
	sl_release_all();
	sl_buffer_unpin_all();
}

/* Runs a COPY: here if its defaults can be routed, else in the server. */
void
sl_route_copy(const SlUtility *call)
{
	const CopyStmt *stmt = (CopyStmt *) call->pstmt->utilityStmt;
	Relation rel = NULL;

	if (stmt->is_from && !RecoveryInProgress() && !IsInParallelMode() &&
		sl_extension_installed() && may_read_source(stmt))
		rel = table_openrv_extended(stmt->relation, RowExclusiveLock, true);
	if (rel != NULL)
	{
		List *columns =
			CopyGetAttnums(RelationGetDescr(rel), rel, stmt->attlist);
		List *defaults = server_would_refuse(rel) ?
							 NIL :
							 defaults_to_route(stmt, rel, columns);

		if (defaults != NIL)
		{
			if (call->next == NULL && stmt->whereClause == NULL)
			{
				run_routed(call, rel, columns);
				return;
			}
			prepare_unrouted(stmt, rel, defaults);
		}
		table_close(rel, NoLock);
	}
	sl_utility_run(call);
}
