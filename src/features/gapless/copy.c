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

#include "utils/lsyscache.h"

#include "core/dispatch/registry.h"
#include "features/gapless/copy.h"

/* The SlCopyHook */
void
sl_refuse_unrouted_copy(const CopyStmt *stmt, Oid sequence)
{
	const SequenceAmRoutine *routine =
		sl_method_routine(sl_sequence_method(sequence));

	if (routine != NULL && routine->transactional)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"this COPY cannot draw from sequence \"%s\" without risking a gap",
				get_rel_name(sequence)),
			stmt->whereClause ?
				errhint(
					"Leave out the WHERE clause, or use INSERT ... SELECT.") :
				errhint(
					"Use INSERT ... SELECT. seqlocal.status() says why another library runs the COPY."));
}
