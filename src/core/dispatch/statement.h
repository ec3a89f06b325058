/*-------------------------------------------------------------------------
 *
 * statement.h
 *	  The statements that are running
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_STATEMENT_H
#define SEQLOCAL_STATEMENT_H

#include "executor/execdesc.h"

#include "core/page/buffer.h"

typedef struct SlStatement
{
	const struct SlStatement *outer;
	uint64 outer_key;
	bool will_route; /* see sl_statement_set_will_route */
} SlStatement;

/*
 * The innermost statement, or NULL.  Only this file changes it; it is exported
 * because each statement's first draw reads it.
 */
extern sl_hot_global const SlStatement *sl_statement;

/*
 * An entry is armed while it holds this number.  Only this file and
 * statement.c change it; it is exported because every draw reads it.
 */
extern sl_hot_global uint64 sl_arming_key;

/* For the functions below.  Keys under the second must not come back. */
extern sl_hot_global uint64 sl_last_key;
extern sl_hot_global uint64 sl_oldest_good_key;

extern void sl_statement_set_will_route(bool will_route);
extern void sl_disarm_all(void);

extern void sl_query_frame(void *query);

/*
 * Enters a statement, with a new key.  The caller's struct must last until
 * sl_statement_end.
 */
static inline void
sl_statement_begin(SlStatement *statement)
{
	statement->outer = sl_statement;
	statement->will_route = false;
	statement->outer_key = sl_arming_key;
	sl_statement = statement;
	sl_arming_key = ++sl_last_key;
}

/*
 * Leaves a statement, and releases the pins that were kept.  The outer
 * statement gets its key back, unless sl_disarm_all has been called since.
 * Must be called on an error too.
 */
static inline void
sl_statement_end(const SlStatement *statement)
{
	Assert(sl_statement == statement);
	sl_statement = statement->outer;
	sl_arming_key = likely(statement->outer_key >= sl_oldest_good_key) ?
						statement->outer_key :
						++sl_last_key;
	if (unlikely(sl_kept_pins > 0))
		sl_buffer_unpin_all();
}

/*
 * Notes that a query is running, until the caller pops the frame.  The server
 * unwinds its stack of error contexts on an error, so keeping the list there
 * spares every query a PG_TRY.
 */
static inline void
sl_query_enter(ErrorContextCallback *frame, QueryDesc *query)
{
	*frame =
		(ErrorContextCallback){error_context_stack, sl_query_frame, query};
	error_context_stack = frame;
}

/* Will the calls that the server is now setting up be replaced unused? */
static inline bool
sl_statement_will_route(void)
{
	return sl_statement != NULL && sl_statement->will_route;
}

#endif /* SEQLOCAL_STATEMENT_H */
