/*-------------------------------------------------------------------------
 *
 * scopes.c
 *	  The scope of a row, and the numbers that a table has in each scope
 *
 * The scope of one column is its text, and that of several is their text as a
 * row, such as (7,2025).  Equal values must give the same text in every
 * session.  So settings are fixed while the text is made, and types whose
 * equal values can be spelled differently are brought to one spelling.
 *
 * Tables are read without a query, for the reasons given in
 * core/columns/scan.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/nbtree.h"
#include "access/tableam.h"
#include "catalog/pg_am.h"
#include "catalog/pg_collation.h"
#include "common/hashfn.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/formatting.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

#include "core/columns/width.h"
#include "features/gapless/scopes.h"
#include "lib/compat.h"
#include "lib/run.h"

typedef struct ScopeColumn
{
	Form_pg_attribute attribute;
	Oid type; /* the base type */
	bool ignores_case;
	FmgrInfo output;
	Datum last; /* its value in the last scope */
} ScopeColumn;

static Form_pg_attribute
column_named(Relation rel, const char *name)
{
	int attnum = get_attnum(RelationGetRelid(rel), name);

	if (attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", name,
					   RelationGetRelationName(rel)));
	if (TupleDescAttr(RelationGetDescr(rel), attnum - 1)->attgenerated)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot number rows with generated column \"%s\"", name),
			errdetail("It is computed only after the triggers have run."));
	return memcpy(palloc(ATTRIBUTE_FIXED_PART_SIZE),
				  TupleDescAttr(RelationGetDescr(rel), attnum - 1),
				  ATTRIBUTE_FIXED_PART_SIZE);
}

/*
 * Do equal values of a column have the same text?  They do if they have the
 * same bytes, which B-trees know, or if text_of sees to it.
 */
static bool
has_one_spelling(const ScopeColumn *column)
{
	const TypeCacheEntry *type =
		lookup_type_cache(column->type, TYPECACHE_BTREE_OPFAMILY);
	Oid test = get_opfamily_proc(type->btree_opf, type->btree_opintype,
								 type->btree_opintype, BTEQUALIMAGE_PROC);

	return column->type == NUMERICOID || column->ignores_case ||
		   (OidIsValid(test) && DatumGetBool(OidFunctionCall1Coll(
									test, column->attribute->attcollation,
									ObjectIdGetDatum(type->btree_opintype))));
}

/* Finds the columns in a table, or fails.  No scope column means one scope. */
SlLayout *
sl_layout_of(Relation rel, const char *number, const List *scope_columns)
{
	SlLayout *layout = palloc0(sizeof(SlLayout));
	Form_pg_attribute attribute = column_named(rel, number);
	ListCell *cell;

	layout->number = attribute->attnum;
	layout->number_type = getBaseType(attribute->atttypid);
	if (!sl_is_integer(layout->number_type))
		ereport(
			ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
			errmsg("column \"%s\" must be of type smallint, integer or bigint",
				   number));

	layout->context = CurrentMemoryContext;
	layout->scope_context = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal scope", ALLOCSET_SMALL_SIZES);
	layout->columns =
		palloc0(list_length(scope_columns) * sizeof(ScopeColumn));
	foreach(cell, scope_columns)
	{
		ScopeColumn *column = &layout->columns[layout->ncolumns++];
		Oid output;
		bool is_varlena;

		column->attribute = column_named(rel, lfirst(cell));
		column->type = getBaseType(column->attribute->atttypid);
		getTypeOutputInfo(column->type, &output, &is_varlena);
		fmgr_info(output, &column->output);
		column->ignores_case = column->type >= FirstNormalObjectId &&
							   strcmp(get_func_name(output), "citextout") == 0;
		layout->needs_settings |=
			!sl_is_integer(column->type) && column->type != TEXTOID &&
			column->type != VARCHAROID && column->type != UUIDOID;
		if (!has_one_spelling(column))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("column \"%s\" cannot be part of a scope",
					   (char *) lfirst(cell)),
				errdetail(
					"Its type or collation lets equal values be spelled differently."));
	}
	return layout;
}

