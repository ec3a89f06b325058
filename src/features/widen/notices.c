/*-------------------------------------------------------------------------
 *
 * notices.c
 *	  What a user should know before widening
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_type.h"
#include "optimizer/plancat.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/rel.h"

#include "core/columns/untied.h"
#include "features/widen/plan.h"
#include "lib/catalog.h"
#include "lib/run.h"

/* What a column can add to a row, by its size and its alignment */
#define GROWTH 8

/* Points out a column that may belong in "also", unless that is known. */
static List *
suggest(const SlWidening *plan, List *suggested, SequenceAmColumn column,
		const char *evidence)
{
	String *name = makeString(sl_column_name(&column));

	if (sl_widen_column(plan, column.relid, column.attnum) != NULL ||
		list_member(suggested, name))
		return suggested;
	ereport(NOTICE,
			errmsg("column %s may hold these ids, but has no foreign key",
				   strVal(name)),
			errdetail_internal("%s", evidence),
			errhint("If it does, name it in \"also\"."));
	return lappend(suggested, name);
}

/* We have tables locked, so one that is busy is passed over. */
static List *
suggest_by_values(const SlWidening *plan)
{
	Oid sequence = plan->request->sequence;
	SlUntiedSearch search = {CurrentMemoryContext};
	int level = NewGUCNestLevel();
	List *suggested = NIL;
	SlSequenceInfo info;
	int unread;
	ListCell *cell;

	sl_stop_waiting();
	if (sl_info_read(&info, sequence, SL_POSITION_IF_FREE) &&
		info.has_position)
	{
		foreach(cell, sl_find_untied(&search, &info,
									 sl_columns_fed_by(sequence), &unread))
		{
			const SlUntied *untied = lfirst(cell);

			suggested = suggest(
				plan, suggested, untied->column->column,
				psprintf(
					"Its values reach %lld, just below the sequence's position.",
					(long long) untied->top));
		}
	}
	AtEOXact_GUC(false, level);
	return suggested;
}

/*
 * Values tell only once a column is nearly full, and a key may be widened
 * earlier.
 */
static void
suggest_by_names(const SlWidening *plan, List *suggested)
{
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);
		SPITupleTable *rows;

		if (!column->holds_ids || column->attribute.attinhcount > 0)
			continue;
		rows = sl_widen_ask_about(
			"SELECT * FROM seqlocal_internal.widen_lookalikes($2, $3)",
			&column->address, false);
		for (uint64 i = 0; i < rows->numvals; i++)
			suggested =
				suggest(plan, suggested,
						(SequenceAmColumn){
							DatumGetObjectId(sl_widen_field(rows, i, 1)),
							DatumGetInt16(sl_widen_field(rows, i, 2))},
						"Its name suggests that.");
	}
}

static int64
size_of(PGFunction measure, Oid relid)
{
	return DatumGetInt64(
		DirectFunctionCall1(measure, ObjectIdGetDatum(relid)));
}

static char *
pretty(int64 bytes)
{
	return TextDatumGetCString(
		DirectFunctionCall1(pg_size_pretty, Int64GetDatum(bytes)));
}

/* Any integer column of a materialized view may be one that changes. */
static int
growth_of(const SlWidening *plan, Relation table)
{
	int growth = 0;

	for (int i = 0; i < RelationGetDescr(table)->natts; i++)
	{
		Form_pg_attribute attribute =
			TupleDescAttr(RelationGetDescr(table), i);
		const SlWideColumn *column =
			sl_widen_column(plan, RelationGetRelid(table), attribute->attnum);

		if (table->rd_rel->relkind == RELKIND_MATVIEW ?
				sl_is_narrow_integer(attribute->atttypid) :
				column != NULL && column->is_narrow)
			growth += GROWTH;
	}
	return growth;
}

/*
 * Gives each table's size, and the room that the copies need.  The old files
 * stay until the commit, and each index is sorted in files of its own size.
 * The number of rows is the planner's estimate.
 */
static void
report_sizes(const SlWidening *plan)
{
	int64 total = 0;
	int64 sorting = 0;
	ListCell *cell;
	ListCell *inner;

	foreach(cell, plan->stored)
	{
		Relation table = table_open(lfirst_oid(cell), NoLock);
		int64 size = size_of(pg_total_relation_size, lfirst_oid(cell));
		int64 copy = size;
		BlockNumber pages;
		double rows;
		double visible;

		estimate_rel_size(table, NULL, &pages, &rows, &visible);
		copy += (int64) rows * growth_of(plan, table);
		foreach(inner, RelationGetIndexList(table))
		{
			copy += (int64) rows * GROWTH;
			sorting = Max(sorting, size_of(pg_table_size, lfirst_oid(inner)) +
									   (int64) rows * GROWTH);
		}
		total += copy;
		ereport(NOTICE,
				errmsg("%s takes %s with its indexes, and its copy up to %s",
					   sl_relation_name(lfirst_oid(cell)), pretty(size),
					   pretty(copy)));
		table_close(table, NoLock);
	}
	if (total > 0)
		ereport(NOTICE,
				errmsg("widening needs about %s of free disk space",
					   pretty(total + sorting)),
				errdetail("It also writes up to %s of WAL.", pretty(total)));
}

/* Points out the logical replication that the change would stop. */
void
sl_widen_report_replication(const SlWidening *plan)
{
	SPITupleTable *rows = sl_widen_ask(
		"SELECT * FROM seqlocal_internal.widen_replication($1)", 1,
		(Oid[]){OIDARRAYOID},
		(Datum[]){sl_widen_oid_array(sl_widen_retyped_relations(plan))});

	for (uint64 i = 0; i < rows->numvals; i++)
		ereport(NOTICE, errmsg_internal("%s", sl_widen_text(rows, i, 1)),
				errdetail_internal("%s", sl_widen_text(rows, i, 2)));
}

/* Gives all these notices. */
void
sl_widen_advise(const SlWidening *plan)
{
	suggest_by_names(plan, suggest_by_values(plan));
	report_sizes(plan);
	sl_widen_report_replication(plan);
}
