/*-------------------------------------------------------------------------
 *
 * meaning.c
 *	  What an expression computes, in a form that outlasts its object
 *
 * The same text can mean something else once a column is a bigint.  The sum of
 * the ids is then a numeric, and dividing it no longer truncates.  A call may
 * go to another overload, and an operator that the server cannot print with
 * its schema may be looked up in another.
 *
 * The text fixes the shape of a tree, so only the parser's choices can differ.
 * We list those, and require each to be the same as before, or its bigint
 * twin.  Casts are compared as a set, since printing and parsing can move the
 * cast of an array to its elements.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/transam.h"
#include "catalog/pg_language.h"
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

/* This goes by names, because a function that is made anew has another OID. */
typedef struct Call
{
	char *label; /* with the schema and the types, for messages */
	char *name;
	Oid schema;
	Oid function;
	Oid collation;
	List *declared; /* the types of its arguments */
	Oid result;
	char *source; /* its body, if a user has written that in a string */

	/* The types that it is given, where it does not declare them itself */
	List *given;

	bool has_narrow_parameter;
} Call;

/*
 * The server's operators and functions that give the same value for a bigint
 * as for a smaller integer.  Those that are missing on purpose are "<<", which
 * overflows silently, and the ones that show the bits, such as to_hex.
 */
static const char *const twins[] = {
	"=",		  "<>",			 "<",
	"<=",		  ">",			 ">=",
	"+",		  "-",			 "*",
	"/",		  "%",			 "&",
	"|",		  "#",			 "~",
	"@",		  ">>",			 "abs",
	"avg",		  "bit",		 "bit_and",
	"bit_or",	  "bit_xor",	 "float4",
	"float8",	  "gcd",		 "generate_series",
	"int8",		  "lcm",		 "max",
	"min",		  "mod",		 "money",
	"numeric",	  "random",		 "stddev",
	"stddev_pop", "stddev_samp", "sum",
	"to_char",	  "var_pop",	 "var_samp",
	"variance"};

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
may_not_compare(const List *args)
{
	return list_length(args) == 2 && holds_rows(exprType(linitial(args))) &&
		   holds_rows(exprType(lsecond(args))) &&
		   (list_member_oid(fields_of(linitial(args)), RECORDOID) ||
			!equal(fields_of(linitial(args)), fields_of(lsecond(args))));
}

