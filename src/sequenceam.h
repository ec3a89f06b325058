/*-------------------------------------------------------------------------
 *
 * sequenceam.h
 *	  API for sequence access methods
 *
 * A method named "m" is a C function declared as
 *
 *		m_handler(internal) RETURNS seqlocal.sequence_am_handler
 *
 * Its argument points to the SequenceAmServices, and it returns a pointer to a
 * static SequenceAmRoutine.  It needs this header only, and no symbol of the
 * seqlocal library.
 *
 * The caller does everything that surrounds a call: it checks privileges,
 * refuses read-only transactions and parallel mode, keeps currval and lastval,
 * and counts values and statements.  Except in reset, it holds
 * RowExclusiveLock on the sequence, or a stronger lock.
 *
 * A method does not see every draw.  The server's own nextval serves backends
 * without the library, those that have yet to hear of a change of method, and
 * the few expressions that cannot be routed.  So a method whose values must be
 * unique has to account for them in the sequence relation before it hands them
 * out.  The services do that.  A method that does without them must also keep
 * to the bounds, and make a committed value survive a crash even if the WAL
 * that covers it is that of a transaction which rolled back.  One that calls
 * the server's nextval_internal needs CACHE 1, because every routed draw
 * empties the server's own cache for the sequence.
 *
 * A method that caches values must drop them in both setval and reset.  Reset
 * comes before the next draw after another backend's setval, and after any
 * ALTER SEQUENCE, switch or RESTART IDENTITY.  It also comes at DISCARD
 * SEQUENCES, at exit if the backend has drawn since the last one, and at times
 * for no reason that concerns the sequence.  Nothing announces a setval by C
 * code or by a backend without the library, but block_is_last, called from
 * begin, reveals it.  Unless may_cache is set, a method must cache nothing.
 *
 * The library refuses a method that was built for another version of this API.
 * A later version may add members to any struct and values to any enum, so a
 * method must ignore events that it does not know.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQUENCEAM_H
#define SEQUENCEAM_H

#include "access/xact.h"
#include "access/xlogdefs.h"

#define SEQUENCE_AM_API_VERSION 3

/*
 * One backend's view of one sequence.  It is the start of an allocation of
 * state_size bytes, whose remainder starts out zeroed and is the method's.
 * These fields change only straight after a reset.
 */
typedef struct SequenceAmState
{
	Oid relid;
	bool may_cache; /* false if others' setval would cause no reset */
	bool cycle;
	int64 start;
	int64 increment;
	int64 min;
	int64 max;
	int64 cache;
} SequenceAmState;

/* Moves a value by some increments.  The result may have wrapped around. */
static inline int64
sequence_am_step(const SequenceAmState *state, int64 value, int64 steps)
{
	return (int64) ((uint64) value +
					(uint64) state->increment * (uint64) steps);
}

typedef enum SequenceAmReset
{
	/*
	 * Stop serving whatever is cached: the sequence is about to change or may
	 * have changed, some backend may have called setval, or the server has
	 * drawn from it or may be about to.
	 */
	SEQUENCE_AM_RELEASE,

	/* Likewise, and the state is about to be freed. */
	SEQUENCE_AM_CLOSE,

	/* The sequence no longer exists, and the state is about to be freed. */
	SEQUENCE_AM_DROPPED
} SequenceAmReset;

/* Why validate is called */
typedef enum SequenceAmEvent
{
	SEQUENCE_AM_CREATE, /* the sequence has been created with this method */
	SEQUENCE_AM_SWITCH, /* it is being given this method */
	SEQUENCE_AM_ALTER,	/* it has been altered or restarted */
	SEQUENCE_AM_COLUMN, /* one of its columns is new, or has a new type */
	SEQUENCE_AM_SETVAL	/* setval is about to store a position */
} SequenceAmEvent;

/* A column that stores the sequence's values, or refers to one that does */
typedef struct SequenceAmColumn
{
	Oid relid;
	int16 attnum;
	Oid type;  /* its base type, or that of a narrower cast in its default */
	int64 min; /* the type holds every integer from min to max exactly */
	int64 max;
} SequenceAmColumn;

