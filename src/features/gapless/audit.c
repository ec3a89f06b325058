/*-------------------------------------------------------------------------
 *
 * audit.c
 *	  Which numbers of each scope are missing, and which are repeated
 *
 * The numbers of all bound tables and the counters go through one sort, which
 * spills to disk beyond work_mem.  So memory grows only with the list of what
 * is wrong in one scope.
 *
 * A number is missing if the sequence has passed it on its way from START to
 * the scope's counter or furthest row, and no row holds it.
 *
 * Rows and counters commit together, and are read with one snapshot.  The
 * position of nextval is on the page, and is read before that is taken.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_operator.h"
#include "access/relation.h"
#include "access/xlog.h"
#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"
#include "utils/typcache.h"

#include "core/columns/reader.h"
#include "core/page/stats.h"
#include "features/gapless/audit.h"
#include "features/gapless/counter_rows.h"
#include "features/gapless/next_in.h"
#include "features/gapless/rows.h"
#include "features/gapless/tables.h"
#include "lib/arguments.h"
#include "lib/compat.h"

PG_FUNCTION_INFO_V1(seqlocal_audit);

/* The columns of the sort */
enum
{
	SCOPE,
	NUMBER,
	IS_COUNTER,
	NUM_COLUMNS
};

typedef struct Job
{
	SequenceAmState options;
	Tuplesortstate *sort;
	TupleTableSlot *in;
	TupleTableSlot *out;

	/* The present scope, and the next number that it should have */
	SlAudit audit;
	int64 expected;
	bool is_exhausted;
} Job;

static void
begin_sort(Job *job)
{
	const TypeCacheEntry *bigint =
		lookup_type_cache(INT8OID, TYPECACHE_LT_OPR | TYPECACHE_GT_OPR);
	TupleDesc columns = BuildDescFromLists(
		list_make3(makeString("scope"), makeString("number"),
				   makeString("is_counter")),
		list_make3_oid(TEXTOID, INT8OID, BOOLOID), list_make3_int(-1, -1, -1),
		list_make3_oid(C_COLLATION_OID, InvalidOid, InvalidOid));

	job->in = MakeSingleTupleTableSlot(columns, &TTSOpsVirtual);
	job->out = MakeSingleTupleTableSlot(columns, &TTSOpsMinimalTuple);
	job->sort = tuplesort_begin_heap(
		columns, 2, (AttrNumber[]){SCOPE + 1, NUMBER + 1},
		(Oid[]){TextLessOperator,
				job->options.increment > 0 ? bigint->lt_opr : bigint->gt_opr},
		(Oid[]){C_COLLATION_OID, InvalidOid}, (bool[]){true, false}, work_mem,
		NULL, TUPLESORT_NONE);
}

static void
add_to_sort(Job *job, const char *scope, int64 number, bool is_counter)
{
	text *copy = cstring_to_text(scope ? scope : "");

	ExecClearTuple(job->in);
	job->in->tts_values[SCOPE] = PointerGetDatum(copy);
	job->in->tts_values[NUMBER] = Int64GetDatum(number);
	job->in->tts_values[IS_COUNTER] = BoolGetDatum(is_counter);
	job->in->tts_isnull[SCOPE] = scope == NULL;
	job->in->tts_isnull[NUMBER] = job->in->tts_isnull[IS_COUNTER] = false;
	tuplesort_puttupleslot(job->sort, ExecStoreVirtualTuple(job->in));
	pfree(copy);
}

static bool
add_counter(const SlCounterRow *row, void *job)
{
	add_to_sort(job, row->scope, row->value, true);
	return true;
}

/* Privileges come first, so that a role cannot lock what it may not read. */
static void
require_access(const SlBoundColumn *bound)
{
	SlObstacle obstacle = sl_check_column_access(bound->column);

	if (obstacle != SL_NO_OBSTACLE)
		ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
				errmsg("permission denied to audit column %s",
					   sl_column_name(&sl_root_of(bound->column)->column)),
				errdetail_internal("%s", sl_describe_obstacle(obstacle)));
}

/*
 * Locks the tables that have rows, and returns their columns.  They stay
 * locked, since a rewrite would hide rows from our snapshot.
 */