/* Whatever could change the text of a value */
static const char *const settings[][2] = {
	{"DateStyle", "ISO"},		   {"TimeZone", "UTC"},
	{"bytea_output", "hex"},	   {"lc_monetary", "C"},
	{"search_path", "pg_catalog"}, {"quote_all_identifiers", "off"}};

static char *
text_of(ScopeColumn *column, Datum value)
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
make_scope(SlLayout *layout, const TupleTableSlot *row)
{
	int level = layout->needs_settings ?
					sl_fix_settings(settings, lengthof(settings)) :
					0;
	StringInfoData scope;

	initStringInfo(&scope);
	for (int i = 0; i < layout->ncolumns; i++)
	{
		ScopeColumn *column = &layout->columns[i];

		column->last =
			datumCopy(row->tts_values[column->attribute->attnum - 1],
					  column->attribute->attbyval, column->attribute->attlen);
		if (layout->ncolumns == 1)
			appendStringInfoString(&scope, text_of(column, column->last));
		else
		{
			appendStringInfoChar(&scope, i == 0 ? '(' : ',');
			append_field(&scope, text_of(column, column->last));
			appendStringInfoString(&scope,
								   i + 1 == layout->ncolumns ? ")" : "");
		}
	}
	if (layout->needs_settings)
		AtEOXact_GUC(true, level);
	return scope.data;
}

/*
 * Returns a row's scope, which lasts until the next call.  If a column is
 * null, returns NULL and that column's name.
 */
const char *
sl_scope_of(SlLayout *layout, TupleTableSlot *row, const char **null_column)
{
	bool is_same = layout->scope != NULL;
	MemoryContext caller;

	for (int i = 0; i < layout->ncolumns; i++)
	{
		const ScopeColumn *column = &layout->columns[i];
		bool isnull;
		Datum value = slot_getattr(row, column->attribute->attnum, &isnull);

		*null_column = NameStr(column->attribute->attname);
		if (isnull)
			return NULL;
		is_same = is_same && datumIsEqual(value, column->last,
										  column->attribute->attbyval,
										  column->attribute->attlen);
	}
	if (is_same)
		return layout->scope;

	layout->scope = NULL;
	MemoryContextReset(layout->scope_context);
	caller = MemoryContextSwitchTo(layout->scope_context);
	layout->scope = make_scope(layout, row);
	MemoryContextSwitchTo(caller);
	return layout->scope;
}

/* Returns false if the row has no number. */
bool
sl_number_of(const SlLayout *layout, TupleTableSlot *row, int64 *number)
{
	bool isnull;
	Datum value = slot_getattr(row, layout->number, &isnull);

	if (!isnull)
		*number = layout->number_type == INT2OID ? DatumGetInt16(value) :
				  layout->number_type == INT4OID ? DatumGetInt32(value) :
												   DatumGetInt64(value);
	return !isnull;
}

static uint32
hash_scope(const void *key, Size size)
{
	const char *scope = *(const char *const *) key;

	return hash_bytes((const unsigned char *) scope, strlen(scope));
}

static int
compare_scopes(const void *a, const void *b, Size size)
{
	return strcmp(*(const char *const *) a, *(const char *const *) b);
}

/* Returns an empty table of SlNumbers, in the current memory context. */
HTAB *
sl_numbers_create(void)
{
	HASHCTL control = {.keysize = sizeof(char *),
					   .entrysize = sizeof(SlNumbers),
					   .hash = hash_scope,
					   .match = compare_scopes,
					   .hcxt = CurrentMemoryContext};

	return hash_create("seqlocal numbers", 16, &control,
					   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE |
						   HASH_CONTEXT);
}

void
sl_numbers_add(HTAB *numbers, const char *scope, int64 number)
{
	bool found;
	SlNumbers *entry = hash_search(numbers, &scope, HASH_ENTER, &found);

	if (!found)
		*entry = (SlNumbers){
			MemoryContextStrdup(GetMemoryChunkContext(numbers), scope), number,
			number};
	entry->lowest = Min(entry->lowest, number);
	entry->highest = Max(entry->highest, number);
	entry->count++;
}

/*
 * Adds a scan's present row, and returns whether it has a number and a scope.
 */
