/*-------------------------------------------------------------------------
 *
 * shadow_indexes.c
 *	  The indexes of a shadow
 *
 * Each is of the shape that the rehearsal has shown, and is named after the
 * file of the index that it is to replace.  People rebuild an index when its
 * function or its collation has come to give other results.  The index then
 * has another file, and ours is as outdated as the old one was.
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
#include "lib/catalog.h"
#include "lib/run.h"

#define NAME_PREFIX "seqlocal_shadow_file_"

/* An index that the table is to have.  It has the name of the present one. */
typedef struct Wanted
{
	char *name;
	SlIndexShape *shape;
} Wanted;

typedef struct Build
{
	Relation copy;
	Oid table;
	const SlIndexShape *shape;
	Oid file;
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

static void
drop_index(Oid index)
{
	performDeletion(&(ObjectAddress){RelationRelationId, index, 0},
					DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
}

/* Drops the indexes of a shadow that are not among those described. */
void
sl_drop_unwanted_indexes(Oid shadow, const List *wanted)
{
	List *indexes = sl_widen_indexes_of(shadow);
	ListCell *cell;

	foreach(cell, wanted)
		(void) sl_take_index(&indexes, ((Wanted *) lfirst(cell))->shape);
	foreach(cell, indexes)
		drop_index(lfirst_oid(cell));
}

static Oid
file_of(Oid index)
{
	return GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode,
						   ObjectIdGetDatum(index));
}

/*
 * Drops those whose originals have been rebuilt or dropped, and says if it
 * has.
 */
bool
sl_drop_outdated_indexes(SlShadow *shadow)
{
	List *files = NIL;
	bool has_dropped = false;
	ListCell *cell;

	foreach(cell, sl_widen_indexes_of(shadow->table))
		files = lappend_oid(files, file_of(lfirst_oid(cell)));
	foreach(cell, sl_widen_indexes_of(shadow->relid))
	{
		if (list_member_oid(files, atooid(get_rel_name(lfirst_oid(cell)) +
										  strlen(NAME_PREFIX))))
			continue;
		drop_index(lfirst_oid(cell));
		shadow->stage = Min(shadow->stage, SL_SHADOW_COPIED);
		has_dropped = true;
	}
	return has_dropped;
}

static void
build_index(void *arg)
{
	const Build *build = arg;

	/* A parallel worker would lend no path. */
	if (sl_widen_needs_path(build->table))
		sl_set_for_now("max_parallel_maintenance_workers", "0");
	pgstat_progress_start_command(PROGRESS_COMMAND_CREATE_INDEX, build->table);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_COMMAND,
								 PROGRESS_CREATEIDX_COMMAND_CREATE);
	pgstat_progress_update_param(PROGRESS_CREATEIDX_ACCESS_METHOD_OID,
								 build->shape->plain.method);
	(void) sl_create_index(
		build->copy, psprintf(NAME_PREFIX "%u", build->file), build->shape);
	pgstat_progress_end_command();
}

/*
 * Builds one of the indexes that the shadow lacks, or returns false if it has
 * all whose originals are still there.  The table is not locked meanwhile. The
 * caller has made a pass in this transaction, so no version is left whose
 * toasted values are gone.
 */
bool
sl_shadow_add_index(SlShadow *shadow)
{
	Build build = {table_open(shadow->relid, ShareLock), shadow->table};
	List *indexes = RelationGetIndexList(build.copy);
	ListCell *cell;

	foreach(cell, shadow->indexes)
	{
		const Wanted *wanted = lfirst(cell);
		Oid original =
			get_relname_relid(wanted->name, get_rel_namespace(shadow->table));

		if (OidIsValid(sl_take_index(&indexes, wanted->shape)) ||
			IndexGetRelation(original, true) != shadow->table)
			continue;
		build.shape = wanted->shape;
		build.file = file_of(original);
		sl_shadow_run(shadow, build_index, &build);
		break;
	}
	table_close(build.copy, NoLock);
	return build.shape != NULL;
}
