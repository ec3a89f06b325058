/*-------------------------------------------------------------------------
 *
 * coordinator.c
 *	  What the coordinator tells the other nodes, and asks them
 *
 * It keeps the labels of columns true, and refuses a method that cannot work
 * on several nodes.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/ddl/label.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "features/citus/coordinator.h"
#include "features/citus/labels.h"
#include "features/citus/metadata.h"
#include "features/citus/node_ids.h"
#include "features/citus/sender.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"

static bool
has_store(Oid sequence)
{
	return get_rel_relkind(sequence) == RELKIND_SEQUENCE &&
		   sl_store_of(sequence) != NULL;
}

/* Each node would count by itself, and no commit could check the rows. */
void
sl_citus_report_store(const char *table, const char *sequence,
					  const char *method)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg(
			"Citus cannot have table \"%s\", since sequence \"%s\" has access method \"%s\"",
			table, sequence, method),
		errdetail(
			"That method counts on one server, in tables that are stored there."),
		errhint(
			"Keep the table local to the coordinator, or give the sequence another access method."));
}

static void
refuse_store(Oid sequence, Oid table)
{
	if (has_store(sequence))
		sl_citus_report_store(get_rel_name(table), get_rel_name(sequence),
							  sl_sequence_method(sequence));
}

/* Looks at the sequences that fill one of Citus's tables. */
static void
refuse_stores(Oid table)
{
	SlColumnId all = {table, 0};
	ListCell *cell;

	foreach(cell, sl_feeds_into(list_make1(&all), has_store))
	{
		Oid sequence = ((SlFeed *) lfirst(cell))->sequence;

		if (sl_citus_columns_of(sequence) != NIL)
			refuse_store(sequence, table);
	}
	foreach(cell, sl_citus_attnums(table))
		refuse_store(sl_citus_sequence_of(table, lfirst_int(cell)), table);
}

/* A local table that Citus manages has itself become the shard. */
static void
refuse_counters(Oid table)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(RelationRelationId, table))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->refclassid == RelationRelationId &&
			has_store(row->refobjid) &&
			(sl_citus_has_table(table) || sl_citus_is_shard(table)))
			refuse_store(row->refobjid, table);
	}
}

/* A dump sets a default last, and only that ties a worker's copy to it. */
static bool
awaits_default(Oid relid, int16 attnum)
{
	FormData_pg_attribute attribute;

	return sl_is_restoring() && sl_read_attribute(relid, attnum, &attribute) &&
		   !attribute.atthasdef && !attribute.attidentity &&
		   get_typdefault(attribute.atttypid) == NULL;
}

/*
 * Makes a column's label say what its sequence is.  Returns the label, which
 * may be reaching the workers now even if it is not new, as with a table that
 * had it from a dump.  A table that is not Citus's has none.  A label that
 * cannot be sent stays as it is, which lets health see that.  "changed" is the
 * table or that sequence.
 */
static const char *
publish(Oid relid, int16 attnum, bool is_citus_table, Oid changed)
{
	const char *label =
		is_citus_table ? sl_citus_label_for(relid, attnum) : NULL;
	Oid role;

	if (!sl_citus_is_on("citus.enable_ddl_propagation") ||
		!sl_citus_is_on("citus.enable_metadata_sync"))
		return NULL;
	if (sl_citus_has_label(relid, attnum, label))
		return label;
	if (label != NULL && awaits_default(relid, attnum))
		return NULL;
	if (!OidIsValid(role = sl_citus_sender_for(relid, changed)))
	{
		if (changed != relid)
			aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE,
						   get_rel_name(relid));
		return NULL;
	}
	if (is_citus_table && !sl_citus_all_have_tables())
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"cannot send the access method for table \"%s\" to the workers",
				get_rel_name(relid)),
			errdetail(
				"Citus sends it to all of them, and one has no metadata."),
			errhint(
				"Run start_metadata_sync_to_all_nodes(), or keep the sequence builtin."));
	sl_citus_send(
		role, psprintf("SECURITY LABEL FOR " SL_NAME " ON COLUMN %s.%s IS %s",
					   sl_relation_name(relid),
					   quote_identifier(get_attname(relid, attnum, false)),
					   label ? quote_literal_cstr(label) : "NULL"));
	return label;
}

#define LOOSE_DETAIL                                                          \
	"Other nodes have copies of it, but no column of a Citus table carries its method to them."

