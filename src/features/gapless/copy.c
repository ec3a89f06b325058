/*-------------------------------------------------------------------------
 *
 * copy.c
 *	  Refusing a COPY whose defaults the server would draw itself
 *
 * A rollback would not undo those draws, and no commit would check them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/lsyscache.h"

#include "core/dispatch/registry.h"
#include "features/gapless/copy.h"

static bool
find_transactional(Node *node, Oid *sequence)
{
	const FuncExpr *call = (FuncExpr *) node;

	/* Of the server's own functions, none that draws is left after routing. */
	if (node != NULL && IsA(node, FuncExpr) &&
		call->funcid >= FirstNormalObjectId && call->args != NIL &&
		IsA(linitial(call->args), Const))
	{
		const Const *first = linitial(call->args);
		const SequenceAmRoutine *routine = NULL;

		*sequence = DatumGetObjectId(first->constvalue);
		if (first->consttype == REGCLASSOID && !first->constisnull)
			routine = sl_method_routine(sl_sequence_method(*sequence));
		if (routine != NULL && routine->transactional)
			return true;
	}
	return expression_tree_walker(node, find_transactional, sequence);
}

/* The SlCopyHook */
void
sl_refuse_unrouted_copy(const CopyStmt *stmt, List *defaults)
{
	Oid sequence;

	if (find_transactional((Node *) defaults, &sequence))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"this COPY cannot draw from sequence \"%s\" without risking a gap",
				get_rel_name(sequence)),
			stmt->whereClause ?
				errhint(
					"Leave out the WHERE clause, or use INSERT ... SELECT.") :
				errhint("List seqlocal first in shared_preload_libraries."));
}
