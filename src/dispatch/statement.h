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
	struct SlStatement *outer;
	const QueryDesc *query; /* NULL for a utility command */
	uint64 outer_key;
	bool will_route; /* are the calls being set up about to be replaced? */
} SlStatement;

/* The innermost statement, if any */
extern SlStatement *sl_statement;

/* An entry is armed while it holds this number.  Only this file changes it. */
extern uint64 sl_arming_key;

extern void sl_statement_begin(SlStatement *statement, const QueryDesc *query);
extern void sl_statement_end(const SlStatement *statement);
extern void sl_disarm_all(void);

#endif /* SEQLOCAL_STATEMENT_H */