static Call *
function_call(Oid function, Oid collation, const List *args)
{
	HeapTuple tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum(function));
	Call *call = palloc(sizeof(Call));
	bool takes_any_type = false;
	Form_pg_proc form;
	ListCell *cell;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for function %u", function);
	form = (Form_pg_proc) GETSTRUCT(tuple);
	*call = (Call){
		.label = psprintf("function %s", format_procedure_qualified(function)),
		.name = pstrdup(NameStr(form->proname)),
		.schema = form->pronamespace,
		.function = function,
		.collation = collation,
		.result = form->prorettype};
	if (function >= FirstNormalObjectId && form->prolang != ClanguageId &&
		form->prolang != INTERNALlanguageId)
		call->source = TextDatumGetCString(
			SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	for (int i = 0; i < form->pronargs; i++)
	{
		Oid type = form->proargtypes.values[i];

		call->declared = lappend_oid(call->declared, type);
		takes_any_type |=
			call->source != NULL && get_typtype(type) == TYPTYPE_PSEUDO;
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
add_call(SlMeaning *meaning, Call *call, bool compares_rows)
{
	meaning->calls = lappend(meaning->calls, call);
	if (compares_rows || list_member_oid(call->given, RECORDOID))
		meaning->row_users = lappend(meaning->row_users, call);
}

static void
add_function(SlMeaning *meaning, Oid function, Oid collation, const List *args)
{
	ListCell *cell;

	add_call(meaning, function_call(function, collation, args), false);
	foreach(cell, args)
	{
		if (is_query_text(lfirst(cell)))
			meaning->query_runner = function;
	}
}

static void
add_operator(SlMeaning *meaning, Oid operator, Oid collation, const List *args)
{
	Call *call = function_call(get_opcode(operator), collation, args);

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

/* Notes where rows come from, and the uses of them that are no calls. */
static void
add_rows(SlMeaning *meaning, Node *node)
{
	if (IsA(node, Var) || IsA(node, Param) || IsA(node, RowExpr) ||
		IsA(node, FuncExpr))
	{
		if (holds_rows(exprType(node)))
			meaning->fields = list_concat(meaning->fields, fields_of(node));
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
	else if (IsA(node, SetOperationStmt) &&
			 list_member_oid(((SetOperationStmt *) node)->colTypes, RECORDOID))
		meaning->row_users = lappend(
			meaning->row_users, function_call(F_RECORD_EQ, InvalidOid, NIL));
	else if (IsA(node, RangeTblFunction) &&
			 ((RangeTblFunction *) node)->funccolnames != NIL &&
			 IsA(((RangeTblFunction *) node)->funcexpr, FuncExpr))
		add_definition_list(
			meaning, (FuncExpr *) ((RangeTblFunction *) node)->funcexpr);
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

static bool
is_same_or_wider(Oid before, Oid after)
{
	if (type_is_array(before) && type_is_array(after))
		return is_same_or_wider(get_element_type(before),
								get_element_type(after));
	return before == after ||
		   (sl_is_narrow_integer(before) && sl_is_integer(after) &&
			get_typlen(after) >= get_typlen(before));
}

/* Is "after" an overload of "before" that differs only by wider integers? */
static bool
is_wider_overload(const Call *before, const Call *after)
{
	if (strcmp(before->name, after->name) != 0 ||
		before->schema != after->schema ||
		list_length(before->declared) != list_length(after->declared))
		return false;
	for (int i = 0; i < list_length(before->declared); i++)
	{
		if (!is_same_or_wider(list_nth_oid(before->declared, i),
							  list_nth_oid(after->declared, i)))
			return false;
	}
	return true;
}

static bool
is_builtin_twin(const Call *call)
{
	for (int i = 0; i < (int) lengthof(twins); i++)
	{
		if (strcmp(call->name, twins[i]) == 0)
			return true;
	}
	return false;
}

/*
 * Do two calls give the same answers?  If that is for the user to say, by
 * reviewing a function, this returns false and sets *doubtful to it.
 */
static bool
are_alike(const Call *before, const Call *after, const List *reviewed,
		  Oid *doubtful)
{
	bool is_same = strcmp(before->label, after->label) == 0;

	if (before->collation != after->collation ||
		(!is_same && !is_wider_overload(before, after)))
		return false;
	if (is_same && equal(before->given, after->given))
		return true;
	if (after->function < FirstNormalObjectId)
		return !is_same && is_builtin_twin(after);
	if (!is_same && !is_same_or_wider(before->result, after->result))
		return false;
	if (list_member_oid(reviewed, after->function) ||
		(!is_same && before->source != NULL && after->source != NULL &&
		 after->source[0] != '\0' &&
		 strcmp(before->source, after->source) == 0))
		return true;
	*doubtful = after->function;
	return false;
}

/* Does a cast now round the same number to a wider integer? */
static bool
rounds_alike(const Call *before, const Call *after)
{
	Oid source = linitial_oid(after->declared);

	return after->function < FirstNormalObjectId &&
		   equal(before->declared, after->declared) &&
		   (source == NUMERICOID || source == FLOAT4OID ||
			source == FLOAT8OID || source == JSONBOID) &&
		   sl_is_integer(after->result) &&
		   is_same_or_wider(before->result, after->result);
}

static bool
has_like(const List *casts, const Call *cast, const List *reviewed,
		 Oid *doubtful)
{
	ListCell *cell;

	foreach(cell, casts)
	{
		if (are_alike(lfirst(cell), cast, reviewed, doubtful) ||
			rounds_alike(lfirst(cell), cast))
			return true;
	}
	return false;
}

/*
 * The server looks at the fields of a row only when it runs the expression. We
 * do not follow a row to where it is used, but assume that it gets there.
 */
static char *
change_of_rows(const SlMeaning *before, const SlMeaning *after,
			   const List *reviewed, Oid *doubtful)
{
	ListCell *cell;

	if (!after->has_record_variable && equal(before->fields, after->fields) &&
		(!after->has_unknown_row || equal(before->columns, after->columns)))
		return NULL;
	foreach(cell, after->row_users)
	{
		const Call *user = lfirst(cell);

		if (list_member_oid(reviewed, user->function))
			continue;
		if (user->source != NULL)
			*doubtful = user->function;
		return psprintf("may give %s a row with other types", user->label);
	}
	return NULL;
}

/*
 * Returns NULL if an expression gives the same answers as before, and
 * otherwise what it would do differently, as the end of a sentence.  Sets
 * *doubtful to a function if naming that in "reviewed" would settle it.
 */
char *
sl_change_of_meaning(const SlMeaning *before, const SlMeaning *after,
					 const List *reviewed, Oid *doubtful)
{
	int common = Min(list_length(before->calls), list_length(after->calls));
	ListCell *cell;

	for (int i = 0; i < common; i++)
	{
		const Call *old = list_nth(before->calls, i);
		const Call *new = list_nth(after->calls, i);

		if (are_alike(old, new, reviewed, doubtful))
			continue;
		if (strcmp(old->label, new->label) != 0)
			return psprintf("would use %s in place of %s", new->label,
							old->label);
		return psprintf("would give %s %s", new->label,
						old->collation != new->collation ?
							"another collation" :
							"other types");
	}
	if (list_length(before->calls) > common)
		return psprintf("would no longer use %s",
						((Call *) list_nth(before->calls, common))->label);
	if (list_length(after->calls) > common)
		return psprintf("would also use %s",
						((Call *) list_nth(after->calls, common))->label);

	foreach(cell, after->casts)
	{
		const Call *cast = lfirst(cell);
		Oid doubt = InvalidOid;

		/*
		 * What stands beside a sum of ids in a CASE, say, becomes a numeric.
		 */
		if (has_like(before->casts, cast, reviewed, &doubt) ||
			(cast->function < FirstNormalObjectId &&
			 cast->result == NUMERICOID &&
			 sl_is_integer(linitial_oid(cast->declared))))
			continue;
		*doubtful = doubt;
		return psprintf("would cast by %s", cast->label);
	}
	return change_of_rows(before, after, reviewed, doubtful);
}

/*
 * Is an id now looked up by a variable or an argument that cannot hold a large
 * one?  The two must have the same meaning.
 */
bool
sl_compares_with_narrow_parameter(const SlMeaning *before,
								  const SlMeaning *after)
{
	for (int i = 0; i < list_length(after->calls); i++)
	{
		const Call *old = list_nth(before->calls, i);
		const Call *new = list_nth(after->calls, i);

		if (new->has_narrow_parameter && strcmp(new->name, "=") == 0 &&
			strcmp(old->label, new->label) != 0)
			return true;
	}
	return false;
}
