/*-------------------------------------------------------------------------
 *
 * row_types.c
 *	  What has the rows of a changing table as values
 *
 * A use of a whole row depends on none of its columns, so the server lets
 * their types change under it.  Such objects are not made anew, but they may
 * still come to mean something else.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"

#include "features/widen/plan.h"
#include "lib/catalog.h"

/* The old rows would be left in the old layout. */
static void
refuse_if_stored(Form_pg_depend column)
{
	if (RELKIND_HAS_STORAGE(get_rel_relkind(column->objid)))
		sl_widen_obstacle(
			getObjectDescription(&(ObjectAddress){RelationRelationId,
												  column->objid,
												  column->objsubid},
								 false),
			"It stores rows of a table or view that changes.",
			"Drop it first, and create it again afterwards.");
}

static List *
add_row_type(List *types, Oid relid)
{
	Oid type = get_rel_type_id(relid);

	return OidIsValid(type) ? list_append_unique_oid(types, type) : types;
}

/*
 * Fills in the types that contain the rows, and the functions that take or
 * return any of those.
 */
void
sl_widen_find_row_types(SlWidening *plan)
{
	ListCell *type;
	ListCell *cell;

	foreach(cell, sl_widen_retyped_relations(plan))
		plan->row_types = add_row_type(plan->row_types, lfirst_oid(cell));

	/* The list grows while it is being walked. */
	foreach(type, plan->row_types)
	{
		foreach(cell,
				sl_dependents(TypeRelationId, lfirst_oid(type), SL_ANY_PART))
		{
			Form_pg_depend row = lfirst(cell);

			if (row->classid == TypeRelationId)
				plan->row_types =
					list_append_unique_oid(plan->row_types, row->objid);
			else if (row->classid == ProcedureRelationId)
				plan->row_functions =
					list_append_unique_oid(plan->row_functions, row->objid);
			else if (row->classid == RelationRelationId && row->objsubid > 0)
			{
				refuse_if_stored(row);
				plan->row_types = add_row_type(plan->row_types, row->objid);
			}
		}
	}
}

static List *
add_dependents(List *objects, Oid catalog, Oid oid)
{
	ListCell *cell;

	foreach(cell,
			OidIsValid(oid) ? sl_dependents(catalog, oid, SL_ANY_PART) : NIL)
	{
		Form_pg_depend row = lfirst(cell);
		ObjectAddress *object = palloc(sizeof(ObjectAddress));

		ObjectAddressSet(*object, row->classid, row->objid);
		objects = lappend(objects, object);
	}
	return objects;
}

/*
 * The addresses of the objects that could get hold of such a row, some twice
 */
List *
sl_widen_row_users(const SlWidening *plan)
{
	List *objects = NIL;
	ListCell *cell;

	foreach(cell, plan->row_types)
	{
		objects = add_dependents(objects, TypeRelationId, lfirst_oid(cell));
		objects = add_dependents(objects, RelationRelationId,
								 get_typ_typrelid(lfirst_oid(cell)));
	}
	foreach(cell, plan->row_functions)
		objects =
			add_dependents(objects, ProcedureRelationId, lfirst_oid(cell));
	return objects;
}
