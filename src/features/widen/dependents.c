/*-------------------------------------------------------------------------
 *
 * dependents.c
 *	  What has to make way for a column to change its type
 *
 * ALTER TABLE refuses to change a column under a view, a rule, a trigger and
 * the like.  It does rebuild indexes, keys and statistics, but forgets some of
 * their properties, such as the names of the indexes of partitions.  So we
 * drop all of these, with whatever depends on them, and create them again.
 * Only constraints on a single row are left to the server, which checks them
 * as it rewrites.
 *
 * A depth-first search lists each object after its dependents.  That is an
 * order to drop them in, and its reverse is one to create them in.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"

static void visit(SlWidening *plan, ObjectAddress object, bool is_rebuilt);

static bool
same_object(ObjectAddress a, ObjectAddress b)
{
	return a.classId == b.classId && a.objectId == b.objectId;
}

/* The object that another is a part of, as a view is of its rule, or itself */
ObjectAddress
sl_widen_whole_of(ObjectAddress object)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(object.classId, object.objectId))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->deptype == DEPENDENCY_INTERNAL && row->objsubid == 0)
			return sl_widen_whole_of((ObjectAddress){
				row->refclassid, row->refobjid, row->refobjsubid});
	}
	if (object.classId == RelationRelationId &&
		(get_rel_relkind(object.objectId) == RELKIND_VIEW ||
		 get_rel_relkind(object.objectId) == RELKIND_MATVIEW))
		object.objectSubId = 0;
	return object;
}

void
sl_widen_refuse_extensions(ObjectAddress object)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(object.classId, object.objectId))
	{
		char type = ((Form_pg_depend) lfirst(cell))->deptype;

		if (type == DEPENDENCY_EXTENSION || type == DEPENDENCY_AUTO_EXTENSION)
			sl_widen_obstacle(getObjectDescription(&object, false),
							  "It belongs to an extension, or depends on one.",
							  NULL);
	}
}

/* Visits what depends on one part of an object that is to be dropped. */
static void
visit_dependents(SlWidening *plan, ObjectAddress whole, ObjectAddress part)
{
	ListCell *cell;

	sl_widen_refuse_extensions(part);
	foreach(cell, sl_dependents(part.classId, part.objectId, SL_ANY_PART))
	{
		Form_pg_depend row = lfirst(cell);
		ObjectAddress found = {row->classid, row->objid, row->objsubid};
		ObjectAddress its_whole = sl_widen_whole_of(found);

		/* A materialized view's TOAST table takes care of its own index. */
		if (found.classId == RelationRelationId &&
			get_rel_relkind(found.objectId) == RELKIND_TOASTVALUE)
			continue;
		if (!same_object(its_whole, whole))
			visit(plan, its_whole, false);
		else if (row->deptype == DEPENDENCY_INTERNAL)
			visit_dependents(plan, whole, found);
	}
}

static void
visit(SlWidening *plan, ObjectAddress object, bool is_rebuilt)
{
	SlDependent *dependent =
		hash_search(plan->dependents_by_address, &object, HASH_FIND, NULL);
	char *description;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	if (dependent != NULL)
	{
		if (!dependent->is_listed)
			sl_widen_obstacle(
				dependent->description,
				"It depends on itself, by way of other objects.",
				"Drop it first, and create it again afterwards.");
		dependent->is_rebuilt &= is_rebuilt;
		return;
	}
	if ((description = getObjectDescription(&object, true)) == NULL)
		return;

	dependent =
		hash_search(plan->dependents_by_address, &object, HASH_ENTER, NULL);
	*dependent = (SlDependent){.address = object,
							   .description = description,
							   .is_rebuilt = is_rebuilt};
	sl_widen_describe(dependent);
	visit_dependents(plan, object, object);
	dependent->is_listed = true;
	plan->dependents = lappend(plan->dependents, dependent);
}

/* Is this a CHECK or a NOT NULL?  The other constraints have an index. */
static bool
constrains_one_row(ObjectAddress object)
{
	List *rows;

	if (object.classId != ConstraintRelationId)
		return false;
	rows = sl_catalog_rows(ConstraintRelationId, ConstraintOidIndexId,
						   Anum_pg_constraint_oid, object.objectId);
	return rows != NIL &&
		   !OidIsValid(((Form_pg_constraint) linitial(rows))->conindid);
}

static void
visit_column(SlWidening *plan, const SlWideColumn *column)
{
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, column->class.oid,
								column->attribute.attnum))
	{
		Form_pg_depend row = lfirst(cell);
		ObjectAddress found = {row->classid, row->objid, row->objsubid};

		/* columns.c has seen to the defaults and expressions of this table. */
		if (row->classid == AttrDefaultRelationId &&
			GetAttrDefaultColumnAddress(row->objid).objectId ==
				column->class.oid)
			continue;
		if (row->classid == RelationRelationId &&
			get_rel_relkind(row->objid) == RELKIND_SEQUENCE)
		{
			if (column->is_readded)
				sl_widen_obstacle(getObjectDescription(&found, false),
								  "It is owned by a generated column.", NULL);
			continue;
		}
		visit(plan, sl_widen_whole_of(found),
			  !column->is_readded && constrains_one_row(found));
	}
}

/* Fills in the plan's dependents, once it has its columns. */
void
sl_widen_find_dependents(SlWidening *plan)
{
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (column->is_narrow || column->is_readded)
			visit_column(plan, column);
	}
}

/* The tables and views that may have a column of another type afterwards */
List *
sl_widen_retyped_relations(const SlWidening *plan)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (column->is_narrow)
			relids = list_append_unique_oid(relids, column->class.oid);
	}
	foreach(cell, plan->dependents)
	{
		const SlDependent *dependent = lfirst(cell);

		if (dependent->address.classId == RelationRelationId &&
			dependent->address.objectId == dependent->relid)
			relids = lappend_oid(relids, dependent->relid);
	}
	return relids;
}
