/*-------------------------------------------------------------------------
 *
 * method.c
 *	  The gapless access method
 *
 * A transaction's first draw in a scope locks that scope's counter, and the
 * lock lasts until the transaction ends.  Further draws only count in memory,
 * and the counter is stored once, just before the commit.  A rollback has
 * nothing to undo.
 *
 * A rollback to a savepoint does.  So the first change of a counter in each
 * subtransaction saves what it was, and an abort puts that back.  If the
 * counter was locked in that subtransaction, the server has released the lock,
 * and what we put back says so.
 *
 * The counters belong to the transaction rather than to a sequence's state,
 * which may be closed and made anew in the middle of it.  Each state reports
 * the same events, so handling one twice must be harmless.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_class.h"
#include "common/hashfn.h"
#include "common/int.h"
#include "fmgr.h"
#include "nodes/pg_list.h"
#include "utils/hsearch.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "sequenceam.h"

typedef struct Key
{
	Oid relid;
	const char *scope; /* NULL for the sequence's own counter */
} Key;

/* The part of a counter that a savepoint restores */
typedef struct Count
{
	bool locked;
	SequenceAmPosition now;
	SequenceAmPosition before; /* what holds if we do not commit */
	int storage; /* rises when a command gives the sequence a new page */
	SubTransactionId saved_in;
} Count;

typedef struct Counter
{
	Key key;
	Count count;
} Counter;

typedef struct Saved
{
	Counter *counter;
	Count count;
	SubTransactionId in;
} Saved;

typedef struct GaplessSequence
{
	SequenceAmState seq;
	Counter *own; /* to spare each draw a search */
	uint64 found_in;
} GaplessSequence;

PG_FUNCTION_INFO_V1(seqlocal_gapless_handler);

static const SequenceAmServices *services;

/* These live in the transaction's memory. */
static HTAB *counters = NULL;
static List *saved = NIL;
static uint64 transactions = 1;

static uint32
hash_key(const void *arg, Size size)
{
	const Key *key = arg;

	return murmurhash32(key->relid) ^
		   (key->scope ? hash_bytes((const unsigned char *) key->scope,
									strlen(key->scope)) :
						 0);
}

static int
compare_keys(const void *first, const void *second, Size size)
{
	const Key *a = first;
	const Key *b = second;

	return a->relid != b->relid ||
		   (a->scope && b->scope ? strcmp(a->scope, b->scope) != 0 :
								   a->scope != b->scope);
}

/* Returns a counter if this transaction has it locked, and otherwise NULL. */
static Counter *
find_locked(Oid relid, const char *scope)
{
	Counter *counter = counters ? hash_search(counters, &(Key){relid, scope},
											  HASH_FIND, NULL) :
								  NULL;

	return counter != NULL && counter->count.locked ? counter : NULL;
}

/* Returns a counter's count, for a change that a rollback will undo. */
static inline Count *
to_change(Counter *counter)
{
	SubTransactionId current = GetCurrentSubTransactionId();

	if (unlikely(counter->count.saved_in != current) &&
		current != TopSubTransactionId)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);
		Saved *entry = palloc(sizeof(Saved));

		*entry = (Saved){counter, counter->count, current};
		saved = lappend(saved, entry);
		counter->count.saved_in = current;
		MemoryContextSwitchTo(caller);
	}
	return &counter->count;
}

static Counter *
enter(Oid relid, const char *scope)
{
	Key key = {relid, scope ?
						  MemoryContextStrdup(TopTransactionContext, scope) :
						  NULL};
	Counter *counter;
	bool found;

	if (counters == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Key),
						   .entrysize = sizeof(Counter),
						   .hash = hash_key,
						   .match = compare_keys,
						   .hcxt = TopTransactionContext};

		counters = hash_create("seqlocal counters", 4, &control,
							   HASH_ELEM | HASH_FUNCTION | HASH_COMPARE |
								   HASH_CONTEXT);
	}
	counter = hash_search(counters, &key, HASH_ENTER, &found);
	if (!found)
		counter->count = (Count){0};
	return counter;
}