/* What validate is asked to approve */
typedef struct SequenceAmProposal
{
	SequenceAmEvent event;
	const SequenceAmState *options; /* not followed by a method's part */
	Oid type;						/* the sequence's own */

	/*
	 * The sequence's columns.  SEQUENCE_AM_COLUMN may list only those that the
	 * command concerns, and SEQUENCE_AM_SETVAL lists none.
	 *
	 * They are those that own it, those whose default or whose domain's
	 * default is its plain nextval, the same columns of partitions, and those
	 * that refer to any of these by foreign keys.
	 */
	int ncolumns;
	const SequenceAmColumn *const *columns;

	/*
	 * The callback may change these two, and the caller then stores them.  The
	 * exceptions are SEQUENCE_AM_COLUMN, which has no position and stores
	 * neither, and SEQUENCE_AM_SETVAL, which stores only the position.
	 */
	int64 increment;
	int64 position; /* last_value; is_called stays as it is */
} SequenceAmProposal;

/* What check is asked to look at */
typedef struct SequenceAmCheckup
{
	const SequenceAmState *options; /* not followed by a method's part */
	bool has_position;				/* false if the role may not see it */
	int64 position;					/* last_value */

	/* Quoted and qualified, ready to go into a cure */
	const char *sequence;
	const char *method;

	/* Adds a row to seqlocal.health.  The cure may be NULL. */
	void (*report)(const struct SequenceAmCheckup *checkup,
				   const char *problem, const char *detail, const char *cure);
} SequenceAmCheckup;

/* last_value and is_called */
typedef struct SequenceAmPosition
{
	int64 last_value;
	bool is_called;
} SequenceAmPosition;

/* Why sync is called */
typedef enum SequenceAmSync
{
	/* Lock the sequence's own counter, and store its position. */
	SEQUENCE_AM_BEFORE_SETVAL,

	/* Store its position, if it is locked.  Otherwise return false. */
	SEQUENCE_AM_BEFORE_ALTER,

	/* Go on from the given position, even after a rollback. */
	SEQUENCE_AM_AFTER_SETVAL,

	/* Go on from the given position, unless this is rolled back. */
	SEQUENCE_AM_AFTER_ALTER,

	/* All the sequence's counters are about to be deleted. */
	SEQUENCE_AM_AFTER_RESTART,

	/*
	 * A table of the sequence is about to be emptied or dropped.  Runs that
	 * pass check_runs now need not pass it at the commit.
	 */
	SEQUENCE_AM_BEFORE_ROWS_GO
} SequenceAmSync;

/* Numbers that a transaction has drawn in one scope, each a step further */
typedef struct SequenceAmRun
{
	Oid relid;
	const char *scope; /* NULL for nextval */
	int64 first;
	int64 increment;
	uint64 drawn; /* at least one */
	uint64 kept;  /* the others were taken back, and will be issued again */
} SequenceAmRun;

