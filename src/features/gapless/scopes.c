/*-------------------------------------------------------------------------
 *
 * scopes.c
 *	  The columns that make up a scope, and its text
 *
 * The scope of one column is its text, and that of several is their text as a
 * row, such as (7,2025).  Equal values must give the same text in every
 * session.  So settings are fixed while the text is made or read, and types
 * whose equal values can be spelled differently are brought to one spelling.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_collation.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "core/columns/width.h"
#include "features/gapless/scopes.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

/* For sl_parse_scope */
typedef struct Parsing
{
	const SlLayout *layout;
	const List *fields;
	Datum *values;
} Parsing;

static FormData_pg_attribute
column_named(Oid relid, const char *name)
{
	int attnum = get_attnum(relid, name);
	FormData_pg_attribute attribute;

	if (attnum <= 0 || !sl_read_attribute(relid, attnum, &attribute))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", name,
					   get_rel_name(relid)));
	return attribute;
}

/*
 * Do equal values of a column have the same text?  They do if they have the
 * same bytes, which B-trees know, or if text_of sees to it.
 */
static bool
has_one_spelling(const SlScopeColumn *column)
{
	const TypeCacheEntry *type =
		lookup_type_cache(column->type, TYPECACHE_BTREE_OPFAMILY);
	Oid test = get_opfamily_proc(type->btree_opf, type->btree_opintype,
								 type->btree_opintype, BTEQUALIMAGE_PROC);

	return column->type == NUMERICOID || column->ignores_case ||
		   (column->type == BPCHAROID &&
			get_collation_isdeterministic(column->attribute.attcollation)) ||
		   (OidIsValid(test) && DatumGetBool(OidFunctionCall1Coll(
									test, column->attribute.attcollation,
									ObjectIdGetDatum(type->btree_opintype))));
}

static void
describe_column(SlScopeColumn *column, Oid relid, const char *name)
{
	Oid output;
	bool is_varlena;

	column->attribute = column_named(relid, name);
	column->type = getBaseType(column->attribute.atttypid);
	getTypeOutputInfo(column->type, &output, &is_varlena);
	fmgr_info(output, &column->output);
	column->ignores_case = column->type >= FirstNormalObjectId &&
						   strcmp(get_func_name(output), "citextout") == 0;
	if (!has_one_spelling(column))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("column \"%s\" cannot be part of a scope", name),
			errdetail(
				"Its type or collation lets equal values be spelled differently."));
	if (column->attribute.attgenerated &&
		column->attribute.attgenerated != ATTRIBUTE_GENERATED_STORED)
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" cannot be part of a scope", name),
				errhint("Make it a STORED generated column."));
}

/* Finds the columns in a table, or fails if they cannot serve. */
SlLayout *
sl_layout_of(Oid relid, const char *number, const List *scope_columns,
			 const char *fixed)
{
	SlLayout *layout = palloc0(sizeof(SlLayout));
	ListCell *cell;

	layout->number = column_named(relid, number);
	layout->number_type = getBaseType(layout->number.atttypid);
	if (!sl_is_integer(layout->number_type))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" must be of type smallint, integer or bigint",
				   number));
	if (list_length(scope_columns) >= INDEX_MAX_KEYS)
		ereport(
			ERROR, errcode(ERRCODE_TOO_MANY_COLUMNS),
			errmsg("a scope can have at most %d columns", INDEX_MAX_KEYS - 1));

	layout->fixed = fixed;
	layout->context = CurrentMemoryContext;
	layout->last = palloc0(list_length(scope_columns) * sizeof(Datum));
	layout->columns =
		palloc0(list_length(scope_columns) * sizeof(SlScopeColumn));
	foreach(cell, scope_columns)
	{
		SlScopeColumn *column = &layout->columns[layout->ncolumns++];

		describe_column(column, relid, lfirst(cell));
		layout->needs_settings |=
			!sl_is_integer(column->type) && column->type != TEXTOID &&
			column->type != VARCHAROID && column->type != UUIDOID;
	}
	return layout;
}

