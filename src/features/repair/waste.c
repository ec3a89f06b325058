/*-------------------------------------------------------------------------
 *
 * waste.c
 *	  Why a sequence has issued far more ids than there are rows
 *
 * That is the usual trace of upserts, for which seqlocal.reuse_on_conflict is
 * the cure.  But it takes back no id that somebody's code may have seen, and
 * recommending it would then mislead.  features/upserts/exposure.c decides
 * that for each statement.  Here we look for the causes that the catalogs
 * show.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/objectaddress.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_policy.h"
#include "utils/builtins.h"

#include "core/columns/plain.h"
#include "core/columns/replacing.h"
#include "core/columns/series.h"
#include "features/repair/waste.h"
#include "lib/catalog.h"

#define IDS_PER_ROW_IF_WASTED 4

/* Says what sees a column's value before a conflict is found, or is NULL. */
static const char *
find_cause(const SlColumn *column)
{
	ListCell *cell;

	foreach(cell, sl_insert_triggers(column->column.relid))
	{
		const SlInsertTrigger *trigger = lfirst(cell);

		if (trigger->is_before)
			return psprintf(
				"trigger %s on %s fires before each INSERT. Let it fire on UPDATE alone, if a default can do the rest",
				quote_identifier(trigger->name),
				sl_relation_name(column->column.relid));
	}
	foreach(cell, column->dependents)
	{
		Form_pg_depend row = lfirst(cell);
		ObjectAddress object = {row->classid, row->objid, 0};
		const char *name;

		if ((row->classid == ConstraintRelationId ||
			 row->classid == RelationRelationId ||
			 row->classid == PolicyRelationId ||
			 row->classid == AttrDefaultRelationId) &&
			sl_calls_function(row->classid, row->objid) &&
			(name = getObjectDescription(&object, true)) != NULL)
			return psprintf("%s may pass them to a function", name);
	}
	return NULL;
}

/*
 * Returns a sentence or two, or an empty string.  The number of rows is the
 * planner's estimate or that of the statistics, which anybody may see.
 */
const char *
sl_remark_on_waste(const SlSequenceInfo *info, const List *columns)
{
	double ids = sl_distance(info->options.start, info->position.last_value) /
				 sl_stride(info->options.increment);
	double rows = 0;
	bool has_table = false;
	const char *cause = NULL;
	const char *advice =
		"If upserts draw them, see seqlocal.reuse_on_conflict";
	ListCell *cell;

	foreach(cell, columns)
	{
		const SlColumn *fed = lfirst(cell);
		FormData_pg_class class;

		if (fed->link != SL_DIRECT ||
			!sl_read_class(fed->column.relid, &class) ||
			class.relkind != RELKIND_RELATION)
			continue;

		/* Its rows are not counted here, and its upserts give nothing back. */
		if (!sl_table_is_plain(class.oid))
			return "";
		has_table = true;
		rows +=
			Max(class.reltuples,
				DatumGetInt64(DirectFunctionCall1(
					pg_stat_get_live_tuples, ObjectIdGetDatum(class.oid))));
		if (cause == NULL)
			cause = find_cause(fed);
	}
	if (!has_table || ids < IDS_PER_ROW_IF_WASTED * (rows + 100))
		return "";

	if (cause != NULL)
		advice = psprintf("Upserts cannot give ids back, because %s", cause);
	return psprintf(" It has issued %.0f ids for about %.0f rows. %s.", ids,
					rows, advice);
}
