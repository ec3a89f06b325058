/*-------------------------------------------------------------------------
 *
 * refusals.c
 *	  The ids for which a stored expression is false, or fails
 *
 * There are many ways to write a limit: id < 1000, length(id::text) <= 6, or
 * just id::integer.  We do not try to understand them.  We have the server
 * evaluate the expression for some ids, and bisect between one that passes and
 * one that does not.  Further samples then have to confirm that this is the
 * edge of a range, which for id % 10 <> 7, say, it is not.
 *
 * Bisection could miss a hole, so a condition is first taken apart at AND, OR
 * and NOT.  A part that we cannot evaluate is taken to pass.
 *
 * The expression is another role's, and a scraper may be asking.  So we
 * evaluate only what needs nothing but the id and the server's own harmless
 * functions.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "core/columns/refusals.h"
#include "core/columns/series.h"
#include "lib/attempt.h"

/* The search for the ids that one expression refuses */
typedef struct Search
{
	const SlVariable *id;
	Node *expr;
	bool is_condition;
	bool is_negated;
	bool expects_errors; /* does each trial need a subtransaction? */
	List *refused;

	ExprState *state;
	ExprContext *context;
	Oid input;
	Oid input_parameter;
	int64 value; /* of the present trial */
	bool passed;
} Search;

/* The column is not locked, so its type may have changed since we read it. */
static bool
is_id(const Node *node, const SlVariable *id)
{
	const Const *argument;

	if (node == NULL)
		return false;
	if (id->attnum != InvalidAttrNumber)
		return (IsA(node, CoerceToDomainValue) ||
				(IsA(node, Var) && ((Var *) node)->varattno == id->attnum)) &&
			   getBaseType(exprType(node)) == id->type;
	if (!IsA(node, FuncExpr) || (((FuncExpr *) node)->funcid != F_NEXTVAL &&
								 ((FuncExpr *) node)->funcid != F_CURRVAL))
		return false;
	argument = linitial(((FuncExpr *) node)->args);
	return IsA(argument, Const) &&
		   DatumGetObjectId(argument->constvalue) == id->sequence;
}

static bool
mentions_id(Node *node, void *id)
{
	return is_id(node, id) || expression_tree_walker(node, mentions_id, id);
}

/*
 * Some stable functions can be made to run a role's code.  These, with which
 * people build codes such as INV-2030-17, cannot.
 */
static bool
is_unsafe(Oid function, void *context)
{
	static const char *const harmless[] = {
		"anytextcat", "concat",		"concat_ws",   "date_part", "extract",
		"format",	  "textanycat", "timestamptz", "to_char"};

	if (function >= FirstNormalObjectId)
		return true;
	if (func_volatile(function) == PROVOLATILE_IMMUTABLE)
		return false;
	for (int i = 0; i < (int) lengthof(harmless); i++)
	{
		if (strcmp(get_func_name(function), harmless[i]) == 0)
			return false;
	}
	return true;
}

/*
 * A default may put the date into a code.  A limit must not go by the clock.
 */
static bool
is_clock(const Node *node)
{
	return IsA(node, SQLValueFunction) ?
			   exprType(node) != NAMEOID :
			   IsA(node, FuncExpr) && ((FuncExpr *) node)->funcid == F_NOW;
}

/* Does an expression need more than the id and the server's functions? */
static bool
needs_more(Node *node, void *id)
{
	if (node == NULL || is_id(node, id) ||
		(((SlVariable *) id)->attnum == InvalidAttrNumber && is_clock(node)))
		return false;
	switch (nodeTag(node))
	{
		case T_List:
		case T_CaseWhen:
			break;
		case T_ArrayCoerceExpr:
		case T_ArrayExpr:
		case T_BoolExpr:
		case T_BooleanTest:
		case T_CaseExpr:
		case T_CaseTestExpr:
		case T_CoalesceExpr:
		case T_CoerceViaIO:
		case T_CollateExpr:
		case T_Const:
		case T_DistinctExpr:
		case T_FuncExpr:
		case T_MinMaxExpr:
		case T_NullIfExpr:
		case T_NullTest:
		case T_OpExpr:
		case T_RelabelType:
		case T_ScalarArrayOpExpr:
			if (exprType(node) >= FirstNormalObjectId ||
				check_functions_in_node(node, is_unsafe, NULL))
				return true;
			break;
		default:
			return true;
	}
	return expression_tree_walker(node, needs_more, id);
}