static bool
add_row(HTAB *numbers, SlLayout *layout, TupleTableSlot *row)
{
	const char *null_column;
	const char *scope;
	int64 number;

	CHECK_FOR_INTERRUPTS();
	if (!sl_number_of(layout, row, &number) ||
		(scope = sl_scope_of(layout, row, &null_column)) == NULL)
		return false;
	sl_numbers_add(numbers, scope, number);
	return true;
}

/* Adds all the numbers of a locked table. */
void
sl_numbers_scan(HTAB *numbers, Relation rel, SlLayout *layout,
				Snapshot snapshot)
{
	SysScanDesc scan =
		systable_beginscan(rel, InvalidOid, false, snapshot, 0, NULL);

	while (systable_getnext(scan) != NULL)
		(void) add_row(numbers, layout, scan->slot);
	systable_endscan(scan);
}

/*
 * Makes the keys for a row's scope, if a B-tree begins with just its columns.
 */
static bool
make_keys(ScanKey keys, Relation index, const SlLayout *layout,
		  const SlLayout *model, TupleTableSlot *row)
{
	if (index->rd_rel->relam != BTREE_AM_OID || !index->rd_index->indisvalid ||
		index->rd_index->indnkeyatts < layout->ncolumns ||
		!heap_attisnull(index->rd_indextuple, Anum_pg_index_indpred, NULL))
		return false;

	for (int key = 0; key < layout->ncolumns; key++)
	{
		Oid type = index->rd_opcintype[key];
		int i = 0;
		bool isnull;

		while (i < layout->ncolumns && layout->columns[i].attribute->attnum !=
										   index->rd_index->indkey.values[key])
			i++;
		for (int earlier = 0; i < layout->ncolumns && earlier < key; earlier++)
			i = keys[earlier].sk_attno ==
						layout->columns[i].attribute->attnum ?
					layout->ncolumns :
					i;
		if (i == layout->ncolumns ||
			index->rd_opfamily[key] !=
				lookup_type_cache(layout->columns[i].type,
								  TYPECACHE_BTREE_OPFAMILY)
					->btree_opf)
			return false;
		ScanKeyEntryInitialize(
			&keys[key], 0, layout->columns[i].attribute->attnum,
			BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[key],
			get_opcode(get_opfamily_member(index->rd_opfamily[key], type, type,
										   BTEqualStrategyNumber)),
			slot_getattr(row, model->columns[i].attribute->attnum, &isnull));
	}
	return true;
}

/* If the number is the index's next column, its two ends are enough. */
static void
read_scope(HTAB *numbers, Relation rel, Relation index, SlLayout *layout,
		   ScanKey keys)
{
	int count = layout->ncolumns;
	bool is_ordered = index->rd_index->indnkeyatts > count &&
					  index->rd_index->indkey.values[count] == layout->number;

	for (int pass = 0; pass < (is_ordered ? 2 : 1); pass++)
	{
		ScanKeyData copy[INDEX_MAX_KEYS];
		SysScanDesc scan = systable_beginscan_ordered(
			rel, index, SnapshotSelf, count,
			memcpy(copy, keys, count * sizeof(ScanKeyData)));

		while (systable_getnext_ordered(
				   scan, pass == 0 ? ForwardScanDirection :
									 BackwardScanDirection) != NULL)
		{
			if (add_row(numbers, layout, scan->slot) && is_ordered)
				break;
		}
		systable_endscan_ordered(scan);
	}
}

/*
 * Adds at least the lowest and the highest number that a locked table now has
 * in the scope of a row, which is laid out as "model" says.  Returns false if
 * the table has no index for that.
 */
bool
sl_numbers_probe(HTAB *numbers, Relation rel, SlLayout *layout,
				 const SlLayout *model, TupleTableSlot *row)
{
	bool found = false;
	ListCell *cell;

	foreach(cell, layout->ncolumns <= INDEX_MAX_KEYS ?
					  RelationGetIndexList(rel) :
					  NIL)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		ScanKeyData keys[INDEX_MAX_KEYS];

		if (!found && (found = make_keys(keys, index, layout, model, row)))
			read_scope(numbers, rel, index, layout, keys);
		index_close(index, AccessShareLock);
	}
	return found;
}
