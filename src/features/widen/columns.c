/*-------------------------------------------------------------------------
 *
 * columns.c
 *	  Which columns have to change for a sequence to be wide
 *
 * These are the columns that the sequence feeds and those that the user names,
 * with all that refer to them or are generated from them.  A column has one
 * type throughout an inheritance tree, so its parents and children come along.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "catalog/catalog.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/columns/feeds.h"
#include "core/columns/width.h"
#include "features/widen/plan.h"
#include "lib/catalog.h"

static void add_with_followers(SlWidening *plan, Oid relid, int16 attnum);

SlWideColumn *
sl_widen_column(const SlWidening *plan, Oid relid, int16 attnum)
{
	ObjectAddress key = {RelationRelationId, relid, attnum};

	return hash_search(plan->columns_by_address, &key, HASH_FIND, NULL);
}

static bool
column_changes(const SlWideColumn *column)
{
	return column->is_narrow || column->is_readded ||
		   column->new_default != NULL;
}

static void
refuse(const SlWideColumn *column, const char *reason, const char *hint)
{
	SequenceAmColumn name = {.relid = column->address.objectId,
							 .attnum = column->address.objectSubId};

	sl_widen_obstacle(psprintf("column %s", sl_column_name(&name)), reason,
					  hint);
}

/* Returns a column's entry, or NULL if it is gone or is only a view's. */
static SlWideColumn *
enter(SlWidening *plan, Oid relid, int16 attnum)
{
	SlWideColumn *entry = sl_widen_column(plan, relid, attnum);
	SlWideColumn column = {.address = {RelationRelationId, relid, attnum}};

	if (entry != NULL || !sl_read_class(relid, &column.class) ||
		column.class.relkind == RELKIND_VIEW ||
		!sl_read_attribute(relid, attnum, &column.attribute))
		return entry;
	entry = hash_search(plan->columns_by_address, &column.address, HASH_ENTER,
						NULL);
	*entry = column;
	plan->columns = lappend(plan->columns, entry);
	return entry;
}

static void
add(SlWidening *plan, Oid relid, int16 attnum)
{
	SlWideColumn *column = enter(plan, relid, attnum);

	if (column == NULL || column->holds_ids)
		return;
	column->holds_ids = true;
	column->is_narrow = sl_is_narrow_integer(column->attribute.atttypid);
}

/*
 * ALTER TABLE runs as the owner of the topmost parent, and evaluates the
 * constraints of every child.  So a child's owner must gain nothing by that.
 */
static void
require_equal_owner(const SlWideColumn *child, Oid parent)
{
	FormData_pg_class class;

	if (sl_read_class(parent, &class) &&
		!has_privs_of_role(child->class.relowner, class.relowner))
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("cannot widen because of the owner of table %s",
					   sl_relation_name(child->class.oid)),
				errdetail("Its constraints would run with the privileges of "
						  "the owner of its parent, %s.",
						  sl_relation_name(parent)),
				errhint("Give both tables the same owner."));
}

static void
add_relatives(SlWidening *plan, const SlWideColumn *column)
{
	const char *name = NameStr(column->attribute.attname);
	ListCell *cell;

	foreach(cell, sl_parents_of(column->class.oid))
	{
		Oid parent = lfirst_oid(cell);
		int16 attnum = get_attnum(parent, name);

		if (attnum == InvalidAttrNumber)
			continue;
		require_equal_owner(column, parent);
		add_with_followers(plan, parent, attnum);
	}
	foreach(cell, sl_children_of(column->class.oid))
	{
		Oid child = lfirst_oid(cell);

		add_with_followers(plan, child, get_attnum(child, name));
	}
}

/* Does a column's value reach the result by way of integers alone? */
static bool
carries_column(Node *node, void *attnum)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno == *(int16 *) attnum;
	if (!IsA(node, List) && !IsA(node, CaseWhen) &&
		exprType(node) != INT8OID && !sl_is_narrow_integer(exprType(node)))
		return false;
	return expression_tree_walker(node, carries_column, attnum);
}

/*
 * The server changes no column that another is generated from, and has no way
 * to give an expression back to a column that has lost it.  So the generated
 * column is dropped and added again, which puts it at the table's end.  The
 * order of columns stays the same only if all that follow can go with it.
 */
static void
add_generated(SlWidening *plan, const SlWideColumn *source)
{
	Oid relid = source->class.oid;
	int16 source_attnum = source->attribute.attnum;
	SlWideColumn *first = NULL;

	for (int attnum = 1; attnum <= source->class.relnatts; attnum++)
	{
		FormData_pg_attribute attribute;
		Bitmapset *used = NULL;
		Node *expr;

		if (!sl_read_attribute(relid, attnum, &attribute))
			continue;
		expr = attribute.attgenerated ? sl_read_default(relid, attnum) : NULL;
		pull_varattnos(expr, 1, &used);
		if (first == NULL &&
			bms_is_member(source_attnum - FirstLowInvalidHeapAttributeNumber,
						  used))
			first = enter(plan, relid, attnum);
		if (first == NULL)
			continue;

		if (expr == NULL || has_superclass(relid) ||
			find_inheritance_children(relid, NoLock) != NIL)
			refuse(first,
				   expr == NULL ?
					   "It is generated from a column that has to change, and "
					   "adding it again would change the order of columns." :
					   "It is generated from a column that has to change, in "
					   "a table that has a parent or children.",
				   "Drop the column first, and add it again afterwards.");
		if (enter(plan, relid, attnum) != NULL)
			sl_widen_column(plan, relid, attnum)->is_readded = true;
		if (sl_is_narrow_integer(attribute.atttypid) &&
			carries_column(expr, &source_attnum))
			add_with_followers(plan, relid, attnum);
	}
}