static bool
can_try(Node *expr, const SlVariable *id)
{
	return mentions_id(expr, unconstify(SlVariable *, id)) &&
		   !needs_more(expr, unconstify(SlVariable *, id));
}

/* Puts a domain's VALUE in the id's place, since that needs no row. */
static Node *
replace_id(Node *node, void *id)
{
	CoerceToDomainValue *value;

	if (!is_id(node, id))
		return expression_tree_mutator(node, replace_id, id);
	if (((SlVariable *) id)->computation != NULL)
		return copyObjectImpl(((SlVariable *) id)->computation);
	value = makeNode(CoerceToDomainValue);
	value->typeId = ((SlVariable *) id)->type;
	value->typeMod = -1;
	value->collation = exprCollation(node);
	value->location = -1;
	return (Node *) value;
}

/*
 * Describes a column whose value is an expression of the id, so that its own
 * constraints can be tried.  Returns false if we cannot evaluate that.
 */
bool
sl_compute_variable(const SlVariable *id, Node *expr, int16 attnum,
					SlVariable *computed)
{
	if (id->computation != NULL || !can_try(expr, id))
		return false;
	*computed = *id;
	computed->attnum = attnum;
	computed->type = getBaseType(exprType(expr));
	computed->computation = replace_id(expr, unconstify(SlVariable *, id));
	computed->id_type = id->type;
	return true;
}

/* As for a constraint, a condition that is null passes. */
static void
evaluate(void *arg)
{
	Search *search = arg;
	ExprContext *context = search->context;
	MemoryContext caller;
	bool isnull;
	Datum result;

	ResetExprContext(context);
	caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	context->domainValue_isNull = false;
	context->domainValue_datum = OidInputFunctionCall(
		search->input, psprintf("%lld", (long long) search->value),
		search->input_parameter, -1);
	result = ExecEvalExpr(search->state, context, &isnull);
	search->passed = !search->is_condition || isnull ||
					 DatumGetBool(result) != search->is_negated;
	MemoryContextSwitchTo(caller);
}

static bool
passes(Search *search, int64 value)
{
	CHECK_FOR_INTERRUPTS();
	search->value = value;
	if (!search->expects_errors)
		evaluate(search);
	else if (!sl_attempt(evaluate, search, SL_ANY_ERROR))
		return false;
	return search->passed;
}

/* The value that lies so far from "from", on the way to "to" */
static int64
toward(int64 from, int64 to, uint64 distance)
{
	return (int64) (from < to ? (uint64) from + distance :
								(uint64) from - distance);
}

/* Do samples between two values, ever further apart, all have this outcome? */
static bool
samples_agree(Search *search, int64 from, int64 to, bool outcome)
{
	uint64 length = sl_distance(from, to);

	for (uint64 distance = 1; distance < length; distance = 3 * distance + 1)
	{
		if (passes(search, toward(from, to, distance)) != outcome)
			return false;
		if (distance > length / 3)
			break;
	}
	return true;
}

/*
 * Adds the ids that are refused between one that passes and an end of the
 * range.
 */
static void
find_edge(Search *search, int64 start, int64 end)
{
	int64 good = start;
	int64 bad = end;

	if (passes(search, end))
		return;
	while (sl_distance(good, bad) > 1)
	{
		int64 middle = toward(good, bad, sl_distance(good, bad) / 2);

		if (passes(search, middle))
			good = middle;
		else
			bad = middle;
	}
	if (samples_agree(search, good, start, true) &&
		samples_agree(search, bad, end, false))
		search->refused = start < end ?
							  sl_add_span(search->refused, bad, PG_INT64_MAX) :
							  sl_add_span(search->refused, PG_INT64_MIN, bad);
}

static void
run_search(void *arg)
{
	Search *search = arg;
	SlSpan range = search->id->range;
	const int64 starts[] = {search->id->position, range.low, 0, range.high};

	search->refused = NIL;
	search->state =
		ExecInitExpr(expression_planner((Expr *) search->expr), NULL);
	for (int i = 0; i < (int) lengthof(starts); i++)
	{
		int64 start = Min(Max(starts[i], range.low), range.high);

		if (passes(search, start))
		{
			find_edge(search, start, range.low);
			find_edge(search, start, range.high);
			return;
		}
	}

	/* The edge may lie between zero and where the range begins. */
	if (range.low > 1 && passes(search, 1))
		find_edge(search, 1, range.high);
	else if (range.high < -1 && passes(search, -1))
		find_edge(search, -1, range.low);
	if (search->refused == NIL)
		search->refused = sl_all_integers();
}

