/*-------------------------------------------------------------------------
 *
 * search.c
 *	  The searches through all the catalogs that a plan needs
 *
 * These take time by the size of the database, and not of the plan.  So
 * whoever must hold its locks briefly makes them beforehand.  The results are
 * used if no catalog has changed since, as the server's invalidations tell.
 * The plan is then the same too.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "storage/sinval.h"
#include "utils/inval.h"
#include "utils/memutils.h"

#include "features/widen/search.h"

typedef struct SlSearches
{
	MemoryContext context;
	uint64
		invalidations; /* how many this backend had got before the searches */
	SPITupleTable *results[SL_SEARCH_KINDS];
} SlSearches;

static SPITupleTable *
search_functions(const SlWidening *plan)
{
	Oid types[] = {OIDARRAYOID, OIDARRAYOID, OIDARRAYOID,
				   OIDARRAYOID, OIDARRAYOID, OIDARRAYOID};
	List *tables = NIL;
	List *columns = NIL;
	ListCell *cell;

	foreach(cell, plan->columns)
	{
		const SlWideColumn *column = lfirst(cell);

		if (!column->is_narrow)
			continue;
		tables = lappend_oid(tables, column->class.oid);
		columns = lappend_oid(columns, column->attribute.attnum);
	}
	return sl_widen_ask(
		"SELECT * FROM seqlocal_internal.widen_functions($1, $2, $3, $4, $5, $6)",
		lengthof(types), types,
		(Datum[]){sl_widen_oid_array(sl_widen_retyped_relations(plan)),
				  sl_widen_oid_array(tables), sl_widen_oid_array(columns),
				  sl_widen_oid_array(plan->row_types),
				  sl_widen_oid_array(plan->row_functions),
				  sl_widen_oid_array(plan->request->schemas)});
}

static SPITupleTable *
search(const SlWidening *plan, SlSearchKind kind)
{
	const SlRequest *request = plan->request;

	switch (kind)
	{
		case SL_SEARCH_UNTIED:
			return sl_widen_ask(
				"SELECT * FROM seqlocal_internal.widen_untied($1, $2) WHERE function <> ALL ($3)",
				3, (Oid[]){OIDOID, OIDARRAYOID, OIDARRAYOID},
				(Datum[]){ObjectIdGetDatum(request->sequence),
						  sl_widen_oid_array(request->schemas),
						  sl_widen_oid_array(request->reviewed)});
		case SL_SEARCH_QUOTING_RULES:
			return sl_widen_ask(
				"SELECT * FROM seqlocal_internal.widen_quoting_rules($1)", 1,
				(Oid[]){OIDARRAYOID},
				(Datum[]){sl_widen_oid_array(plan->row_types)});
		case SL_SEARCH_OID_COLUMNS:
			return sl_widen_ask(
				"SELECT * FROM seqlocal_internal.widen_oid_columns()", 0, NULL,
				NULL);
		default:
			return search_functions(plan);
	}
}

static bool
is_current(const SlSearches *searches, SlSearchKind kind)
{
	AcceptInvalidationMessages();
	return searches != NULL && searches->results[kind] != NULL &&
		   searches->invalidations == SharedInvalidMessageCounter;
}

/* The rows are not the caller's to free. */
SPITupleTable *
sl_widen_search(const SlWidening *plan, SlSearchKind kind)
{
	const SlSearches *searches = plan->request->searches;

	return is_current(searches, kind) ? searches->results[kind] :
										search(plan, kind);
}

/* For a request, in memory that lasts as long as that */
SlSearches *
sl_widen_new_searches(void)
{
	SlSearches *searches = palloc0(sizeof(SlSearches));

	searches->context = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal widen searches", ALLOCSET_SMALL_SIZES);
	return searches;
}

static SPITupleTable *
copy_rows(const SPITupleTable *rows, MemoryContext context)
{
	MemoryContext caller = MemoryContextSwitchTo(context);
	SPITupleTable *copy = palloc(sizeof(SPITupleTable));

	*copy = (SPITupleTable){.tupdesc = CreateTupleDescCopy(rows->tupdesc),
							.vals = palloc(rows->numvals * sizeof(HeapTuple)),
							.numvals = rows->numvals};
	for (uint64 i = 0; i < rows->numvals; i++)
		copy->vals[i] = heap_copytuple(rows->vals[i]);
	MemoryContextSwitchTo(caller);
	return copy;
}

/*
 * Plans without a lock, makes the searches unless they are current, and
 * returns the plan.
 */
SlWidening *
sl_widen_search_ahead(const SlRequest *request)
{
	SlSearches *searches = request->searches;
	SlWidening *plan;

	if (is_current(searches, SL_SEARCH_KINDS - 1))
		return sl_widen_plan(request);
	memset(searches->results, 0, sizeof(searches->results));
	MemoryContextReset(searches->context);
	searches->invalidations = SharedInvalidMessageCounter;
	plan = sl_widen_plan(request);
	for (SlSearchKind kind = 0; kind < SL_SEARCH_KINDS; kind++)
		searches->results[kind] =
			copy_rows(search(plan, kind), searches->context);
	return plan;
}
