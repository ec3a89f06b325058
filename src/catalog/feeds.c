/*-------------------------------------------------------------------------
 *
 * feeds.c
 *	  Which columns a sequence's values end up in
 *
 * A column is tied to a sequence by its default, by its domain's default, or
 * by owning it.  From there the values go on to the table's partitions, and to
 * the columns that refer to any of these by a foreign key.  All of that is
 * found by index, in either direction.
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
#include "catalog/partition.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_depend.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "catalog/feeds.h"
#include "catalog/width.h"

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

/* What an expression casts, or NULL if it is no cast */
static Node *
cast_operand(Node *expr)
{
	if (IsA(expr, FuncExpr) &&
		(((FuncExpr *) expr)->funcformat == COERCE_IMPLICIT_CAST ||
		 ((FuncExpr *) expr)->funcformat == COERCE_EXPLICIT_CAST))
		return linitial(((FuncExpr *) expr)->args);
	if (IsA(expr, RelabelType))
		return (Node *) ((RelabelType *) expr)->arg;
	if (IsA(expr, CoerceViaIO))
		return (Node *) ((CoerceViaIO *) expr)->arg;
	if (IsA(expr, CoerceToDomain))
		return (Node *) ((CoerceToDomain *) expr)->arg;
	return NULL;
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
	while (cast_operand(expr) != NULL)
		expr = cast_operand(expr);
	if (!IsA(expr, FuncExpr) || ((FuncExpr *) expr)->funcid != F_NEXTVAL)
		return SL_DERIVED;

	argument = linitial(((FuncExpr *) expr)->args);
	return !IsA(argument, Const) ||
				   DatumGetObjectId(argument->constvalue) == sequence ?
			   SL_DIRECT :
			   SL_DERIVED;
}

/* Widening a column leaves a cast in its default as it was. */
static void
narrow_by_casts(SequenceAmColumn *column, Node *expr)
{
	for (; expr != NULL && cast_operand(expr); expr = cast_operand(expr))
	{
		SequenceAmColumn cast;

		sl_describe_type(&cast, exprType(expr), exprTypmod(expr));
		if (cast.max < column->max)
		{
			column->type = cast.type;
			column->min = cast.min;
			column->max = cast.max;
		}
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

	sl_describe_type(&column, attribute.atttypid, attribute.atttypmod);
	if (link == SL_DIRECT && attribute.atthasdef)
		narrow_by_casts(&column, read_default(table, attnum));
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

/* The constraints of a table itself, however many others refer to it */
static List *
constraints_of(Oid table)
{
	Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	List *constraints = NIL;

	ScanKeyInit(&key, Anum_pg_constraint_conrelid, BTEqualStrategyNumber,
				F_OIDEQ, ObjectIdGetDatum(table));
	scan = systable_beginscan(catalog, ConstraintRelidTypidNameIndexId, true,
							  NULL, 1, &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
		constraints = lappend_oid(
			constraints, ((Form_pg_constraint) GETSTRUCT(tuple))->oid);
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return constraints;
}

static List *
constraints_naming(const SequenceAmColumn *column)
{
	List *constraints = NIL;
	ListCell *cell;

	foreach(cell, dependencies(true, RelationRelationId, column->relid,
							   column->attnum))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == ConstraintRelationId)
			constraints = lappend_oid(constraints, row->objid);
	}
	return constraints;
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
			referring ? constraints_naming(from) : constraints_of(from->relid))
	{
		HeapTuple tuple =
			SearchSysCache1(CONSTROID, ObjectIdGetDatum(lfirst_oid(cell)));
		Form_pg_constraint key;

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

/* Adds the same column of the table's partitions, or of its parent. */
static List *
follow_partitions(List *columns, const SlColumn *from, bool downward)
{
	Oid table = from->column.relid;
	const char *name = get_attname(table, from->column.attnum, true);
	List *relatives = NIL;
	ListCell *cell;

	if (downward && get_rel_relkind(table) == RELKIND_PARTITIONED_TABLE)
		relatives = find_inheritance_children(table, NoLock);
	else if (!downward && get_rel_relispartition(table))
		relatives = get_partition_ancestors(table);

	foreach(cell, name ? relatives : NIL)
	{
		int16 attnum = get_attnum(lfirst_oid(cell), name);

		if (!has_column(columns, lfirst_oid(cell), attnum))
			columns =
				add_column(columns, lfirst_oid(cell), attnum, from->link);
	}
	return columns;
}

/*
 * Adds the columns that these pass their values on to, or those that they get
 * them from.  The list grows while it is being walked.
 */
static List *
follow_values(List *columns, bool onward)
{
	for (int i = 0; i < list_length(columns); i++)
	{
		const SlColumn *fed = list_nth(columns, i);

		CHECK_FOR_INTERRUPTS();
		if (fed->link == SL_DERIVED)
			continue;
		columns = follow_partitions(columns, fed, onward);
		columns = follow_foreign_keys(columns, &fed->column, onward);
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

	return follow_values(columns, true);
}

/* Returns a list of SlColumn: this one, and those that its values go on to. */
List *
sl_columns_from(Oid table, int16 attnum)
{
	return follow_values(add_column(NIL, table, attnum, SL_DIRECT), true);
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

/* The sequences whose values a column takes as they are, by its own default */
static List *
sequences_of_column(const SequenceAmColumn *column)
{
	List *tied = NIL;
	List *direct = NIL;
	FormData_pg_attribute attribute;
	Node *expr = NULL;
	ListCell *cell;

	if (!read_column(column->relid, column->attnum, &attribute))
		return NIL;
	if (attribute.atthasdef)
	{
		tied = add_sequences(tied, false, AttrDefaultRelationId,
							 GetAttrDefaultOid(column->relid, column->attnum),
							 ANY_PART);
		expr = read_default(column->relid, column->attnum);
	}
	else if (attribute.atttypid != column->type)
	{
		tied = sl_sequences_of_domain(attribute.atttypid);
		expr = get_typdefault(attribute.atttypid);
	}

	/*
	 * This has to pass over every foreign key to the column, and is needless
	 * if a default names the sequence.
	 */
	if (tied == NIL)
		tied = add_sequences(NIL, true, RelationRelationId, column->relid,
							 column->attnum);

	foreach(cell, tied)
	{
		if (link_of_default(expr, lfirst_oid(cell)) == SL_DIRECT)
			direct = lappend_oid(direct, lfirst_oid(cell));
	}
	return direct;
}

/* The sequences whose values end up in a column as they are */
List *
sl_sequences_feeding(Oid table, int16 attnum)
{
	List *sequences = NIL;
	ListCell *cell;

	foreach(cell,
			follow_values(add_column(NIL, table, attnum, SL_DIRECT), false))
		sequences = list_concat_unique_oid(
			sequences,
			sequences_of_column(&((SlColumn *) lfirst(cell))->column));
	return sequences;
}
