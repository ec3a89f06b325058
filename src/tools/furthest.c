/*-------------------------------------------------------------------------
 *
 * furthest.c
 *	  Reading the furthest value of a column, for catch_up and health
 *
 * A superuser runs those functions over everybody's tables.  Planning a query
 * can call functions that the table's owner wrote, as in the predicate of an
 * index, and would call them with the superuser's privileges.  So the query is
 * planned as the owner, under the restrictions that ANALYZE imposes.  It is
 * analyzed and run as the caller, whose privileges and row security therefore
 * count, and running it calls only the server's own functions.
 *
 * For the same reason the caller must have no say in the query.  It is written
 * here, and the SQL definition pins search_path.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_type.h"
#include "executor/tstoreReceiver.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "compat.h"

PG_FUNCTION_INFO_V1(seqlocal_read_furthest);

/* The column as a number.  Text that is no integer counts as null. */
static char *
write_operand(Relation rel, const char *name)
{
	AttrNumber attnum = get_attnum(RelationGetRelid(rel), name);
	const char *column = quote_identifier(name);
	Oid type;
	char category;
	bool preferred;

	if (attnum <= 0)
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
				errmsg("column \"%s\" of relation \"%s\" does not exist", name,
					   RelationGetRelationName(rel)));
	if (TupleDescAttr(RelationGetDescr(rel), attnum - 1)->attgenerated)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("column \"%s\" is a generated column", name));

	type = getBaseType(get_atttype(RelationGetRelid(rel), attnum));
	if (type == INT2OID || type == INT4OID || type == INT8OID ||
		type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID)
		return pstrdup(column);

	get_type_category_preferred(type, &category, &preferred);
	if (category != TYPCATEGORY_STRING)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("column \"%s\" holds neither numbers nor text", name));
	return psprintf("CASE WHEN %1$s::text COLLATE \"C\" ~ '^-?[0-9]{1,19}$' "
					"THEN %1$s::text::numeric END",
					column);
}

/* Numbers go through text because a cast from real keeps only six digits. */
static char *
write_query(Relation rel, const char *column, int64 first, int64 last,
			int64 step)
{
	char *operand = write_operand(rel, column);
	StringInfoData query;

	initStringInfo(&query);
	appendStringInfo(
		&query,
		"SELECT %s(%s)::text::numeric FROM %s %s WHERE %s BETWEEN "
		"'%lld'::bigint AND '%lld'::bigint",
		step > 0 ? "max" : "min", operand,
		rel->rd_rel->relkind == RELKIND_PARTITIONED_TABLE ? "" : "ONLY",
		quote_qualified_identifier(
			get_namespace_name(RelationGetNamespace(rel)),
			RelationGetRelationName(rel)),
		operand, (long long) Min(first, last), (long long) Max(first, last));
	if (step != 1 && step != -1)
		appendStringInfo(&query, " AND (%s::text::numeric - %lld) %% %lld = 0",
						 operand, (long long) first, (long long) step);
	return query.data;
}

static PlannedStmt *
plan_as_owner(Relation rel, const char *source)
{
	List *queries = pg_analyze_and_rewrite_fixedparams(
		linitial(pg_parse_query(source)), source, NULL, 0, NULL);
	const Query *query = linitial(queries);
	PlannedStmt *plan;
	Oid user;
	int context;
	int level;

	/* Our lock does not keep the schema from being renamed. */
	if (linitial_node(RangeTblEntry, query->rtable)->relid !=
		RelationGetRelid(rel))
		ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
				errmsg("table \"%s\" was renamed concurrently",
					   RelationGetRelationName(rel)));

	GetUserIdAndSecContext(&user, &context);
	SetUserIdAndSecContext(rel->rd_rel->relowner,
						   context | SECURITY_RESTRICTED_OPERATION);
	level = NewGUCNestLevel();
	plan = linitial(pg_plan_queries(queries, source, 0, NULL));
	AtEOXact_GUC(false, level);
	SetUserIdAndSecContext(user, context);
	return plan;
}

/*
 * Returns the query's one value.  The snapshot is taken after every wait for a
 * lock, because to an older one a table rewritten meanwhile looks empty.
 */
static Datum
run(PlannedStmt *plan, const char *source, bool *isnull)
{
	Tuplestorestate *store = tuplestore_begin_heap(false, false, work_mem);
	DestReceiver *dest = CreateDestReceiver(DestTuplestore);
	TupleTableSlot *slot;
	QueryDesc *query;
	Datum value;

	SetTuplestoreDestReceiverParams(dest, store, CurrentMemoryContext, false,
									NULL, NULL);
	PushActiveSnapshot(GetTransactionSnapshot());
	query = CreateQueryDesc(plan, source, GetActiveSnapshot(), InvalidSnapshot,
							dest, NULL, NULL, 0);
	ExecutorStart(query, 0);
	sl_executor_run_all(query);
	ExecutorFinish(query);

	slot = MakeSingleTupleTableSlot(query->tupDesc, &TTSOpsMinimalTuple);
	if (!tuplestore_gettupleslot(store, true, false, slot))
		elog(ERROR, "aggregate returned no row");
	value = slot_getattr(slot, 1, isnull);
	if (!*isnull)
		value = datumCopy(value, false, -1);
	ExecDropSingleTupleTableSlot(slot);
	tuplestore_end(store);

	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	return value;
}

/*
 * Takes a table, a column's name, and first, last and step.  Returns the last
 * of first, first + step, ... last that the column holds.  A table that has
 * been dropped holds none.
 */
Datum
seqlocal_read_furthest(PG_FUNCTION_ARGS)
{
	Relation rel = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
	char *source;
	Datum value;

	if (rel == NULL)
		PG_RETURN_NULL();
	if (rel->rd_rel->relkind != RELKIND_RELATION &&
		rel->rd_rel->relkind != RELKIND_PARTITIONED_TABLE &&
		rel->rd_rel->relkind != RELKIND_FOREIGN_TABLE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("\"%s\" is not a table", RelationGetRelationName(rel)));

	source = write_query(rel, NameStr(*PG_GETARG_NAME(1)), PG_GETARG_INT64(2),
						 PG_GETARG_INT64(3), PG_GETARG_INT64(4));
	value = run(plan_as_owner(rel, source), source, &fcinfo->isnull);
	relation_close(rel, NoLock);
	return value;
}