static List *
lock_tables(const SlBinding *binding, Oid only_table)
{
	List *locked = NIL;
	ListCell *cell;

	foreach(cell, binding->columns)
	{
		SlBoundColumn *bound = lfirst(cell);

		if (!bound->is_shown || !sl_holds_rows(bound->column) ||
			(OidIsValid(only_table) && bound->relid != only_table))
			continue;
		if (!OidIsValid(only_table))
			require_access(bound);
		LockRelationOid(bound->relid, AccessShareLock);
		sl_require_readable(binding->sequence, bound);
		if (sl_describe_bound(bound) != NULL)
			locked = lappend(locked, bound);
	}
	return locked;
}

static void
add_rows(Job *job, SlBoundColumn *bound, Snapshot snapshot)
{
	Relation rel = relation_open(bound->relid, NoLock);
	SlRows rows;

	if (!RelationIsPermanent(rel) && RecoveryInProgress())
		ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("cannot audit unlogged table \"%s\" on a standby",
					   RelationGetRelationName(rel)));
	sl_all_rows(&rows, bound, rel, snapshot);
	while (sl_next_row(&rows))
		add_to_sort(job, rows.scope, rows.number, false);
	sl_end_rows(&rows);
	relation_close(rel, NoLock);
}

/* A range cannot name the number after the highest bigint. */
static void
print_last_range(SlRanges *ranges)
{
	int64 high = Max(ranges->from, ranges->to);

	if (ranges->count == 0)
		return;
	appendStringInfo(&ranges->text, "%s[%lld,",
					 ranges->text.len > 0 ? "," : "",
					 (long long) Min(ranges->from, ranges->to));
	if (high < PG_INT64_MAX)
		appendStringInfo(&ranges->text, "%lld", (long long) high + 1);
	appendStringInfoChar(&ranges->text, ')');
}

static void
add_range(SlRanges *ranges, int64 from, int64 to, uint64 count)
{
	if (ranges->count == 0)
		ranges->first = ranges->from = from;
	else if (sl_distance(ranges->to, from) > 1)
	{
		print_last_range(ranges);
		ranges->from = from;
	}
	ranges->to = to;
	ranges->count += count;
}

/* Notes as missing what the scope should have up to a number. */
static void
pass(Job *job, int64 number, bool is_in_row)
{
	const SequenceAmState *options = &job->options;
	int64 step = options->increment;
	uint64 steps;
	uint64 missing;

	if (job->is_exhausted || sl_is_beyond(step, job->expected, number) ||
		sl_is_beyond(step, number, sl_limit_of(options)))
		return;
	steps = sl_distance(job->expected, number) / sl_stride(step);
	missing = steps + (!is_in_row || sequence_am_step(options, job->expected,
													  steps) != number);
	if (missing > 0)
		add_range(&job->audit.missing, job->expected,
				  sequence_am_step(options, job->expected, missing - 1),
				  missing);
	job->is_exhausted = pg_add_s64_overflow(
		sequence_am_step(options, job->expected, steps), step, &job->expected);
}

static void
count_row(Job *job, int64 number)
{
	SlAudit *audit = &job->audit;

	if (audit->rows == 0)
		audit->first_number = number;
	else if (number == audit->last_number &&
			 (audit->repeated.count == 0 || audit->repeated.to != number))
		add_range(&audit->repeated, number, number, 1);
	audit->last_number = number;
	audit->rows++;
	pass(job, number, true);
}

static bool
next_in_order(Job *job)
{
	CHECK_FOR_INTERRUPTS();
	if (!tuplesort_gettupleslot(job->sort, true, false, job->out, NULL))
		return false;
	slot_getallattrs(job->out);
	return true;
}

static bool
has_scope(const TupleTableSlot *slot, const char *scope)
{
	const text *found = (text *) DatumGetPointer(slot->tts_values[SCOPE]);

	if (scope == NULL || slot->tts_isnull[SCOPE])
		return scope == NULL && slot->tts_isnull[SCOPE];
	return VARSIZE_ANY_EXHDR(found) == strlen(scope) &&
		   memcmp(VARDATA_ANY(found), scope, strlen(scope)) == 0;
}