/* Would copies that no label reaches break its method's promise? */
static bool
is_loose(Oid sequence)
{
	List *columns;
	ListCell *cell;

	if (!sl_citus_needs_node_ids(sl_sequence_method(sequence)) &&
		!has_store(sequence))
		return false;
	columns = sl_citus_columns_of(sequence);
	foreach(cell, columns)
	{
		const SequenceAmColumn *column = &((SlColumn *) lfirst(cell))->column;

		if (sl_citus_sequence_of(column->relid, column->attnum) == sequence)
			return false;
	}
	return columns != NIL || sl_citus_has_loose_copies(sequence);
}

/* Sees to a changed relation.  True if node ids matter to it. */
static bool
publish_relation(Oid relid, LOCKMODE table_lock)
{
	bool needs_ids = false;
	ListCell *cell;

	if (get_rel_relkind(relid) == RELKIND_SEQUENCE)
	{
		if (sl_holds_lock(relid, SL_ALTER_LOCK, true) && is_loose(relid))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg(
					"sequence \"%s\" cannot have access method \"%s\" on the coordinator alone",
					get_rel_name(relid), sl_sequence_method(relid)),
				errdetail(LOOSE_DETAIL),
				errhint("Call nextval in the default of such a column."));
		foreach(cell, sl_holds_lock(relid, SL_LABEL_LOCK, true) ?
						  sl_citus_columns_of(relid) :
						  NIL)
		{
			const SequenceAmColumn *column =
				&((SlColumn *) lfirst(cell))->column;

			refuse_store(relid, column->relid);
			needs_ids |= sl_citus_needs_node_ids(
				publish(column->relid, column->attnum, true, relid));
		}
	}
	else if (sl_holds_lock(relid, table_lock, true))
	{
		bool is_citus_table = sl_citus_has_table(relid);

		if (is_citus_table)
			refuse_stores(relid);
		refuse_counters(relid);
		foreach(cell, sl_citus_attnums(relid))
			needs_ids |= sl_citus_needs_node_ids(
				publish(relid, lfirst_int(cell), is_citus_table, relid));
	}
	return needs_ids;
}

/* Has any sequence of Citus's tables a method that needs node ids? */
static bool
any_needs_node_ids(void)
{
	ListCell *cell;

	foreach(cell, sl_sequences_in(InvalidOid))
	{
		if (sl_citus_needs_node_ids(sl_sequence_method(lfirst_oid(cell))) &&
			sl_citus_columns_of(lfirst_oid(cell)) != NIL)
			return true;
	}
	return false;
}

/*
 * Takes the relations that the committing transaction has changed.
 *
 * VACUUM and CREATE INDEX CONCURRENTLY commit too, and we must run no command
 * in their midst.  They hold the same weak lock as SECURITY LABEL does.
 */
void
sl_citus_publish(const List *changed, bool has_set_labels)
{
	bool needs_ids = false;
	ListCell *cell;

	foreach(cell, changed)
		needs_ids |= publish_relation(lfirst_oid(cell),
									  has_set_labels ? SL_LABEL_LOCK :
													   ShareRowExclusiveLock);
	if (needs_ids ||
		(list_member_oid(changed, sl_citus_catalog("pg_dist_node")) &&
		 any_needs_node_ids()))
		sl_citus_require_node_ids(needs_ids);
}

/* Nothing keeps setval, or a draw, from taking the coordinator there. */
static void
check_range(const SequenceAmCheckup *checkup)
{
	int32 group = sl_citus_group_ahead(checkup->position);

	if (checkup->has_position && group > 0 &&
		checkup->position > group * SL_CITUS_RANGE)
		checkup->report(
			checkup, "nodes_disagree",
			psprintf(
				"It is at %lld, in the range of group %d, whose worker draws the same ids.",
				(long long) checkup->position, group),
			NULL);
}

/* The check of health */
void
sl_citus_check(const SequenceAmCheckup *checkup)
{
	Oid sequence = checkup->options->relid;
	List *columns = sl_citus_columns_of(sequence);
	bool is_worker = sl_citus_group() != 0;
	ListCell *cell;

	foreach(cell, columns)
	{
		if (sl_citus_label_is_true(lfirst(cell)))
			continue;
		checkup->report(checkup, "nodes_disagree",
						psprintf("Other nodes may not have its method, %s.",
								 checkup->method),
						is_worker || has_store(sequence) ?
							NULL :
							psprintf("ALTER SEQUENCE %s SET ACCESS METHOD %s;",
									 checkup->sequence, checkup->method));
		return;
	}
	if (!is_worker && is_loose(sequence))
		checkup->report(checkup, "nodes_disagree", LOOSE_DETAIL, NULL);
	if (columns == NIL)
		return;
	if (sl_citus_needs_node_ids(sl_sequence_method(sequence)))
		sl_citus_check_node_ids(checkup);
	else if (!is_worker)
		check_range(checkup);
}
