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
 * The rows are the truth.  Each statement first moves the counter beyond those
 * of its scope.  And we keep account of the runs of numbers that we draw, so
 * that the commit can fail unless they are all in rows.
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

/* Numbers that were drawn one after another; see SequenceAmRun */
typedef struct Run
{
	int64 first;
	int64 increment;
	uint64 drawn;
	uint64 kept;
	const struct Run *earlier; /* which never changes any more */
} Run;

/* The part of a counter that a savepoint restores */
typedef struct Count
{
	SequenceAmPosition now;
	SequenceAmPosition before; /* what holds if we do not commit */
	Run run;				   /* the one that ends at "now" */
	uint64 followed_in;		   /* the statement that last looked at the rows */
	int storage; /* rises when a command gives the sequence a new page */
	SubTransactionId saved_in;
	bool locked;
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
	uint64 statement;
	Counter *own; /* NULL until this statement's first nextval */
} GaplessSequence;

PG_FUNCTION_INFO_V1(seqlocal_gapless_handler);

static const SequenceAmServices *services;

/* These live in the transaction's memory. */
static HTAB *counters = NULL;
static List *saved = NIL;

static uint64 statements = 0;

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

/* Puts a counter somewhere else than at its next number, which ends a run. */
static void
move(Count *count, SequenceAmPosition position)
{
	if (count->run.drawn > 0)
	{
		Run *ended = MemoryContextAlloc(TopTransactionContext, sizeof(Run));

		*ended = count->run;
		count->run = (Run){.earlier = ended};
	}
	count->now = position;
	count->followed_in = 0;
}

/* Locks a counter, unless we have it. */
static Counter *
lock(const SequenceAmState *seq, const char *scope, uint64 statement)
{
	SequenceAmPosition position = {seq->start, false};
	Counter *counter = find_locked(seq->relid, scope);
	Count *count;

	if (counter != NULL)
		return counter;
	(void) services->lock_counter(seq->relid, scope, &position);
	counter = enter(seq->relid, scope);
	count = to_change(counter);
	count->locked = true;
	count->now = count->before = position;
	count->followed_in = scope != NULL ? statement : 0;
	return counter;
}

/* Returns a counter that is locked, and beyond the rows of its scope. */
static Counter *
ready(const SequenceAmState *seq, const char *scope)
{
	uint64 statement = ((const GaplessSequence *) seq)->statement;
	Counter *counter = lock(seq, scope, statement);
	SequenceAmPosition position = counter->count.now;

	if (counter->count.followed_in == statement)
		return counter;
	if (services->follow_rows(seq, scope, &position))
		move(to_change(counter), position);
	counter->count.followed_in = statement;
	return counter;
}

static void
gapless_begin(SequenceAmState *state)
{
	GaplessSequence *gapless = (GaplessSequence *) state;

	gapless->statement = ++statements;
	gapless->own = NULL;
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
	Count *count;

	if (pg_add_s64_overflow(now.last_value, now.is_called ? seq->increment : 0,
							&first) ||
		pg_mul_s64_overflow(n - 1, seq->increment, &span) ||
		pg_add_s64_overflow(first, span, &last) || last > seq->max ||
		last < seq->min)
		report_limit(seq);

	count = to_change(counter);
	if (unlikely(count->run.increment != seq->increment) &&
		count->run.drawn > 0)
		move(count, now);
	count->now = (SequenceAmPosition){last, true};
	if (count->run.drawn == 0)
	{
		count->run.first = first;
		count->run.increment = seq->increment;
	}
	count->run.kept += n;
	count->run.drawn = Max(count->run.drawn, count->run.kept);
	return first;
}

static inline int64
take_own(SequenceAmState *state, int64 n)
{
	GaplessSequence *gapless = (GaplessSequence *) state;

	if (unlikely(gapless->own == NULL || !gapless->own->count.locked ||
				 gapless->own->count.followed_in != gapless->statement))
		gapless->own = ready(state, NULL);
	return take(state, gapless->own, n);
}

static int64
gapless_nextval(SequenceAmState *state)
{
	return take_own(state, 1);
}

static int64
gapless_next_in(SequenceAmState *state, const char *scope, void *reserved)
{
	return take(state, ready(state, scope), 1);
}

static int64
gapless_advance_in(SequenceAmState *state, const char *scope, int64 value)
{
	Counter *counter = ready(state, scope);
	SequenceAmPosition position = counter->count.now;

	if (services->step_beyond(state, value, &position))
		move(to_change(counter), position);
	return position.last_value;
}