/* Whatever could change the text of a value */
static const char *const settings[][2] = {
	{"DateStyle", "ISO"},		   {"TimeZone", "UTC"},
	{"bytea_output", "hex"},	   {"lc_monetary", "C"},
	{"search_path", "pg_catalog"}, {"quote_all_identifiers", "off"}};

static char *
text_of(SlScopeColumn *column, Datum value)
{
	char *text;

	if (column->type == NUMERICOID)
		value = DirectFunctionCall1(numeric_trim_scale, value);
	else if (column->type == BPCHAROID)
		value = DirectFunctionCall1(rtrim1, value);
	text = OutputFunctionCall(&column->output, value);
	return column->ignores_case ?
			   str_tolower(text, strlen(text), DEFAULT_COLLATION_OID) :
			   text;
}

/* Quotes as the text of a row does. */
static void
append_field(StringInfo scope, const char *text)
{
	bool quoted =
		text[0] == '\0' || strpbrk(text, "\"\\(), \t\n\r\v\f") != NULL;

	appendStringInfoString(scope, quoted ? "\"" : "");
	for (; *text != '\0'; text++)
	{
		if (*text == '"' || *text == '\\')
			appendStringInfoChar(scope, *text);
		appendStringInfoChar(scope, *text);
	}
	appendStringInfoString(scope, quoted ? "\"" : "");
}

static char *
make_scope(SlLayout *layout, const Datum *values)
{
	int level = layout->needs_settings ?
					sl_fix_settings(settings, lengthof(settings)) :
					0;
	StringInfoData scope;

	if (layout->ncolumns == 1)
		scope.data = text_of(&layout->columns[0], values[0]);
	else
	{
		initStringInfo(&scope);
		for (int i = 0; i < layout->ncolumns; i++)
		{
			appendStringInfoChar(&scope, i == 0 ? '(' : ',');
			append_field(&scope, text_of(&layout->columns[i], values[i]));
		}
		appendStringInfoChar(&scope, ')');
	}
	if (layout->needs_settings)
		AtEOXact_GUC(true, level);
	return scope.data;
}

/*
 * Returns the scope that has these values, which lasts until the next call.
 * Making it leaves garbage in the current memory context.
 *
 * Rows mostly come scope by scope, so the last one is remembered.  A caller
 * that keeps a layout for more than a statement must have it forget that,
 * since the label of an enum can be changed.
 */
const char *
sl_scope_of(SlLayout *layout, const Datum *values)
{
	bool is_same = layout->scope != NULL;
	MemoryContext caller;
	char *scope;

	if (layout->ncolumns == 0)
		return layout->fixed;
	for (int i = 0; is_same && i < layout->ncolumns; i++)
		is_same = datumIsEqual(values[i], layout->last[i],
							   layout->columns[i].attribute.attbyval,
							   layout->columns[i].attribute.attlen);
	if (is_same)
		return layout->scope;

	scope = make_scope(layout, values);
	sl_forget_scope(layout);
	caller = MemoryContextSwitchTo(layout->context);
	for (int i = 0; i < layout->ncolumns; i++)
		layout->last[i] =
			datumCopy(values[i], layout->columns[i].attribute.attbyval,
					  layout->columns[i].attribute.attlen);
	layout->scope = pstrdup(scope);
	MemoryContextSwitchTo(caller);
	return layout->scope;
}

void
sl_forget_scope(SlLayout *layout)
{
	if (layout->scope == NULL)
		return;
	for (int i = 0; i < layout->ncolumns; i++)
	{
		if (!layout->columns[i].attribute.attbyval)
			pfree(DatumGetPointer(layout->last[i]));
	}
	pfree(layout->scope);
	layout->scope = NULL;
}

/*
 * Gets the values of a stored row's scope.  Returns the name of a column that
 * is null, or NULL if none is.
 */