/* Adds a column, and those that its values go on to. */
static void
add_with_followers(SlWidening *plan, Oid relid, int16 attnum)
{
	const SlWideColumn *known = sl_widen_column(plan, relid, attnum);
	ListCell *cell;

	if (known != NULL && known->holds_ids)
		return;
	foreach(cell, sl_columns_from(relid, attnum))
	{
		const SlColumn *fed = lfirst(cell);

		if (fed->link != SL_DERIVED)
			add(plan, fed->column.relid, fed->column.attnum);
	}
}

/*
 * A column that leaves its domain keeps the domain's NOT NULL as its own.  The
 * domain's other constraints are written for the narrow type.
 */
static void
leave_domain(SlWideColumn *column)
{
	Oid type = column->attribute.atttypid;
	ListCell *cell;

	for (; get_typtype(type) == TYPTYPE_DOMAIN;
		 type = GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype,
								ObjectIdGetDatum(type)))
	{
		if (DatumGetBool(GetSysCacheOid1(TYPEOID, Anum_pg_type_typnotnull,
										 ObjectIdGetDatum(type))))
			column->set_not_null = !column->attribute.attnotnull;
		foreach(cell,
				sl_catalog_rows(ConstraintRelationId, ConstraintTypidIndexId,
								Anum_pg_constraint_contypid, type))
		{
			if (((Form_pg_constraint) lfirst(cell))->contype ==
				CONSTRAINT_CHECK)
				refuse(column, "It would lose the constraints of its domain.",
					   "Change it to the domain's base type first, or to a "
					   "domain over bigint.");
		}
	}
}

/*
 * ALTER TABLE replaces the implicit casts of a default, but keeps the explicit
 * ones, and a domain's default goes with the domain.
 */
static void
plan_default(SlWideColumn *column)
{
	Node *own = sl_read_default(column->class.oid, column->attribute.attnum);
	Node *expr = own ? own : get_typdefault(column->attribute.atttypid);
	Node *bare;

	if (expr == NULL || column->attribute.attgenerated)
		return;
	bare = sl_without_narrowing(expr);
	if (sl_meaning_of(bare)->narrowings > 0)
		refuse(column, "Its default casts a bigint to a narrower type.",
			   "Remove the cast first.");
	if (column->is_narrow ?
			own == NULL || bare != strip_implicit_coercions(own) :
			sl_meaning_of(expr)->narrowings > 0)
		column->new_default = bare;
}

/* The server records each column of a partition key as part of the table. */
static bool
is_in_partition_key(const SlWideColumn *column)
{
	ListCell *cell;

	if (column->class.relkind != RELKIND_PARTITIONED_TABLE)
		return false;
	foreach(cell, sl_dependencies(RelationRelationId, column->class.oid))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->objsubid == column->attribute.attnum &&
			row->deptype == DEPENDENCY_INTERNAL)
			return true;
	}
	return false;
}

static void
plan_column(SlWidening *plan, SlWideColumn *column)
{
	SequenceAmColumn width;

	if (column->holds_ids)
	{
		sl_describe_type(&width, column->attribute.atttypid,
						 column->attribute.atttypmod);
		if (!column->is_narrow && width.max <= PG_INT32_MAX)
			refuse(column, "Its type is too narrow, and is no integer type.",
				   "Change its type first.");
		plan_default(column);
	}
	if (!column_changes(column))
		return;

	sl_widen_require_owner(
		column->class.relowner,
		psprintf("table %s", sl_relation_name(column->class.oid)));
	if (IsSystemClass(column->class.oid, &column->class))
		refuse(column, "It is in a system catalog.", NULL);
	if (isOtherTempNamespace(column->class.relnamespace))
		refuse(column, "It is in a temporary table of another session.", NULL);

	/* No dump would have the change, and an update may undo it. */
	sl_widen_refuse_extensions(
		(ObjectAddress){RelationRelationId, column->class.oid, 0});
	plan->tables = list_append_unique_oid(plan->tables, column->class.oid);
	if (!column->is_narrow)
		return;

	if (is_in_partition_key(column))
		refuse(column, "It is part of a partition key.",
			   "Move the rows to a new table whose key is a bigint.");
	if (OidIsValid(column->class.reloftype))
		refuse(column, "It belongs to a typed table.", NULL);
	leave_domain(column);
}

/* Fills in the plan's columns and tables. */
void
sl_widen_find_columns(SlWidening *plan)
{
	ListCell *cell;

	foreach(cell, sl_columns_fed_by(plan->request->sequence))
	{
		const SlColumn *fed = lfirst(cell);

		if (fed->link != SL_DERIVED)
			add(plan, fed->column.relid, fed->column.attnum);
		else if (sl_is_narrow_integer(fed->column.type))
			add_with_followers(plan, fed->column.relid, fed->column.attnum);
	}
	foreach(cell, plan->request->also)
	{
		const SlColumnId *id = lfirst(cell);

		add_with_followers(plan, id->relid, id->attnum);
	}

	/* The list grows while it is being walked. */
	foreach(cell, plan->columns)
	{
		SlWideColumn *column = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (!column->is_narrow)
			continue;
		add_relatives(plan, column);
		add_generated(plan, column);
	}
	foreach(cell, plan->columns)
		plan_column(plan, lfirst(cell));
}