/* Reads the scope that the sort has come to, and says if another follows. */
static bool
read_scope(Job *job)
{
	SlAudit *audit = &job->audit;
	const Datum *values = job->out->tts_values;
	const char *resolved;
	bool has_more;

	*audit = (SlAudit){job->out->tts_isnull[SCOPE] ?
						   NULL :
						   TextDatumGetCString(values[SCOPE])};
	initStringInfo(&audit->missing.text);
	initStringInfo(&audit->repeated.text);
	job->expected = job->options.start;
	job->is_exhausted = false;
	do
	{
		if (!DatumGetBool(values[IS_COUNTER]))
			count_row(job, DatumGetInt64(values[NUMBER]));
		else
		{
			audit->has_counter = true;
			audit->counter = DatumGetInt64(values[NUMBER]);
		}
	} while ((has_more = next_in_order(job)) &&
			 has_scope(job->out, audit->scope));

	resolved = audit->scope;
	audit->is_bound =
		audit->rows > 0 ||
		(sl_resolve_scope(sl_binding_of(job->options.relid), &resolved) &&
		 sl_compare_scopes(resolved, audit->scope) == 0);
	if (audit->is_bound && audit->has_counter)
		pass(job, audit->counter, false);
	print_last_range(&audit->missing);
	print_last_range(&audit->repeated);
	return has_more;
}

/*
 * Calls a function for each scope that has a row or a counter, and fails
 * unless the current role may read all the rows.  Or for the library's own
 * use, reads just one table, whatever the privileges.
 */
void
sl_audit(Oid sequence, Oid only_table,
		 void (*report)(const SlAudit *audit, void *arg), void *arg)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = AllocSetContextCreate(caller, "seqlocal audit",
												  ALLOCSET_DEFAULT_SIZES);
	Job job = {0};
	SlPosition own = {0};
	Snapshot snapshot;
	List *columns;
	ListCell *cell;
	bool has_more;

	if (!OidIsValid(only_table))
		sl_require_visible_scopes(sequence, InvalidOid);
	columns = lock_tables(sl_binding_of(sequence), only_table);
	if (!sl_peek_position(sequence, true, &own) ||
		!OidIsValid(sl_read_options(sequence, &job.options)))
		sl_report_missing(sequence);
	begin_sort(&job);
	if (own.is_called)
		add_to_sort(&job, NULL, own.last_value, true);
	snapshot = RegisterSnapshot(GetLatestSnapshot());
	foreach(cell, columns)
		add_rows(&job, lfirst(cell), snapshot);
	if (!OidIsValid(only_table))
		sl_counters_each(sequence, snapshot, add_counter, &job);
	UnregisterSnapshot(snapshot);

	tuplesort_performsort(job.sort);
	has_more = next_in_order(&job);
	while (has_more)
	{
		MemoryContextSwitchTo(scratch);
		has_more = read_scope(&job);
		report(&job.audit, arg);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	ExecDropSingleTupleTableSlot(job.in);
	ExecDropSingleTupleTableSlot(job.out);
	tuplesort_end(job.sort);
	MemoryContextDelete(scratch);
}

static Datum
multirange_of(const SlRanges *ranges)
{
	return OidInputFunctionCall(F_MULTIRANGE_IN,
								psprintf("{%s}", ranges->text.data),
								INT8MULTIRANGEOID, -1);
}

static void
return_scope(const SlAudit *audit, void *arg)
{
	const ReturnSetInfo *result = arg;
	Datum values[] = {CStringGetTextDatum(audit->scope ? audit->scope : ""),
					  Int64GetDatum(audit->first_number),
					  Int64GetDatum(audit->last_number),
					  Int64GetDatum(audit->rows),
					  Int64GetDatum(audit->counter),
					  multirange_of(&audit->missing),
					  multirange_of(&audit->repeated)};
	bool nulls[] = {audit->scope == NULL, audit->rows == 0,
					audit->rows == 0,	  !audit->is_bound,
					!audit->has_counter,  !audit->is_bound,
					!audit->is_bound};

	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

/*
 * An empty result would pass for a clean one, so that must not mean "unknown".
 */
Datum
seqlocal_audit(PG_FUNCTION_ARGS)
{
	Oid sequence = PG_GETARG_OID(0);

	sl_refuse_nulls(fcinfo, 1);
	sl_require_relkind_sequence(sequence);
	if (!sl_may_monitor(sequence))
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_SEQUENCE,
					   get_rel_name(sequence));
	sl_require_scopes(sequence,
					  sl_method_routine(sl_sequence_method(sequence)));
	if (!sl_binding_of(sequence)->has_shown)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("no column holds the numbers of sequence \"%s\"",
					   get_rel_name(sequence)),
				errhint("Name one with ALTER SEQUENCE ... OWNED BY."));
	InitMaterializedSRF(fcinfo, 0);
	sl_audit(sequence, InvalidOid, return_scope, fcinfo->resultinfo);
	PG_RETURN_VOID();
}
