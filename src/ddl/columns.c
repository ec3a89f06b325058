/*-------------------------------------------------------------------------
 *
 * columns.c
 *	  Which columns a sequence's values end up in
 *
 * A column is tied to a sequence by its default, by its domain's default, by
 * owning it, or by a foreign key to such a column.  pg_depend records all of
 * these, so they are found by index, in either direction.
 *
 * No table is locked, and whatever is dropped meanwhile is passed over.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "ddl/columns.h"

/* For dependencies(): any part of the object */
#define ANY_PART (-1)

/*
 * The pg_depend rows that lead from an object, or to it.  The columns of the
 * two indexes are in the same order.
 */
static List *
dependencies(bool to_it, Oid classid, Oid oid, int part)
{
	Relation catalog = table_open(DependRelationId, AccessShareLock);
	AttrNumber first =
		to_it ? Anum_pg_depend_refclassid : Anum_pg_depend_classid;
	ScanKeyData keys[3];
	SysScanDesc scan;
	HeapTuple tuple;
	List *rows = NIL;

	ScanKeyInit(&keys[0], first, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(classid));
	ScanKeyInit(&keys[1], first + 1, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(oid));
	ScanKeyInit(&keys[2], first + 2, BTEqualStrategyNumber, F_INT4EQ,
				Int32GetDatum(part));
	scan = systable_beginscan(
		catalog, to_it ? DependReferenceIndexId : DependDependerIndexId, true,
		NULL, part == ANY_PART ? 2 : 3, keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_depend row = palloc(sizeof(FormData_pg_depend));

		memcpy(row, GETSTRUCT(tuple), sizeof(FormData_pg_depend));
		rows = lappend(rows, row);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return rows;
}

/* Returns false if there is no such column, or if it can hold no value. */
static bool
read_column(Oid table, int16 attnum, FormData_pg_attribute *attribute)
{
	HeapTuple tuple = SearchSysCacheAttNum(table, attnum);
	char kind = get_rel_relkind(table);

	if (!HeapTupleIsValid(tuple))
		return false;
	memcpy(attribute, GETSTRUCT(tuple), ATTRIBUTE_FIXED_PART_SIZE);
	ReleaseSysCache(tuple);
	return kind == RELKIND_RELATION || kind == RELKIND_PARTITIONED_TABLE ||
		   kind == RELKIND_FOREIGN_TABLE || kind == RELKIND_VIEW;
}

/* A column's own default, or NULL */
static Node *
read_default(Oid table, int16 attnum)
{
	Relation catalog = table_open(AttrDefaultRelationId, AccessShareLock);
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;
	Node *expr = NULL;

	ScanKeyInit(&keys[0], Anum_pg_attrdef_adrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(table));
	ScanKeyInit(&keys[1], Anum_pg_attrdef_adnum, BTEqualStrategyNumber,
				F_INT2EQ, Int16GetDatum(attnum));
	scan = systable_beginscan(catalog, AttrDefaultIndexId, true, NULL,
							  lengthof(keys), keys);
	if (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bool isnull;
		Datum tree = heap_getattr(tuple, Anum_pg_attrdef_adbin,
								  RelationGetDescr(catalog), &isnull);

		expr = stringToNode(TextDatumGetCString(tree));
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return expr;
}

static Node *
strip_casts(Node *expr)
{
	for (;;)
	{
		if (IsA(expr, FuncExpr) &&
			(((FuncExpr *) expr)->funcformat == COERCE_IMPLICIT_CAST ||
			 ((FuncExpr *) expr)->funcformat == COERCE_EXPLICIT_CAST))
			expr = linitial(((FuncExpr *) expr)->args);
		else if (IsA(expr, RelabelType))
			expr = (Node *) ((RelabelType *) expr)->arg;
		else if (IsA(expr, CoerceViaIO))
			expr = (Node *) ((CoerceViaIO *) expr)->arg;
		else if (IsA(expr, CoerceToDomain))
			expr = (Node *) ((CoerceToDomain *) expr)->arg;
		else
			return expr;
	}
}

/*
 * How a default that is tied to a sequence uses it.  An owning column without
 * a default is taken to get the values from a trigger or the application.
 */
static SlLink
link_of_default(Node *expr, Oid sequence)
{
	const Const *argument;

	if (expr == NULL)
		return SL_DIRECT;
	expr = strip_casts(expr);
	if (!IsA(expr, FuncExpr) || ((FuncExpr *) expr)->funcid != F_NEXTVAL)
		return SL_DERIVED;

	argument = linitial(((FuncExpr *) expr)->args);
	return !IsA(argument, Const) ||
				   DatumGetObjectId(argument->constvalue) == sequence ?
			   SL_DIRECT :
			   SL_DERIVED;
}

static int64
largest_numeric(int32 typmod)
{
	int32 bits = typmod - VARHDRSZ;
	int precision = (bits >> 16) & 0xffff;
	int scale = (bits & 0x3ff) - (bits & 0x400);
	int64 largest = 0;

	if (bits < 0 || (scale >= 0 && precision - scale > 18))
		return PG_INT64_MAX;
	for (int digits = scale < 0 ? 0 : precision - scale; digits > 0; digits--)
		largest = 10 * largest + 9;
	return largest;
}

/* The largest integer up to which a type holds all of them exactly */
static int64
largest_integer(Oid type, int32 typmod)
{
	switch (type)
	{
		case INT2OID:
			return PG_INT16_MAX;
		case INT4OID:
			return PG_INT32_MAX;
		case OIDOID:
			return PG_UINT32_MAX;
		case FLOAT4OID:
			return INT64CONST(1) << 24;
		case FLOAT8OID:
			return INT64CONST(1) << 53;
		case NUMERICOID:
			return largest_numeric(typmod);
		default:
			return PG_INT64_MAX;
	}
}

static List *
add_column(List *columns, Oid table, int16 attnum, SlLink link)
{
	FormData_pg_attribute attribute;
	SequenceAmColumn column = {.relid = table, .attnum = attnum};
	SlColumn *fed;

	if (!read_column(table, attnum, &attribute))
		return columns;

	column.type =
		getBaseTypeAndTypmod(attribute.atttypid, &attribute.atttypmod);
	column.max = largest_integer(column.type, attribute.atttypmod);
	column.min = column.type == OIDOID ? 0 : -column.max;
	if (column.type == INT2OID || column.type == INT4OID ||
		column.max == PG_INT64_MAX)
		column.min--;

	fed = palloc(sizeof(SlColumn));
	*fed = (SlColumn){column, link};
	return lappend(columns, fed);
}

static bool
has_column(const List *columns, Oid table, int16 attnum)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const SequenceAmColumn *column = &((SlColumn *) lfirst(cell))->column;

		if (column->relid == table && column->attnum == attnum)
			return true;
	}
	return false;
}

