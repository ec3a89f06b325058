/*-------------------------------------------------------------------------
 *
 * meaning.c
 *	  What an expression computes, in a form that outlasts its object
 *
 * The text of a definition fixes the shape of its tree, so only the parser's
 * choices can differ from one parsing to the next.  We list those, and the
 * types that the server looks at only when it runs the expression.  compare.c
 * says whether two such lists give the same answers.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/columns/width.h"
#include "features/widen/expressions.h"
#include "features/widen/meaning.h"
#include "lib/catalog.h"

/* Is this a row, or an array of rows? */
static bool
holds_rows(Oid type)
{
	type = getBaseType(type);
	return type == RECORDARRAYOID ||
		   type_is_rowtype(type_is_array(type) ? get_element_type(type) :
												 type);
}

/*
 * Adds the types of a row's fields, with RECORDOID where they are not known.
 */
static List *
add_fields(List *fields, Oid type, int32 typmod)
{
	TupleDesc desc;

	check_stack_depth();
	if (!holds_rows(type))
		return lappend_oid(fields, type);
	type = getBaseType(type);
	if (OidIsValid(get_element_type(type)))
		return add_fields(fields, get_element_type(type), typmod);
	if (type == RECORDOID && typmod < 0)
		return lappend_oid(fields, RECORDOID);

	desc = lookup_rowtype_tupdesc_copy(type, typmod);
	for (int i = 0; i < desc->natts; i++)
	{
		if (!TupleDescAttr(desc, i)->attisdropped)
			fields = add_fields(fields, TupleDescAttr(desc, i)->atttypid, -1);
	}
	return fields;
}

static List *
fields_of(Node *expr)
{
	List *fields = NIL;
	ListCell *cell;

	if (!IsA(expr, RowExpr) || exprType(expr) != RECORDOID)
		return add_fields(NIL, exprType(expr), exprTypmod(expr));
	foreach(cell, ((RowExpr *) expr)->args)
		fields = list_concat(fields, fields_of(lfirst(cell)));
	return fields;
}

/* Two rows can be compared only if their fields have the same types. */
static bool
may_not_compare(const List *exprs)
{
	Node *first = NULL;
	ListCell *cell;

	foreach(cell, exprs)
	{
		Node *expr = lfirst(cell);

		if (!holds_rows(exprType(expr)) ||
			(IsA(expr, Const) && ((Const *) expr)->constisnull))
			continue;
		if (first == NULL)
			first = expr;
		else if (list_member_oid(fields_of(expr), RECORDOID) ||
				 !equal(fields_of(first), fields_of(expr)))
			return true;
	}
	return false;
}

static SlCall *
function_call(Oid function, Oid collation, const List *args)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	SlCall *call = palloc(sizeof(SlCall));
	bool takes_any_type = false;
	Form_pg_proc form;
	ListCell *cell;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	*call = (SlCall){
		.label = psprintf("function %s", format_procedure_qualified(function)),
		.name = pstrdup(NameStr(form->proname)),
		.schema = form->pronamespace,
		.function = function,
		.collation = collation,
		.result = form->prorettype};
	call->is_users =
		function >= FirstNormalObjectId && sl_has_source_text(function);
	for (int i = 0; i < form->pronargs; i++)
	{
		Oid type = form->proargtypes.values[i];

		call->declared = lappend_oid(call->declared, type);
		takes_any_type |=
			call->is_users && get_typtype(type) == TYPTYPE_PSEUDO;
	}
	ReleaseSysCache(tuple);

	foreach(cell, args)
	{
		Node *arg = lfirst(cell);

		if (takes_any_type)
			call->given = list_concat(call->given, fields_of(arg));
		call->has_narrow_parameter |=
			IsA(arg, Param) && ((Param *) arg)->paramkind == PARAM_EXTERN &&
			sl_is_narrow_integer(exprType(arg));
	}
	return call;
}

static bool
is_query_text(Node *node)
{
	const char *string;

	if (!IsA(node, Const) || ((Const *) node)->constisnull ||
		((Const *) node)->consttype != TEXTOID)
		return false;
	string = TextDatumGetCString(((Const *) node)->constvalue);
	string = strstr(asc_tolower(string, strlen(string)), "select");
	return string != NULL && strstr(string, "from") != NULL;
}

static void
add_call(SlMeaning *meaning, SlCall *call, bool compares_rows)
{
	meaning->calls = lappend(meaning->calls, call);
	if (compares_rows || list_member_oid(call->given, RECORDOID))
		meaning->row_users = lappend(meaning->row_users, call);
}

static void
add_function(SlMeaning *meaning, Oid function, Oid collation, const List *args)
{
	SlCall *call = function_call(function, collation, args);
	ListCell *cell;

	/* One that takes "any" treats each argument by itself. */
	add_call(meaning, call,
			 !call->is_users && !list_member_oid(call->declared, ANYOID) &&
				 may_not_compare(args));
	foreach(cell, args)
	{
		if (is_query_text(lfirst(cell)))
			meaning->query_runner = function;
	}
}

