/*-------------------------------------------------------------------------
 *
 * follow.c
 *	  Moving a scope beyond the rows that it has
 *
 * A counter is only a floor.  Rows may have brought their own numbers, or have
 * outlived a counter that was lost.  So whoever has locked a scope looks for a
 * row beyond it, and does so again in each statement, since its own
 * transaction may have imported some meanwhile.  With an index, that is one
 * probe which mostly finds nothing.
 *
 * If the furthest row has yet to commit, we wait for its transaction, as a
 * unique index would.  To go on above it or below it would be a guess.
 *
 * A table without the index is scanned, and a summary of all its scopes is
 * kept for the transaction.  It is exact within the command that made it.
 * Later we believe it only if it has no row ahead of the scope, and nothing
 * suggests that one has come.  Should that be wrong, verify.c finds the
 * repeated number.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/fmgrprotos.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "core/columns/series.h"
#include "core/dispatch/info.h"
#include "features/gapless/follow.h"
#include "features/gapless/rows.h"
#include "features/gapless/tables.h"
#include "lib/compat.h"

/* The furthest rows of one scope */
typedef struct Furthest
{
	const char *scope; /* hash key, in a summary */
	bool has_stored;
	int64 stored;
	TransactionId writer; /* of the furthest that has yet to commit, if any */
	int64 pending;
} Furthest;

typedef struct Summary
{
	Oid sequence;
	Oid table;
	int16 attnum;
	MemoryContext context;
	HTAB *scopes; /* of Furthest; NULL until a scan is complete */
	bool is_exact;

	/* What was so at the scan */
	CommandId command;
	SubTransactionId subtransaction;
	uint64 commits;
	int64 inserts;
	int64 next;
} Summary;

typedef struct Search
{
	const SequenceAmState *options;
	const char *scope;
	int64 next; /* the scope's, if no row is in its way */
	bool just_locked;
	Snapshot snapshot; /* taken when it is first needed */
	Furthest found;
} Search;

/* These live in the transaction's memory. */
static List *summaries = NIL;
static LocalTransactionId summaries_in = InvalidLocalTransactionId;

static List *
current_summaries(void)
{
	return summaries_in == MyLocalXid ? summaries : NIL;
}

static uint32
hash_scope(const void *key, Size size)
{
	const char *scope = *(const char *const *) key;

	return scope ? hash_bytes((const unsigned char *) scope, strlen(scope)) :
				   0;
}

static int
compare_scopes(const void *a, const void *b, Size size)
{
	return sl_compare_scopes(*(const char *const *) a,
							 *(const char *const *) b);
}

static void
note_row(Furthest *furthest, int64 step, int64 number, TransactionId pending)
{
	if (!TransactionIdIsValid(pending))
	{
		if (!furthest->has_stored ||
			sl_is_beyond(step, number, furthest->stored))
			furthest->stored = number;
		furthest->has_stored = true;
	}
	else if (!TransactionIdIsValid(furthest->writer) ||
			 sl_is_beyond(step, number, furthest->pending))
	{
		furthest->writer = pending;
		furthest->pending = number;
	}
}

/* A number that the sequence cannot issue is in nobody's way. */
static void
add_to_summary(Summary *summary, const SequenceAmState *options,
			   const char *scope, int64 number, TransactionId pending)
{
	Furthest *furthest;
	bool found;

	if (number < options->min || number > options->max)
		return;
	furthest = hash_search(summary->scopes, &scope, HASH_ENTER, &found);
	if (!found)
		*furthest = (Furthest){
			scope ? MemoryContextStrdup(summary->context, scope) : NULL};
	note_row(furthest, options->increment, number, pending);
}

static int64
inserts_into(Oid table)
{
	return DatumGetInt64(DirectFunctionCall1(pg_stat_get_xact_tuples_inserted,
											 ObjectIdGetDatum(table)));
}