typedef struct SequenceAmRoutine
{
	/* SEQUENCE_AM_API_VERSION */
	int api_version;

	/* At least sizeof(SequenceAmState) */
	Size state_size;

	/*
	 * Optional.  Called before the first nextval or reserve of each statement
	 * and of each transaction, and possibly more often.  Work that is too slow
	 * for every value belongs here.
	 */
	void (*begin)(SequenceAmState *state);

	/*
	 * Returns the next value, which must lie between min and max: nobody else
	 * checks that.
	 */
	int64 (*nextval)(SequenceAmState *state);

	/*
	 * Optional.  Called once this backend's setval has stored the new
	 * position, which makes whatever is cached void.  No reset comes before
	 * it.
	 */
	void (*setval)(SequenceAmState *state, int64 value, bool is_called);

	/*
	 * Called inside a transaction, but maybe without a lock on the sequence,
	 * which may even be gone.  Must not wait for a lock.  Required only for a
	 * method that caches values.
	 */
	void (*reset)(SequenceAmState *state, SequenceAmReset reason);

	/*
	 * Optional.  Takes count >= 1 values, each one increment after the last,
	 * and returns the first, or raises an error having taken none.
	 */
	int64 (*reserve)(SequenceAmState *state, int64 count);

	/*
	 * Optional, with next_in.  Makes a scope as it was before its first draw,
	 * unless the transaction rolls back.
	 */
	void (*restart_in)(SequenceAmState *state, const char *scope);

	/*
	 * Optional.  Raises an error if the method cannot serve the sequence as
	 * proposed.  A backend without the library changes sequences unasked, so
	 * whatever uniqueness depends on should be checked in begin as well.
	 * Nor does pg_upgrade ask.
	 *
	 * It is called after the server has carried out the command, which its
	 * error undoes; only for setval is it called first.  An event may come
	 * more than once, or when nothing has changed.  A corrected position must
	 * lie within the bounds.
	 */
	void (*validate)(SequenceAmProposal *proposal);

	/*
	 * Optional.  Called by the command that drops a sequence or switches it to
	 * another method, whether or not its backend has a state for it.  The
	 * transaction may still roll back.
	 */
	void (*drop)(Oid relid);

	/*
	 * The traits follow.  They are all that the tools know about a method, and
	 * zero means "as for a builtin sequence" for all but the first.
	 *
	 * The functions that switch a whole schema take sequences off a method
	 * only if it is on_page and has no validate, peek or sync.  Any other may
	 * promise something that the application depends on.
	 */

	/*
	 * Promises that every value comes from the services that take values, and
	 * that a reset ends every block.  seqlocal.high_water_mark requires either
	 * this or counters; see "sync".
	 */
	bool on_page;

	/* last_value may lie beyond the last value that anybody has drawn. */
	bool inexact_last_value;

	/* Values drawn one after another do not run through all their low bits. */
	bool sparse_low_bits;

	/*
	 * A rollback undoes draws, so that their values are issued again.  The
	 * values of rows that are not written are always offered to take_back, and
	 * a COPY fails if its draws cannot be routed.
	 */
	bool transactional;

	/* A CACHE above 1 is of no use to the method. */
	bool ignores_cache;

	/*
	 * Optional.  Given the value that the server's own nextval would return
	 * now, returns the one that the method would.  It is called without a lock
	 * or a state, and must change nothing.
	 */
	int64 (*peek)(const SequenceAmState *options, int64 next);

	/*
	 * Optional.  Reports the problems that only the method can recognize, for
	 * seqlocal.health.  It too has neither a lock nor a state.
	 */
	void (*check)(const SequenceAmCheckup *checkup);

	/*
	 * Optional.  Once a state has been asked for values, these two get the
	 * server's events for the rest of the transaction.  They get them even if
	 * the state is closed meanwhile; it is then freed after the last.
	 *
	 * At XACT_EVENT_PRE_COMMIT and XACT_EVENT_PRE_PREPARE, deferred triggers
	 * have run, and an error aborts the transaction.  The events that report
	 * an outcome come when it is too late to fail, or to read the catalogs.
	 */
	void (*transaction)(SequenceAmState *state, XactEvent event);
	void (*savepoint)(SequenceAmState *state, SubXactEvent event,
					  SubTransactionId self, SubTransactionId parent);

	/*
	 * Optional.  Offered a value that was drawn for a row which has not been
	 * inserted, and that nobody has kept.  Returns true if the method will
	 * issue it again.  Otherwise the caller uses it for the statement's next
	 * row, if there is one, and may then offer it again.  The scope is NULL
	 * for nextval.
	 */
	bool (*take_back)(SequenceAmState *state, const char *scope, int64 value);

	/* Optional.  Stands in for nextval if take_back may follow. */
	int64 (*nextval_for_now)(SequenceAmState *state);

	/*
	 * Optional.  A method that has this keeps its positions in counters,
	 * through the services below, and its sequences get a table for those.  It
	 * is called around each command that works on the position, without a
	 * state.
	 */
	bool (*sync)(const SequenceAmState *options, SequenceAmSync event,
				 SequenceAmPosition position);

	/*
	 * Optional, but only together.  The first returns the next value within a
	 * scope, and its last argument is always NULL.  The second is
	 * seqlocal.advance for a scope, which may be NULL for that of nextval.
	 */
	int64 (*next_in)(SequenceAmState *state, const char *scope,
					 void *reserved);
	int64 (*advance_in)(SequenceAmState *state, const char *scope,
						int64 value);
} SequenceAmRoutine;