static void
gapless_restart_in(SequenceAmState *state, const char *scope)
{
	Count *count = to_change(lock(state, scope, 0));

	count->before = (SequenceAmPosition){state->start, false};
	move(count, count->before);
}

/* Only the last number can go back, or there would be a gap. */
static bool
gapless_take_back(SequenceAmState *state, const char *scope, int64 value)
{
	Counter *counter = find_locked(state->relid, scope);
	Count *count;

	if (counter == NULL || counter->count.run.kept == 0 ||
		counter->count.now.last_value != value)
		return false;
	count = to_change(counter);
	count->run.kept--;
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

	move(&own->count, own->count.before = position);
	foreach(cell, saved)
	{
		Saved *entry = lfirst(cell);

		if (entry->counter == own &&
			entry->count.storage == own->count.storage)
			move(&entry->count, entry->count.before = position);
	}
}

/* Lets go of a counter whose page or row a command has replaced. */
static void
let_go(Counter *counter)
{
	Count *count = to_change(counter);

	move(count, count->now);
	count->locked = false;
	count->storage++;
}

static void
forget_runs(Counter *counter)
{
	to_change(counter)->run = (Run){0};
}

/* Calls a function for each counter that we have of a sequence. */
static void
for_counters_of(Oid relid, void (*action)(Counter *counter))
{
	HASH_SEQ_STATUS all;
	Counter *counter;

	if (counters == NULL)
		return;
	hash_seq_init(&all, counters);
	while ((counter = hash_seq_search(&all)) != NULL)
	{
		if (counter->key.relid == relid)
			action(counter);
	}
}

/*
 * How many numbers of a run must be in rows?  Those that a setval or a restart
 * has gone back over will be issued again.
 */
static uint64
still_issued(const Run *run, const Count *count)
{
	SequenceAmPosition now = count->now;
	bool ascends = run->increment > 0;
	uint64 distance = (uint64) now.last_value - (uint64) run->first;
	uint64 steps = ascends ? distance / (uint64) run->increment :
							 -distance / -(uint64) run->increment;

	if (!count->locked ||
		(ascends ? now.last_value < run->first : now.last_value > run->first))
		return 0;
	return steps >= run->kept ? run->kept : steps + now.is_called;
}

/* Checks the runs of one sequence, or of all for InvalidOid. */
static bool
check_runs(Oid relid, bool must_pass)
{
	MemoryContext own;
	MemoryContext caller;
	SequenceAmRun *runs;
	HASH_SEQ_STATUS all;
	const Counter *counter;
	int64 room;
	int64 count = 0;
	bool passes;

	if (counters == NULL)
		return true;
	own = AllocSetContextCreate(CurrentMemoryContext, "seqlocal runs",
								ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(own);
	room = hash_get_num_entries(counters) + 1;
	runs = MemoryContextAllocHuge(own, room * sizeof(SequenceAmRun));
	hash_seq_init(&all, counters);
	while ((counter = hash_seq_search(&all)) != NULL)
	{
		for (const Run *run = &counter->count.run; run != NULL;
			 run = run->earlier)
		{
			if (run->drawn == 0 ||
				(OidIsValid(relid) && counter->key.relid != relid))
				continue;
			if (count == room)
				runs =
					repalloc_huge(runs, (room *= 2) * sizeof(SequenceAmRun));
			runs[count++] = (SequenceAmRun){
				counter->key.relid, counter->key.scope,
				run->first,			run->increment,
				run->drawn,			still_issued(run, &counter->count)};
		}
	}
	passes = services->check_runs(runs, count, must_pass);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(own);
	return passes;
}

static bool
gapless_sync(const SequenceAmState *seq, SequenceAmSync event,
			 SequenceAmPosition position)
{
	Counter *own = event == SEQUENCE_AM_BEFORE_SETVAL ?
					   lock(seq, NULL, 0) :
					   find_locked(seq->relid, NULL);

	if (event == SEQUENCE_AM_AFTER_RESTART)
		for_counters_of(seq->relid, let_go);
	else if (event == SEQUENCE_AM_BEFORE_ROWS_GO)
	{
		if (check_runs(seq->relid, false))
			for_counters_of(seq->relid, forget_runs);
	}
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

		move(count, count->before = position);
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
	{
		(void) check_runs(InvalidOid, true);
		store_all();
	}
	counters = NULL;
	saved = NIL;
	((GaplessSequence *) state)->own = NULL;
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
		.begin = gapless_begin,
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
		.restart_in = gapless_restart_in,
	};

	services = (const SequenceAmServices *) PG_GETARG_POINTER(0);
	PG_RETURN_POINTER(&routine);
}
