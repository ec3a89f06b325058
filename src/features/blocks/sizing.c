/*-------------------------------------------------------------------------
 *
 * sizing.c
 *	  How large a seqlocal block may be, and how long it may be kept
 *
 * A backend earns the right to hold values by using them.  Its whole tail
 * could be lost at any moment, so the tail plus everything lost so far stays
 * within a quarter of what it has used.  The tail is also held to a quarter
 * of recent use, so that a block is normally used up well before it expires.
 *
 * With statement order, a tail that is left at the end of a statement is lost
 * as soon as another backend draws.  So where that is likely, or where
 * statements draw the same number of values time after time, a block is cut to
 * what the statement is expected to need.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/guc.h"

#include "features/blocks/sizing.h"

/* This many values come one at a time. */
#define PROBATION 8

/* Values used for each one that may be held or lost */
#define USED_PER_HELD 4

/* Once another backend has drawn, it is expected for this many statements. */
#define CONTENTION_MEMORY 16

static bool statement_order = true;
static int max_block = 65536;
static int max_age = 1000;

void
sl_sizing_init(void)
{
	DefineCustomBoolVariable(
		"seqlocal.statement_order",
		"Makes a statement's values follow all that were drawn before it.",
		"This concerns sequences of the seqlocal access method.",
		&statement_order, true, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"seqlocal.max_block",
		"Sets the largest number of values that a backend reserves at once.",
		"A sequence's own CACHE, if above 1, takes its place.", &max_block,
		max_block, 1, 1 << 30, PGC_USERSET, 0, NULL, NULL, NULL);
	DefineCustomIntVariable(
		"seqlocal.max_age",
		"Sets the age at which new statements stop using a block of values.",
		"Zero turns blocks off.", &max_age, max_age, 0, PG_INT32_MAX,
		PGC_USERSET, GUC_UNIT_MS, NULL, NULL, NULL);
}

/* Is seqlocal.statement_order on? */
pg_attribute_hot bool
sl_keeps_statement_order(void)
{
	return statement_order;
}

/*
 * If the clock has been set back, the age is unknown, and counts as too old.
 */
static bool
older_than(TimestampTz since, TimestampTz now, int64 milliseconds)
{
	return now < since || now - since >= milliseconds * 1000;
}

/* Has seqlocal.max_age passed since that moment? */
bool
sl_expired(TimestampTz since, TimestampTz now)
{
	return older_than(since, now, max_age);
}

/*
 * Records how many values the previous statement drew.  To be called before a
 * statement's first draw.
 */
pg_attribute_hot void
sl_note_statement(SlUsage *usage)
{
	if (usage->used == usage->used_before)
		return;
	usage->batches[1] = usage->batches[0];
	usage->batches[0] = Min(usage->used - usage->used_before, PG_UINT32_MAX);
	usage->used_before = usage->used;
	if (usage->contended > 0)
		usage->contended--;
}

/* A value that has come back earns no larger blocks. */
void
sl_note_take_back(SlUsage *usage)
{
	usage->used--;
	usage->used_before = Min(usage->used_before, usage->used);
	usage->recent -= usage->recent > 0;
}

/* To be called on finding that somebody else has drawn since our last block */
void
sl_note_contention(SlUsage *usage)
{
	usage->contended = CONTENTION_MEMORY;
}

/* Did the last two statements draw the same number of values? */
pg_attribute_hot bool
sl_batches_repeat(const SlUsage *usage)
{
	return usage->batches[0] > 0 && usage->batches[0] == usage->batches[1];
}

/*
 * How many values this statement is likely to draw after the next one.  It is
 * expected to draw as many as the smaller of the two before it.  If there was
 * only one, a second draw shows at least that this is no single row.  Past
 * what was expected, blocks grow with the statement.
 */
static uint64
rest_of_statement(const SlUsage *usage)
{
	uint64 drawn = usage->used - usage->used_before;
	uint64 expected = Min(usage->batches[0], usage->batches[1]);

	if (expected == 0 && drawn > 0)
		expected = usage->batches[0];
	if (drawn < expected)
		return expected - drawn - 1;
	return drawn < PROBATION ? 0 : drawn / USED_PER_HELD;
}

/* The size of the next block, whose first value is served at once */
pg_attribute_hot int64
sl_block_size(SlUsage *usage, int64 cache, TimestampTz now)
{
	uint64 ceiling = cache > 1 ? cache : max_block;
	uint64 allowance = usage->used / USED_PER_HELD;
	uint64 tail;

	if (sl_expired(usage->faded, now))
	{
		if (older_than(usage->faded, now, 2 * (int64) max_age))
			usage->recent = 0;
		else
			usage->recent /= 2;
		usage->faded = now;
	}

	if (usage->recent < PROBATION || allowance <= usage->lost)
		return 1;
	if (statement_order && (usage->contended > 0 || sl_batches_repeat(usage)))
		tail = rest_of_statement(usage);
	else
		tail = usage->recent / USED_PER_HELD;
	tail = Min(tail, allowance - usage->lost);
	return (int64) Min(tail + 1, ceiling);
}

/*
 * A CACHE above 1 takes the place of seqlocal.max_block.  A large one is a way
 * to ask for larger blocks, but a small one is most likely left over from the
 * sequence's time as a builtin one.
 */
void
sl_check_block_limit(const SequenceAmCheckup *checkup)
{
	int64 cache = checkup->options->cache;

	if (cache > 1 && cache < max_block)
		checkup->report(
			checkup, "cache_limits_blocks",
			psprintf(
				"CACHE %lld keeps its blocks below seqlocal.max_block, %d.",
				(long long) cache, max_block),
			psprintf("ALTER SEQUENCE %s CACHE 1;", checkup->sequence));
}