/* Locks a counter, unless we have it.  A new one is placed by "furthest". */
static Counter *
lock(const SequenceAmState *seq, const char *scope,
	 const SequenceAmFurthest *furthest)
{
	SequenceAmPosition position = {seq->start, false};
	Counter *counter = find_locked(seq->relid, scope);
	Count *count;
	int64 value;

	if (counter != NULL)
		return counter;
	if (!services->lock_counter(seq->relid, scope, &position) &&
		furthest != NULL && furthest->find(furthest, &value))
		(void) services->step_beyond(seq, value, &position);

	counter = enter(seq->relid, scope);
	count = to_change(counter);
	count->locked = true;
	count->now = count->before = position;
	return counter;
}

static pg_noinline void
report_limit(const SequenceAmState *seq)
{
	ereport(
		ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
		seq->increment > 0 ?
			errmsg("nextval: reached maximum value of sequence \"%s\" (%lld)",
				   get_rel_name(seq->relid), (long long) seq->max) :
			errmsg("nextval: reached minimum value of sequence \"%s\" (%lld)",
				   get_rel_name(seq->relid), (long long) seq->min));
}

/* Takes so many numbers from a locked counter, and returns the first. */
static inline int64
take(const SequenceAmState *seq, Counter *counter, int64 n)
{
	SequenceAmPosition now = counter->count.now;
	int64 first;
	int64 span;
	int64 last;

	if (pg_add_s64_overflow(now.last_value, now.is_called ? seq->increment : 0,
							&first) ||
		pg_mul_s64_overflow(n - 1, seq->increment, &span) ||
		pg_add_s64_overflow(first, span, &last) || last > seq->max ||
		last < seq->min)
		report_limit(seq);
	to_change(counter)->now = (SequenceAmPosition){last, true};
	return first;
}

static inline int64
take_own(SequenceAmState *state, int64 n)
{
	GaplessSequence *gapless = (GaplessSequence *) state;

	if (unlikely(gapless->found_in != transactions ||
				 !gapless->own->count.locked))
	{
		gapless->own = lock(state, NULL, NULL);
		gapless->found_in = transactions;
	}
	return take(state, gapless->own, n);
}

static int64
gapless_nextval(SequenceAmState *state)
{
	return take_own(state, 1);
}

static int64
gapless_next_in(SequenceAmState *state, const char *scope,
				const SequenceAmFurthest *furthest)
{
	return take(state, lock(state, scope, furthest), 1);
}

static int64
gapless_advance_in(SequenceAmState *state, const char *scope, int64 value)
{
	Count *count = to_change(lock(state, scope, NULL));

	(void) services->step_beyond(state, value, &count->now);
	return count->now.last_value;
}

/* Only the last number can go back, or there would be a gap. */
static bool
gapless_take_back(SequenceAmState *state, const char *scope, int64 value)
{
	Counter *counter = find_locked(state->relid, scope);
	Count *count;

	if (counter == NULL || !counter->count.now.is_called ||
		counter->count.now.last_value != value)
		return false;
	count = to_change(counter);
	if (!count->before.is_called && count->before.last_value == value)
		count->now = count->before;
	else
		count->now.last_value = sequence_am_step(state, value, -1);
	return true;
}

/*
 * A setval outlasts a rollback, so savepoints get its position too, except
 * those that would bring back an earlier page.
 */
static void
follow_setval(Counter *own, SequenceAmPosition position)
{
	ListCell *cell;

	own->count.now = own->count.before = position;
	foreach(cell, saved)
	{
		Saved *entry = lfirst(cell);

		if (entry->counter == own &&
			entry->count.storage == own->count.storage)
			entry->count.now = entry->count.before = position;
	}
}

/* Lets go of a counter whose page or row a command has replaced. */
static void
let_go(Counter *counter)
{
	Count *count = to_change(counter);

	count->locked = false;
	count->storage++;
}

/* A restart has deleted the counters, so we hold none any more. */
static void
forget_counters(Oid relid)
{
	HASH_SEQ_STATUS all;
	Counter *counter;

	if (counters == NULL)
		return;
	hash_seq_init(&all, counters);
	while ((counter = hash_seq_search(&all)) != NULL)
	{
		if (counter->key.relid == relid)
			let_go(counter);
	}
}