static void
add_operator(SlMeaning *meaning, Oid operator, Oid collation, const List *args)
{
	SlCall *call = function_call(get_opcode(operator), collation, args);

	call->label = psprintf("operator %s", format_operator_qualified(operator));
	call->name = get_opname(operator);
	call->schema = GetSysCacheOid1(OPEROID, Anum_pg_operator_oprnamespace,
								   ObjectIdGetDatum(operator));
	if (call->schema != PG_CATALOG_NAMESPACE)
		meaning->operator_schemas =
			list_append_unique_oid(meaning->operator_schemas, call->schema);
	add_call(meaning, call, may_not_compare(args));
}

/*
 * Casts among integer types come and go, and only the narrowing ones matter.
 */
static void
add_cast(SlMeaning *meaning, const FuncExpr *cast)
{
	if (cast->funcid >= FirstNormalObjectId ||
		!sl_is_integer(cast->funcresulttype) ||
		!sl_is_integer(getBaseType(exprType(linitial(cast->args)))))
		meaning->casts = lappend(meaning->casts,
								 function_call(cast->funcid, InvalidOid, NIL));
	else if (sl_is_narrowing((const Node *) cast))
		meaning->narrowings++;
}

/* Most commands are parsed only when they run.  These use no column's type. */
static bool
is_harmless(const Node *command)
{
	return IsA(command, ConstraintsSetStmt) || IsA(command, DropStmt) ||
		   IsA(command, LockStmt) || IsA(command, NotifyStmt) ||
		   IsA(command, RefreshMatViewStmt) || IsA(command, TruncateStmt) ||
		   IsA(command, VacuumStmt) || IsA(command, VariableSetStmt);
}

/* A column definition list must have exactly the types of the rows. */
static void
add_definition_list(SlMeaning *meaning, const FuncExpr *source)
{
	ListCell *cell;

	foreach(cell, source->args)
	{
		if (holds_rows(exprType(lfirst(cell))))
			meaning->row_users =
				lappend(meaning->row_users,
						function_call(source->funcid, InvalidOid, NIL));
		else if (exprType(lfirst(cell)) == TEXTOID)
			meaning->query_runner = source->funcid;
	}
}

/*
 * The expressions that a node chooses from or collects, to be sorted perhaps
 */
static List *
alternatives_in(Node *node)
{
	List *results = NIL;
	ListCell *cell;

	if (IsA(node, CoalesceExpr))
		return ((CoalesceExpr *) node)->args;
	if (IsA(node, MinMaxExpr))
		return ((MinMaxExpr *) node)->args;
	if (IsA(node, ArrayExpr))
		return ((ArrayExpr *) node)->elements;
	if (!IsA(node, CaseExpr))
		return NIL;
	foreach(cell, ((CaseExpr *) node)->args)
		results = lappend(results, lfirst_node(CaseWhen, cell)->result);
	return lappend(results, ((CaseExpr *) node)->defresult);
}

/* CYCLE and SEARCH compare rows that each branch makes of its own columns. */
static bool
has_unlike_branches(const CommonTableExpr *cte)
{
	const List *first = NIL;
	ListCell *cell;

	if (cte->cycle_clause == NULL && cte->search_clause == NULL)
		return false;
	foreach(cell, castNode(Query, cte->ctequery)->rtable)
	{
		const Query *branch = lfirst_node(RangeTblEntry, cell)->subquery;
		List *types = NIL;
		ListCell *column;

		foreach(column, branch != NULL ? branch->targetList : NIL)
			types = lappend_oid(
				types,
				exprType((Node *) lfirst_node(TargetEntry, column)->expr));
		if (first == NIL)
			first = types;
		else if (types != NIL && !equal(first, types))
			return true;
	}
	return false;
}

/* Notes where rows come from, and the uses of them that are no calls. */
static void
add_rows(SlMeaning *meaning, Node *node)
{
	if (IsA(node, Var) || IsA(node, Param) || IsA(node, RowExpr) ||
		IsA(node, FuncExpr))
	{
		if (holds_rows(exprType(node)))
			meaning->fields = list_concat(meaning->fields, fields_of(node));
		if (IsA(node, RowExpr) && exprType(node) != RECORDOID)
			meaning->stored_fields =
				list_concat(meaning->stored_fields, fields_of(node));
		if (IsA(node, RowExpr) && exprType(node) == RECORDOID)
			meaning->field_names =
				list_concat(meaning->field_names,
							copyObjectImpl(((RowExpr *) node)->colnames));
		meaning->has_record_variable |=
			IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXTERN &&
			exprType(node) == RECORDOID;
		meaning->has_unknown_row |=
			IsA(node, Var) && ((Var *) node)->varattno == InvalidAttrNumber &&
			exprType(node) == RECORDOID;
	}
	else if (IsA(node, Const) && !((Const *) node)->constisnull &&
			 holds_rows(exprType(node)))
	{
		meaning->fields = list_concat(meaning->fields, fields_of(node));
		meaning->stored_fields =
			list_concat(meaning->stored_fields, fields_of(node));
	}
	else if (IsA(node, TargetEntry))
		meaning->columns = lappend_oid(
			meaning->columns,
			getBaseType(exprType((Node *) ((TargetEntry *) node)->expr)));
	else if (may_not_compare(alternatives_in(node)) ||
			 (IsA(node, SetOperationStmt) &&
			  list_member_oid(((SetOperationStmt *) node)->colTypes,
							  RECORDOID)))
		meaning->row_users = lappend(
			meaning->row_users, function_call(F_RECORD_EQ, InvalidOid, NIL));
	else if (IsA(node, CommonTableExpr) &&
			 has_unlike_branches((CommonTableExpr *) node))
	{
		meaning->has_unknown_row = true;
		meaning->row_users = lappend(
			meaning->row_users, function_call(F_RECORD_EQ, InvalidOid, NIL));
	}
	else if (IsA(node, RangeTblFunction) &&
			 ((RangeTblFunction *) node)->funccolnames != NIL &&
			 IsA(((RangeTblFunction *) node)->funcexpr, FuncExpr))
		add_definition_list(
			meaning, (FuncExpr *) ((RangeTblFunction *) node)->funcexpr);
}

