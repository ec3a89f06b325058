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

#include "services/buffer.h"

typedef struct SlStatement
{
	const struct SlStatement *outer;
	const QueryDesc *query; /* NULL for a utility command */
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

extern void sl_statement_begin(SlStatement *statement, const QueryDesc *query);
extern void sl_statement_end(const SlStatement *statement);
extern void sl_statement_set_will_route(bool will_route);
extern void sl_disarm_all(void);

/* Will the calls that the server is now setting up be replaced unused? */
static inline bool
sl_statement_will_route(void)
{
	return sl_statement != NULL && sl_statement->will_route;
}

#endif /* SEQLOCAL_STATEMENT_H */
