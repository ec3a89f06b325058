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
 * The innermost statement, or NULL.  Only statement.c changes it; it is
 * exported because each statement's first draw reads it.
 */
extern const SlStatement *sl_statement;

/*
 * An entry is armed while it holds this number.  Only statement.c changes it;
 * it is exported because every draw reads it.
 */
extern uint64 sl_arming_key;

extern void sl_statement_begin(SlStatement *statement);
extern void sl_statement_end(const SlStatement *statement);
extern void sl_statement_set_will_route(bool will_route);
extern void sl_disarm_all(void);

extern void sl_query_frame(void *query);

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