/* The columns of seqlocal.stats that a method fills itself */
typedef enum SequenceAmCounter
{
	SEQUENCE_AM_REFILLS,
	SEQUENCE_AM_LOST,
	SEQUENCE_AM_RETURNED
} SequenceAmCounter;

/*
 * What the library does for a method.  Each state must be one that a callback
 * was given, and only give_back and count may be called from reset.
 *
 * The take functions move the position in the sequence relation past the
 * values that they return, so nobody else can get those.  They keep to the
 * sequence's bounds, and raise nextval's error at the limit.  The values
 * survive a crash once a transaction that drew from the sequence commits, also
 * if they were taken in an earlier one.
 */
typedef struct SequenceAmServices
{
	/* The library's SEQUENCE_AM_API_VERSION */
	int api_version;

	/* Takes the value that the server's own nextval would return. */
	int64 (*take)(SequenceAmState *state);

	/* Takes the next count values, as reserve does, and returns the first. */
	int64 (*take_range)(SequenceAmState *state, int64 count);

	/*
	 * Likewise for an ascending sequence, but starts at "from", or as many
	 * whole increments above it as are needed to pass the position.  It never
	 * cycles.  A WAL record covers log_ahead further increments, which a crash
	 * skips.
	 */
	int64 (*take_from)(SequenceAmState *state, int64 from, int64 count,
					   int64 log_ahead);

	/*
	 * Takes a block to serve from memory, and returns its first value.  Near
	 * the limit it lowers *count, though never below 1.
	 */
	int64 (*take_block)(SequenceAmState *state, int64 *count);

	/* Has nobody drawn from or set the sequence since our latest block? */
	bool (*block_is_last)(SequenceAmState *state);

	/*
	 * Makes the last count values of our latest block available again. Returns
	 * false if that is no longer possible.
	 */
	bool (*give_back)(SequenceAmState *state, int64 count);

	/*
	 * For a method that writes WAL itself: makes this transaction's commit
	 * wait until the WAL up to lsn is as safe as synchronous_commit asks.
	 */
	void (*require_durable)(XLogRecPtr lsn);

	/* Adds to a column of seqlocal.stats. */
	void (*count)(SequenceAmState *state, SequenceAmCounter counter,
				  int64 amount);

	/*
	 * Changes a position in memory by as few increments as put the next value
	 * beyond the given one, and returns whether that took any.
	 */
	bool (*step_beyond)(const SequenceAmState *options, int64 value,
						SequenceAmPosition *position);

	/*
	 * Waits for a scope's counter, and locks it until the transaction or the
	 * current savepoint is rolled back or the transaction commits.  Gets its
	 * latest position, moved as by follow_rows, or returns false if the scope
	 * is new.  NULL is the scope of nextval, which is never new, and is not
	 * moved.
	 */
	bool (*lock_counter)(Oid relid, const char *scope,
						 SequenceAmPosition *position);

	/*
	 * Stores a locked counter.  Call it once, just before the commit.  A scope
	 * that has issued nothing is removed.
	 */
	void (*store_counter)(Oid relid, const char *scope,
						  SequenceAmPosition position);

	/*
	 * Also stores the position of nextval's locked counter in the sequence.
	 * "otherwise" holds unless that counter commits with the same position. It
	 * raises an error if the server's own code has moved the sequence
	 * meanwhile.
	 */
	void (*store_position)(Oid relid, SequenceAmPosition position,
						   SequenceAmPosition otherwise);

	/*
	 * Moves the position of a locked scope beyond the numbers that its rows
	 * hold, and returns whether that took any step.
	 */
	bool (*follow_rows)(const SequenceAmState *options, const char *scope,
						SequenceAmPosition *position);

	/*
	 * Is each number that was kept in exactly one row of its scope, and each
	 * other in one at most?  With must_pass, the answer no is an error that
	 * names the number.  A run passes if no column is tied to its scope.  This
	 * reorders the array.
	 */
	bool (*check_runs)(SequenceAmRun *runs, int64 count, bool must_pass);
} SequenceAmServices;

#endif /* SEQUENCEAM_H */