const char *
sl_scope_values(const SlLayout *layout, TupleTableSlot *row, Datum *values)
{
	for (int i = 0; i < layout->ncolumns; i++)
	{
		bool isnull;

		values[i] =
			slot_getattr(row, layout->columns[i].attribute.attnum, &isnull);
		if (isnull)
			return NameStr(layout->columns[i].attribute.attname);
	}
	return NULL;
}

/*
 * The reverse of append_field, for a whole row.  Returns NIL for other text.
 */
static List *
split_fields(const char *scope)
{
	char *field = palloc(strlen(scope) + 1);
	char *end = field;
	List *fields = NIL;
	bool quoted = false;

	if (*scope != '(')
		return NIL;
	while (*++scope != '\0')
	{
		if (scope[1] != '\0' &&
			(*scope == '\\' || (quoted && *scope == '"' && scope[1] == '"')))
			*end++ = *++scope;
		else if (*scope == '"')
			quoted = !quoted;
		else if (quoted || (*scope != ',' && *scope != ')'))
			*end++ = *scope;
		else
		{
			*end++ = '\0';
			fields = lappend(fields, field);
			field = end;
			if (*scope == ')')
				return scope[1] == '\0' ? fields : NIL;
		}
	}
	return NIL;
}

static void
parse_fields(void *arg)
{
	const Parsing *parsing = arg;
	const SlLayout *layout = parsing->layout;
	int level = layout->needs_settings ?
					sl_fix_settings(settings, lengthof(settings)) :
					0;

	for (int i = 0; i < layout->ncolumns; i++)
	{
		Oid input;
		Oid parameter;

		getTypeInputInfo(layout->columns[i].type, &input, &parameter);
		parsing->values[i] = OidInputFunctionCall(
			input, list_nth(parsing->fields, i), parameter, -1);
	}
	if (layout->needs_settings)
		AtEOXact_GUC(true, level);
}

/*
 * Returns the values that a scope's rows have in a table, or NULL if the table
 * can have no such row.  Surviving a type's error takes a subtransaction, so
 * the caller says whether the text may be any other than that of such values.
 */
Datum *
sl_parse_scope(const SlLayout *layout, const char *scope, bool may_fail)
{
	Parsing parsing = {layout, NIL, palloc(layout->ncolumns * sizeof(Datum))};

	if (layout->ncolumns == 0)
		return sl_compare_scopes(scope, layout->fixed) == 0 ? parsing.values :
															  NULL;
	if (scope != NULL)
		parsing.fields = layout->ncolumns == 1 ? list_make1(pstrdup(scope)) :
												 split_fields(scope);
	if (list_length(parsing.fields) != layout->ncolumns)
		return NULL;
	if (!may_fail)
		parse_fields(&parsing);
	else if (sl_catch(parse_fields, &parsing, SL_ANY_ERROR) != NULL)
		return NULL;
	return parsing.values;
}

/* Like strcmp.  The scope of nextval comes first. */
int
sl_compare_scopes(const char *a, const char *b)
{
	return a != NULL && b != NULL ? strcmp(a, b) : (a != NULL) - (b != NULL);
}

/* Names a series of numbers in a message. */
char *
sl_describe_scope(Oid sequence, const char *scope)
{
	if (scope == NULL)
		return psprintf("sequence \"%s\"", get_rel_name(sequence));
	return psprintf("scope %s of sequence \"%s\"", quote_literal_cstr(scope),
					get_rel_name(sequence));
}

/* Returns false if the row has no number. */
bool
sl_number_of(const SlLayout *layout, TupleTableSlot *row, int64 *number)
{
	bool isnull;
	Datum value = slot_getattr(row, layout->number.attnum, &isnull);

	if (!isnull)
		*number = layout->number_type == INT2OID ? DatumGetInt16(value) :
				  layout->number_type == INT4OID ? DatumGetInt32(value) :
												   DatumGetInt64(value);
	return !isnull;
}