static bool
gapless_sync(const SequenceAmState *seq, SequenceAmSync event,
			 SequenceAmPosition position)
{
	Counter *own = event == SEQUENCE_AM_BEFORE_SETVAL ?
					   lock(seq, NULL, NULL) :
					   find_locked(seq->relid, NULL);

	if (event == SEQUENCE_AM_AFTER_RESTART)
		forget_counters(seq->relid);
	else if (own == NULL)
		return false;
	else if (event == SEQUENCE_AM_BEFORE_SETVAL ||
			 event == SEQUENCE_AM_BEFORE_ALTER)
		services->store_position(seq->relid, own->count.now,
								 own->count.before);
	else if (event == SEQUENCE_AM_AFTER_SETVAL)
		follow_setval(own, position);
	else if (event == SEQUENCE_AM_AFTER_ALTER)
	{
		Count *count = to_change(own);

		count->now = count->before = position;
		count->storage++;
	}
	return true;
}

/* The page now belongs to another method.  The scopes are still stored. */
static void
gapless_drop(Oid relid)
{
	Counter *own = find_locked(relid, NULL);

	if (own != NULL)
		let_go(own);
}

/* The services leave what they allocate, so it is freed for each counter. */
static void
store_all(void)
{
	MemoryContext own = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal commit", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(own);
	HASH_SEQ_STATUS all;
	Counter *counter;

	hash_seq_init(&all, counters);
	while ((counter = hash_seq_search(&all)) != NULL)
	{
		if (!counter->count.locked)
			continue;
		services->store_counter(counter->key.relid, counter->key.scope,
								counter->count.now);
		if (counter->key.scope == NULL)
			services->store_position(counter->key.relid, counter->count.now,
									 counter->count.before);
		MemoryContextReset(own);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(own);
}

static void
gapless_transaction(SequenceAmState *state, XactEvent event)
{
	if (counters != NULL &&
		(event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE))
		store_all();
	counters = NULL;
	saved = NIL;
	transactions++;
}

/*
 * Whatever was saved since a subtransaction began belongs to it or its
 * children.
 */
static void
gapless_savepoint(SequenceAmState *state, SubXactEvent event,
				  SubTransactionId self, SubTransactionId parent)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && saved != NIL &&
		   ((Saved *) llast(saved))->in >= self)
	{
		Saved *entry = llast(saved);

		entry->counter->count = entry->count;
		saved = list_delete_last(saved);
		pfree(entry);
	}
}

/*
 * A crash would take an unlogged sequence back, and a cycle repeats numbers.
 */
static void
check_options(const SequenceAmState *seq)
{
	if (seq->cycle)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("gapless sequence \"%s\" cannot cycle",
					   get_rel_name(seq->relid)),
				errhint("Give the sequence NO CYCLE."));
	if (get_rel_persistence(seq->relid) == RELPERSISTENCE_UNLOGGED)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("gapless sequence \"%s\" cannot be unlogged",
					   get_rel_name(seq->relid)),
				errhint("Use ALTER SEQUENCE ... SET LOGGED."));
}

static void
gapless_validate(SequenceAmProposal *proposal)
{
	if (proposal->event != SEQUENCE_AM_COLUMN)
		check_options(proposal->options);
}

Datum
seqlocal_gapless_handler(PG_FUNCTION_ARGS)
{
	static const SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(GaplessSequence),
		.nextval = gapless_nextval,
		.reserve = take_own,
		.validate = gapless_validate,
		.drop = gapless_drop,
		.transactional = true,
		.ignores_cache = true,
		.transaction = gapless_transaction,
		.savepoint = gapless_savepoint,
		.take_back = gapless_take_back,
		.sync = gapless_sync,
		.next_in = gapless_next_in,
		.advance_in = gapless_advance_in,
	};

	services = (const SequenceAmServices *) PG_GETARG_POINTER(0);
	PG_RETURN_POINTER(&routine);
}