static void
summarize(Summary *summary, const Search *search, SlBoundColumn *bound,
		  Relation rel)
{
	HASHCTL control = {.keysize = sizeof(char *),
					   .entrysize = sizeof(Furthest),
					   .hash = hash_scope,
					   .match = compare_scopes,
					   .hcxt = summary->context};
	Summary made = *summary;
	SlRows rows;

	sl_warn_of_scan(search->options->relid, bound);
	summary->scopes = NULL;
	MemoryContextReset(summary->context);
	made.scopes =
		hash_create("seqlocal summary", 16, &control,
					HASH_ELEM | HASH_FUNCTION | HASH_COMPARE | HASH_CONTEXT);
	sl_all_rows(&rows, bound, rel, search->snapshot);
	rows.with_pending = true;
	while (sl_next_row(&rows))
		add_to_summary(&made, search->options, rows.scope, rows.number,
					   rows.pending);
	sl_end_rows(&rows);

	made.is_exact = true;
	made.command = GetCurrentCommandId(false);
	made.subtransaction = GetCurrentSubTransactionId();
	made.commits = search->snapshot->snapXactCompletionCount;
	made.inserts = inserts_into(bound->relid);
	made.next = search->next;
	*summary = made;
}

static Summary *
summary_of(Oid sequence, const SlBoundColumn *bound)
{
	int16 attnum = bound->layout->number.attnum;
	MemoryContext caller;
	Summary *summary;
	ListCell *cell;

	foreach(cell, current_summaries())
	{
		summary = lfirst(cell);
		if (summary->sequence == sequence && summary->table == bound->relid &&
			summary->attnum == attnum)
			return summary;
	}
	caller = MemoryContextSwitchTo(TopTransactionContext);
	summary = palloc(sizeof(Summary));
	*summary = (Summary){sequence, bound->relid, attnum,
						 AllocSetContextCreate(TopTransactionContext,
											   "seqlocal summary",
											   ALLOCSET_DEFAULT_SIZES)};
	summaries = lappend(current_summaries(), summary);
	summaries_in = MyLocalXid;
	MemoryContextSwitchTo(caller);
	return summary;
}

/* Adds those of a summary's rows that are in the scope's way. */
static void
consult(const Summary *summary, const Search *search, Furthest *found)
{
	const Furthest *known =
		hash_search(summary->scopes, &search->scope, HASH_FIND, NULL);
	int64 step = search->options->increment;

	if (known != NULL && known->has_stored &&
		!sl_is_beyond(step, search->next, known->stored))
		note_row(found, step, known->stored, InvalidTransactionId);
	if (known != NULL && TransactionIdIsValid(known->writer) &&
		!sl_is_beyond(step, search->next, known->pending))
		note_row(found, step, known->pending, known->writer);
}

static bool
is_believed(const Summary *summary, const Search *search,
			const SlBoundColumn *bound)
{
	bool is_same_command =
		summary->command == GetCurrentCommandId(false) &&
		summary->subtransaction == GetCurrentSubTransactionId();
	Furthest ahead = {0};

	if (summary->scopes == NULL)
		return false;
	if (is_same_command && summary->is_exact)
		return true;
	consult(summary, search, &ahead);
	if (ahead.has_stored || TransactionIdIsValid(ahead.writer))
		return false;

	/* Others may have imported rows into a scope that we did not hold. */
	if (search->just_locked && !is_same_command &&
		summary->commits != search->snapshot->snapXactCompletionCount)
		return false;

	/*
	 * A trigger tells us of the numbers that our own rows bring.  Without one,
	 * there have been more inserts than draws.
	 */
	return bound->column->link == SL_SCOPED ||
		   inserts_into(bound->relid) - summary->inserts <=
			   (int64) (sl_distance(summary->next, search->next) /
						sl_stride(search->options->increment));
}