static int16 *
key_columns(HeapTuple constraint, AttrNumber which, int *count)
{
	bool isnull;
	ArrayType *array = DatumGetArrayTypePCopy(
		SysCacheGetAttr(CONSTROID, constraint, which, &isnull));

	*count = ARR_DIMS(array)[0];
	return (int16 *) ARR_DATA_PTR(array);
}

/*
 * Adds the columns that refer to this one through a foreign key, or those that
 * it refers to.
 */
static List *
follow_foreign_keys(List *columns, const SequenceAmColumn *from,
					bool referring)
{
	ListCell *cell;

	foreach(cell,
			dependencies(true, RelationRelationId, from->relid, from->attnum))
	{
		Form_pg_depend row = lfirst(cell);
		HeapTuple tuple = NULL;
		Form_pg_constraint key;

		if (row->classid == ConstraintRelationId)
			tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(row->objid));
		if (!HeapTupleIsValid(tuple))
			continue;
		key = (Form_pg_constraint) GETSTRUCT(tuple);
		if (key->contype == CONSTRAINT_FOREIGN &&
			(referring ? key->confrelid : key->conrelid) == from->relid)
		{
			Oid table = referring ? key->conrelid : key->confrelid;
			int count;
			int16 *own = key_columns(tuple, Anum_pg_constraint_conkey, &count);
			int16 *foreign =
				key_columns(tuple, Anum_pg_constraint_confkey, &count);
			const int16 *here = referring ? foreign : own;
			const int16 *there = referring ? own : foreign;

			for (int i = 0; i < count; i++)
			{
				if (here[i] == from->attnum &&
					!has_column(columns, table, there[i]))
					columns =
						add_column(columns, table, there[i], SL_FOREIGN_KEY);
			}
		}
		ReleaseSysCache(tuple);
	}
	return columns;
}

