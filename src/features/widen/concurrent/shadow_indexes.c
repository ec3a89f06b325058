/*-------------------------------------------------------------------------
 *
 * shadow_indexes.c
 *	  The indexes of a shadow
 *
 * Each is of the shape that the rehearsal has shown, and is named after the
 * index that it is to replace, and that one's file.  People rebuild an index
 * when its function or its collation has come to give other results.  The
 * index then has another file, and ours is as outdated as the old one was.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "commands/progress.h"
#include "optimizer/optimizer.h"
#include "utils/backend_progress.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/widen/concurrent/index_shape.h"
#include "features/widen/concurrent/shadow.h"
#include "features/widen/concurrent/yield.h"
#include "lib/catalog.h"

/* An index that the table is to have.  It has the name of the present one. */
typedef struct Wanted
{
	char *name;
	SlIndexShape *shape;
} Wanted;

typedef struct Build
{
	Relation copy;
	const SlShadow *shadow;
	const SlIndexShape *shape;
	const char *name;
} Build;

/* What an index refers to must exist before the switch, as it will be then. */
static void
require_buildable(const SlWidening *plan, Oid index, const SlIndexShape *shape)
{
	Bitmapset *columns = NULL;
	bool is_buildable;
	ListCell *use;
	ListCell *cell;

	pull_varattnos((Node *) list_make2(shape->expressions, shape->predicate),
				   1, &columns);
	is_buildable =
		!bms_is_member(-FirstLowInvalidHeapAttributeNumber, columns);
	foreach(use, sl_dependencies(RelationRelationId, index))
	{
		Form_pg_depend row = lfirst(use);

		foreach(cell, row->refclassid == ProcedureRelationId ?
						  plan->dependents :
						  NIL)
		{
			const SlDependent *dependent = lfirst(cell);

			is_buildable &=
				dependent->address.classId != ProcedureRelationId ||
				dependent->successor != row->refobjid;
		}
	}
	if (!is_buildable)
		sl_widen_obstacle(
			psprintf("index %s", sl_relation_name(index)),
			"It uses the whole row, or a function that is made anew, so it cannot be built beforehand.",
			"Drop it first, and create it again afterwards.  Or use seqlocal.widen.");
}

/* Takes a table as the rehearsal has left it. */
List *
sl_describe_indexes(const SlWidening *plan, Oid relid)
{
	List *indexes = NIL;
	ListCell *cell;

	foreach(cell, sl_widen_indexes_of(relid))
	{
		Wanted *wanted = palloc(sizeof(Wanted));

		*wanted = (Wanted){get_rel_name(lfirst_oid(cell)),
						   sl_index_shape(lfirst_oid(cell))};
		require_buildable(plan, lfirst_oid(cell), wanted->shape);
		indexes = lappend(indexes, wanted);
	}
	return indexes;
}

/* A table's index of that name, or InvalidOid */
static Oid
index_named(Oid table, const char *name)
{
	Oid index = get_relname_relid(name, get_rel_namespace(table));

	return IndexGetRelation(index, true) == table ? index : InvalidOid;
}

/* A name that says which index and file a copy is for */
static char *
name_of_copy(Oid original)
{
	return psprintf("seqlocal_shadow_%u_%u", original,
					GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode,
									ObjectIdGetDatum(original)));
}

/* The copy that was built for an index as it is now, or InvalidOid */
Oid
sl_copy_of_index(const SlShadow *shadow, Oid original)
{
	return index_named(shadow->relid, name_of_copy(original));
}

/* Drops a shadow's indexes but for some, and says if it has dropped any. */
bool
sl_drop_other_indexes(const SlShadow *shadow, const List *kept)
{
	List *others =
		list_difference_oid(sl_widen_indexes_of(shadow->relid), kept);
	ListCell *cell;

	foreach(cell, others)
		performDeletion(
			&(ObjectAddress){RelationRelationId, lfirst_oid(cell), 0},
			DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	return others != NIL;
}

/* Drops those of an earlier call that are not what this one has rehearsed. */
void
sl_drop_unwanted_indexes(const SlShadow *shadow)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, shadow->indexes)
	{
		const Wanted *wanted = lfirst(cell);
		Oid copy =
			sl_copy_of_index(shadow, index_named(shadow->table, wanted->name));

		if (OidIsValid(copy) && sl_index_has_shape(copy, wanted->shape))
			kept = lappend_oid(kept, copy);
	}
	(void) sl_drop_other_indexes(shadow, kept);
}

/* Drops those whose originals were rebuilt or dropped, and says if it has. */
bool
sl_drop_outdated_indexes(SlShadow *shadow)
{
	List *kept = NIL;
	ListCell *cell;

	foreach(cell, sl_widen_indexes_of(shadow->table))
		kept = lappend_oid(kept, sl_copy_of_index(shadow, lfirst_oid(cell)));
	if (!sl_drop_other_indexes(shadow, kept))
		return false;
	shadow->stage = Min(shadow->stage, SL_SHADOW_COPIED);
	return true;
}

static void
build_index(void *arg)
{
	const Build *build = arg;
	Oid table = build->shadow->table;
	Oid index;

	sl_widen_limit_workers(table);
	pgstat_progress_start_command(PROGRESS_COMMAND_CREATE_INDEX, table);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_COMMAND,
								 PROGRESS_CREATEIDX_COMMAND_CREATE);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_ACCESS_METHOD_OID,
								 build->shape->plain.method);
	index = sl_create_index(build->copy, build->name, build->shape);

	/* A relation of this kind cannot store the option, and reads it as 0. */
	((StdRdOptions *) build->copy->rd_options)->parallel_workers =
		build->shadow->workers;
	sl_yield_from_now();
	sl_build_index(build->copy, index);
	pgstat_progress_end_command();
}

/*
 * Builds one of the indexes that the shadow lacks, or returns false if it has
 * all whose originals are still there.  The table is not locked meanwhile.
 * The caller is an action of sl_run_yielding.  It has made a pass in this
 * transaction, so no version is left whose toasted values are gone.
 */
bool
sl_shadow_add_index(SlShadow *shadow)
{
	Build build = {table_open(shadow->relid, ShareLock), shadow};
	ListCell *cell;

	foreach(cell, shadow->indexes)
	{
		const Wanted *wanted = lfirst(cell);
		Oid original = index_named(shadow->table, wanted->name);

		if (!OidIsValid(original) ||
			OidIsValid(sl_copy_of_index(shadow, original)))
			continue;
		build.shape = wanted->shape;
		build.name = name_of_copy(original);
		sl_shadow_run(shadow, build_index, &build);
		break;
	}
	table_close(build.copy, NoLock);
	return build.shape != NULL;
}
