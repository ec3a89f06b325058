/*-------------------------------------------------------------------------
 *
 * utility.h
 *	  A call of ProcessUtility_hook, as one value
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_UTILITY_H
#define SEQLOCAL_UTILITY_H

#include "parser/parse_node.h"
#include "tcop/utility.h"

typedef struct SlUtility
{
	ProcessUtility_hook_type next; /* NULL for the server itself */
	PlannedStmt *pstmt;
	const char *query;
	bool read_only_tree;
	ProcessUtilityContext context;
	ParamListInfo params;
	QueryEnvironment *environment;
	DestReceiver *dest;
	QueryCompletion *completion;
} SlUtility;

/* Passes the statement on. */
static inline void
sl_utility_run(const SlUtility *call)
{
	(call->next ? call->next : standard_ProcessUtility)(
		call->pstmt, call->query, call->read_only_tree, call->context,
		call->params, call->environment, call->dest, call->completion);
}

/* Returns the statement, in a copy that may be edited. */
static inline void *
sl_utility_edit(SlUtility *call)
{
	call->pstmt = copyObjectImpl(call->pstmt);
	call->read_only_tree = false;
	return call->pstmt->utilityStmt;
}

static inline ParseState *
sl_utility_parse_state(const SlUtility *call)
{
	ParseState *pstate = make_parsestate(NULL);

	pstate->p_sourcetext = call->query;
	pstate->p_queryEnv = call->environment;
	return pstate;
}

#endif /* SEQLOCAL_UTILITY_H */