/*
 * Most expressions raise no error, so the first search is not ready for any.
 */
static List *
search_expression(Node *expr, const SlVariable *id, bool is_condition,
				  bool is_negated)
{
	Search search = {.id = id,
					 .expr = replace_id(expr, unconstify(SlVariable *, id)),
					 .is_condition = is_condition,
					 .is_negated = is_negated,
					 .context = CreateStandaloneExprContext()};

	getTypeInputInfo(id->computation ? id->id_type : id->type, &search.input,
					 &search.input_parameter);
	if (!sl_attempt(run_search, &search, SL_ANY_ERROR))
	{
		search.expects_errors = true;
		if (!sl_attempt(run_search, &search, SL_ANY_ERROR))
			search.refused = NIL;
	}
	FreeExprContext(search.context, true);
	return search.refused;
}

/*
 * Whatever refuses every id is no limit that a sequence could run into.  It is
 * a list of special values, or something that we have not understood.
 */
static List *
without_total(List *spans)
{
	ListCell *cell;

	foreach(cell, spans)
	{
		const SlSpan *span = lfirst(cell);

		if (span->low == PG_INT64_MIN && span->high == PG_INT64_MAX)
			spans = foreach_delete_current(spans, cell);
	}
	return spans;
}

/* Tries the largest parts that we can.  A CASE may guard its branches. */
static bool
collect_failures(Node *node, void *arg)
{
	Search *all = arg;

	if (node == NULL || is_id(node, all->id))
		return false;
	if (!IsA(node, List) && can_try(node, all->id))
		all->refused = list_concat(
			all->refused, search_expression(node, all->id, false, false));
	else if (!IsA(node, CaseExpr))
		return expression_tree_walker(node, collect_failures, arg);
	return false;
}

/* Returns the spans of ids for which an expression raises an error. */
List *
sl_ids_failing_in(Node *expr, const SlVariable *id)
{
	Search all = {.id = id};

	(void) collect_failures(expr, &all);
	return without_total(all.refused);
}

/* Is this id = 5 or id IN (1, 2), or the negation of the opposite? */
static bool
lists_values(Node *test, const SlVariable *id, bool is_negated)
{
	Oid comparison;
	List *arguments;

	if (IsA(test, OpExpr))
	{
		comparison = ((OpExpr *) test)->opno;
		arguments = ((OpExpr *) test)->args;
	}
	else if (IsA(test, ScalarArrayOpExpr))
	{
		comparison = ((ScalarArrayOpExpr *) test)->opno;
		arguments = ((ScalarArrayOpExpr *) test)->args;
	}
	else
		return false;
	return get_oprrest(comparison) == (is_negated ? F_NEQSEL : F_EQSEL) &&
		   (is_id(strip_implicit_coercions(linitial(arguments)), id) ||
			is_id(strip_implicit_coercions(llast(arguments)), id));
}

/*
 * A few special values do not let a sequence go on, so a test for them counts
 * as refusing all.  Then id < 1000 OR id = 99999 has its limit at 999.
 */
static List *
rejected_by(Node *test, const SlVariable *id, bool is_negated)
{
	const BoolExpr *logic = (BoolExpr *) test;
	bool needs_all;
	List *refused;
	ListCell *cell;

	check_stack_depth();
	if (!IsA(test, BoolExpr))
	{
		if (!can_try(test, id))
			return sl_ids_failing_in(test, id);
		if (lists_values(test, id, is_negated))
			return sl_all_integers();
		return search_expression(test, id, true, is_negated);
	}
	if (logic->boolop == NOT_EXPR)
		return rejected_by(linitial(logic->args), id, !is_negated);

	needs_all = (logic->boolop == AND_EXPR) != is_negated;
	refused = needs_all ? NIL : sl_all_integers();
	foreach(cell, logic->args)
	{
		List *part = rejected_by(lfirst(cell), id, is_negated);

		/* Merging the spans keeps their number from multiplying. */
		refused = needs_all ? list_concat(refused, part) :
							  sl_complement_spans(sl_complement_spans(
								  sl_intersect_spans(refused, part)));
	}
	return refused;
}

/*
 * Returns the spans of ids for which a condition is false or fails, whatever
 * the rest of the row is.
 */
List *
sl_ids_rejected_by(Node *condition, const SlVariable *id)
{
	return without_total(rejected_by(condition, id, false));
}
