/*-------------------------------------------------------------------------
 *
 * search.c
 *	  The searches through all the catalogs that a plan needs
 *
 * These take time by the size of the database, and not of the plan.  So
 * whoever must hold its locks briefly makes them just before.  The results are
 * used unless a function, a rule or one of the plan's relations has changed
 * since.  The rest is not locked, and could as well change a moment later.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "storage/sinval.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "features/widen/search.h"
#include "lib/compat.h"
#include "lib/invalidation.h"

typedef struct SlSearches
{
	MemoryContext context;
	SPITupleTable *results[SL_SEARCH_KINDS];
	List *row_types;	  /* of the plan that they were made for */
	long milliseconds;	  /* that they took */
	uint64 invalidations; /* how many this backend had got before them */
} SlSearches;

/* For the latest searches in this backend */
static List *watched_relations = NIL;
static bool are_outdated = true;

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

/* The rows are not the caller's to free. */
SPITupleTable *
sl_widen_search(const SlWidening *plan, SlSearchKind kind)
{
	return plan->searches != NULL ? plan->searches->results[kind] :
									search(plan, kind);
}

static void
catalog_changed(Datum arg, SlCacheId cache, uint32 hash)
{
	are_outdated = true;
}

static void
relation_changed(Oid relid)
{
	are_outdated = are_outdated || !OidIsValid(relid) ||
				   list_member_oid(watched_relations, relid);
}

/* For a call, in memory that lasts as long as that */
SlSearches *
sl_widen_new_searches(void)
{
	static bool has_callbacks = false;
	SlSearches *searches = palloc0(sizeof(SlSearches));

	if (!has_callbacks)
	{
		CacheRegisterSyscacheCallback(PROCOID, catalog_changed, 0);
		CacheRegisterSyscacheCallback(RULERELNAME, catalog_changed, 0);
		sl_on_relation_change(relation_changed);
		has_callbacks = true;
	}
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

static bool
fits(const SlSearches *searches, const SlWidening *plan)
{
	return !are_outdated && searches->results[SL_SEARCH_KINDS - 1] != NULL &&
		   equal(searches->row_types, plan->row_types);
}

/* Searches for a plan that was made without a lock, unless nothing is new. */
void
sl_widen_search_ahead(SlSearches *searches, const SlWidening *plan)
{
	TimestampTz start = GetCurrentTimestamp();
	List *relids = sl_widen_changed_relations(plan);
	List *before = watched_relations;
	MemoryContext caller;

	AcceptInvalidationMessages();
	if (fits(searches, plan) &&
		searches->invalidations == SharedInvalidMessageCounter)
		return;
	MemoryContextReset(searches->context);
	*searches = (SlSearches){.context = searches->context,
							 .invalidations = SharedInvalidMessageCounter};
	caller = MemoryContextSwitchTo(searches->context);
	searches->row_types = list_copy(plan->row_types);
	MemoryContextSwitchTo(TopMemoryContext);
	watched_relations = list_copy(relids);
	list_free(before);
	MemoryContextSwitchTo(caller);

	are_outdated = false;
	for (SlSearchKind kind = 0; kind < SL_SEARCH_KINDS; kind++)
		searches->results[kind] =
			copy_rows(search(plan, kind), searches->context);
	searches->milliseconds =
		TimestampDifferenceMilliseconds(start, GetCurrentTimestamp());
}

/*
 * Has a plan that was made under its locks use the results, if they fit it.
 * Returns how many ms it can be expected to spend on searches.
 */
long
sl_widen_use_searches(const SlSearches *searches, SlWidening *plan)
{
	AcceptInvalidationMessages();
	if (!fits(searches, plan))
		return searches->milliseconds;
	plan->searches = searches;
	return 0;
}