static void
search_table(SlBoundColumn *bound, Relation rel, const Datum *values,
			 void *arg)
{
	Search *search = arg;
	SlRows rows;

	if (search->snapshot == NULL)
		search->snapshot = RegisterSnapshot(GetLatestSnapshot());
	if (!sl_has_number_index(bound, rel))
	{
		Summary *summary = summary_of(search->options->relid, bound);

		if (!is_believed(summary, search, bound))
			summarize(summary, search, bound, rel);
		consult(summary, search, &search->found);
		return;
	}
	sl_rows_in_scope(&rows, bound, rel, search->snapshot, values,
					 sl_limit_of(search->options), search->next);
	rows.with_pending = true;
	while (sl_next_row(&rows))
	{
		note_row(&search->found, search->options->increment, rows.number,
				 rows.pending);
		if (!TransactionIdIsValid(rows.pending))
			break;
	}
	sl_end_rows(&rows);
}

/*
 * Finds the furthest number that a locked scope has yet to issue, and that a
 * row holds.  Returns false if there is none.
 */
bool
sl_furthest_row(const SequenceAmState *options, const char *scope,
				SequenceAmPosition position, bool just_locked, int64 *number)
{
	static MemoryContext scratch = NULL;
	Search search = {options, scope, .just_locked = just_locked};
	const Furthest *found = &search.found;
	MemoryContext caller;

	if (pg_add_s64_overflow(position.last_value,
							position.is_called ? options->increment : 0,
							&search.next) ||
		sl_is_beyond(options->increment, search.next, sl_limit_of(options)))
		return false;
	if (scratch == NULL)
		scratch = AllocSetContextCreate(TopMemoryContext, "seqlocal search",
										ALLOCSET_DEFAULT_SIZES);

	caller = MemoryContextSwitchTo(scratch);
	for (;;)
	{
		/* A table may have been tied to the sequence while we waited. */
		AcceptInvalidationMessages();
		search.snapshot = NULL;
		search.found = (Furthest){0};
		(void) sl_visit_tables(sl_binding_of(options->relid), scope, true,
							   search_table, &search);
		UnregisterSnapshot(search.snapshot);
		MemoryContextReset(scratch);
		if (!TransactionIdIsValid(found->writer) ||
			(found->has_stored &&
			 !sl_is_beyond(options->increment, found->pending, found->stored)))
			break;
		XactLockTableWait(found->writer, NULL, NULL, XLTW_None);
		sl_forget_summaries();
	}
	MemoryContextSwitchTo(caller);
	*number = found->stored;
	return found->has_stored;
}

/* The service of that name; see sequenceam.h. */
bool
sl_follow_rows(const SequenceAmState *options, const char *scope,
			   SequenceAmPosition *position)
{
	int64 number;

	return sl_furthest_row(options, scope, *position, false, &number) &&
		   sl_position_beyond(options, number, position);
}

/* Need sl_note_brought_number be called at all? */
bool
sl_has_summaries(void)
{
	return current_summaries() != NIL;
}

/*
 * To be called when a row that has its own number is on its way into a table,
 * with whether it is sure to arrive as it is.
 */
void
sl_note_brought_number(Oid sequence, Oid table, const char *scope,
					   int64 number, bool is_certain)
{
	SequenceAmState options;
	ListCell *cell;

	foreach(cell, current_summaries())
	{
		Summary *summary = lfirst(cell);

		if (summary->sequence != sequence || summary->table != table ||
			summary->scopes == NULL ||
			!OidIsValid(sl_read_options(sequence, &options)))
			continue;
		summary->is_exact &= is_certain;
		add_to_summary(summary, &options, scope, number, InvalidTransactionId);
	}
}

/*
 * To be called when a position may have gone back.  A summary lacks the rows
 * that we have numbered since.
 */
void
sl_forget_summaries(void)
{
	ListCell *cell;

	foreach(cell, current_summaries())
		((Summary *) lfirst(cell))->scopes = NULL;
}