/* The list grows while it is being walked, until no key leads further. */
static List *
add_foreign_keys(List *columns, bool referring)
{
	for (int i = 0; i < list_length(columns); i++)
	{
		const SlColumn *fed = list_nth(columns, i);

		CHECK_FOR_INTERRUPTS();
		if (fed->link != SL_DERIVED)
			columns = follow_foreign_keys(columns, &fed->column, referring);
	}
	return columns;
}

/* A domain over this one has a copy of the default, and is found by itself. */
static List *
add_columns_of_domain(List *columns, Oid domain, Oid sequence)
{
	SlLink link = link_of_default(get_typdefault(domain), sequence);
	ListCell *cell;

	foreach(cell, dependencies(true, TypeRelationId, domain, ANY_PART))
	{
		Form_pg_depend row = lfirst(cell);
		FormData_pg_attribute attribute;

		if (row->classid == RelationRelationId && row->objsubid > 0 &&
			read_column(row->objid, row->objsubid, &attribute) &&
			!attribute.atthasdef &&
			get_rel_relkind(row->objid) != RELKIND_VIEW)
			columns = add_column(columns, row->objid, row->objsubid, link);
	}
	return columns;
}

static List *
add_by_default(List *columns, Oid table, int16 attnum, Oid sequence)
{
	return add_column(columns, table, attnum,
					  link_of_default(read_default(table, attnum), sequence));
}

/* Returns a list of SlColumn. */
List *
sl_columns_fed_by(Oid sequence)
{
	List *columns = NIL;
	ListCell *cell;
	Oid table;
	int32 attnum;

	if (get_rel_relkind(sequence) != RELKIND_SEQUENCE)
		return NIL;

	foreach(cell, dependencies(true, RelationRelationId, sequence, ANY_PART))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == TypeRelationId &&
			get_typtype(row->objid) == TYPTYPE_DOMAIN)
			columns = add_columns_of_domain(columns, row->objid, sequence);
		else if (row->classid == AttrDefaultRelationId)
		{
			ObjectAddress column = GetAttrDefaultColumnAddress(row->objid);

			columns = add_by_default(columns, column.objectId,
									 column.objectSubId, sequence);
		}
	}

	if ((sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &table, &attnum) ||
		 sequenceIsOwned(sequence, DEPENDENCY_AUTO, &table, &attnum)) &&
		!has_column(columns, table, attnum))
		columns = add_by_default(columns, table, attnum, sequence);

	return add_foreign_keys(columns, true);
}

/* Adds the sequences at the far end of some dependencies. */
static List *
add_sequences(List *sequences, bool to_it, Oid classid, Oid oid, int part)
{
	ListCell *cell;

	foreach(cell, dependencies(to_it, classid, oid, part))
	{
		Form_pg_depend row = lfirst(cell);
		Oid far = to_it ? row->objid : row->refobjid;

		if ((to_it ? row->classid : row->refclassid) == RelationRelationId &&
			get_rel_relkind(far) == RELKIND_SEQUENCE)
			sequences = list_append_unique_oid(sequences, far);
	}
	return sequences;
}

/* The sequences that a domain's default names */
List *
sl_sequences_of_domain(Oid domain)
{
	return add_sequences(NIL, false, TypeRelationId, domain, ANY_PART);
}

/* The sequences for which sl_columns_fed_by may list this column */
List *
sl_sequences_feeding(Oid table, int16 attnum)
{
	List *sequences = NIL;
	ListCell *cell;

	foreach(cell,
			add_foreign_keys(add_column(NIL, table, attnum, SL_DIRECT), false))
	{
		const SequenceAmColumn *column = &((SlColumn *) lfirst(cell))->column;
		FormData_pg_attribute attribute;

		if (!read_column(column->relid, column->attnum, &attribute))
			continue;
		sequences = add_sequences(sequences, true, RelationRelationId,
								  column->relid, column->attnum);
		if (attribute.atthasdef)
			sequences = add_sequences(
				sequences, false, AttrDefaultRelationId,
				GetAttrDefaultOid(column->relid, column->attnum), ANY_PART);
		else if (attribute.atttypid != column->type)
			sequences = list_concat_unique_oid(
				sequences, sl_sequences_of_domain(attribute.atttypid));
	}
	return sequences;
}