/* Notes the columns of whatever may give a whole row of no named type. */
static void
add_row_sources(SlMeaning *meaning, const Query *query)
{
	ListCell *source;
	ListCell *cell;

	foreach(source, query->rtable)
	{
		const RangeTblEntry *entry = lfirst(source);

		meaning->columns = list_concat(meaning->columns, entry->coltypes);
		if (!entry->inFromCl || entry->rtekind == RTE_RELATION ||
			(entry->rtekind == RTE_JOIN && entry->alias == NULL))
			continue;
		meaning->has_named_join |= entry->rtekind == RTE_JOIN;
		foreach(cell, entry->eref->colnames)
		{
			if (strVal(lfirst(cell))[0] != '\0')
				meaning->column_names = lappend(meaning->column_names,
												copyObjectImpl(lfirst(cell)));
		}
	}
}

static bool
collect(Node *node, void *meaning)
{
	if (node == NULL)
		return false;
	add_rows(meaning, node);
	switch (nodeTag(node))
	{
		case T_Query:
		{
			Node *utility = ((Query *) node)->utilityStmt;

			add_row_sources(meaning, (Query *) node);
			if (utility == NULL)
				return query_tree_walker((Query *) node, collect, meaning, 0);
			if (IsA(utility, CallStmt))
				return collect((Node *) ((CallStmt *) utility)->funcexpr,
							   meaning);
			((SlMeaning *) meaning)->has_hidden_sql |= !is_harmless(utility);
			return false;
		}
		case T_FuncExpr:
		{
			FuncExpr *expr = (FuncExpr *) node;

			if (expr->funcformat == COERCE_IMPLICIT_CAST ||
				expr->funcformat == COERCE_EXPLICIT_CAST ||
				sl_is_narrowing(node))
				add_cast(meaning, expr);
			else
				add_function(meaning, expr->funcid, expr->inputcollid,
							 expr->args);
			break;
		}
		case T_Const:
			((SlMeaning *) meaning)->has_hidden_sql |= is_query_text(node);
			break;
		case T_Aggref:
			add_function(meaning, ((Aggref *) node)->aggfnoid,
						 ((Aggref *) node)->inputcollid, NIL);
			break;
		case T_WindowFunc:
			add_function(meaning, ((WindowFunc *) node)->winfnoid,
						 ((WindowFunc *) node)->inputcollid, NIL);
			break;
		case T_OpExpr:
		case T_DistinctExpr:
		case T_NullIfExpr:
			add_operator(meaning, ((OpExpr *) node)->opno,
						 ((OpExpr *) node)->inputcollid,
						 ((OpExpr *) node)->args);
			break;
		case T_ScalarArrayOpExpr:
			add_operator(meaning, ((ScalarArrayOpExpr *) node)->opno,
						 ((ScalarArrayOpExpr *) node)->inputcollid,
						 ((ScalarArrayOpExpr *) node)->args);
			break;
		case T_RowCompareExpr:
		{
			RowCompareExpr *expr = (RowCompareExpr *) node;

			for (int i = 0; i < list_length(expr->opnos); i++)
				add_operator(meaning, list_nth_oid(expr->opnos, i),
							 list_nth_oid(expr->inputcollids, i), NIL);
			break;
		}
		default:
			break;
	}
	return expression_tree_walker(node, collect, meaning);
}

/* Takes an expression, a query, or a list of them. */
SlMeaning *
sl_meaning_of(Node *tree)
{
	SlMeaning *meaning = palloc0(sizeof(SlMeaning));

	(void) collect(tree, meaning);
	if (tree != NULL && IsA(tree, Query) &&
		((Query *) tree)->targetList != NIL)
		meaning->gives_record =
			exprType((Node *) linitial_node(TargetEntry,
											((Query *) tree)->targetList)
						 ->expr) == RECORDOID;
	return meaning;
}
