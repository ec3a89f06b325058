/*-------------------------------------------------------------------------
 *
 * grants.c
 *	  Keeping the functions that plans call executable
 *
 * The executor checks EXECUTE on a function whenever it sets up a call, and it
 * sets some up in the middle of a statement.  So a REVOKE on the functions
 * that we put into plans would fail inserts that are already running, and
 * leave later ones to the server.  Yet it would protect nothing: those
 * functions cannot be called from SQL, and they check the privileges that the
 * original call needs.
 *
 * A REVOKE that takes them from PUBLIC, typically one for the whole schema, is
 * therefore followed by a GRANT in the same transaction, and says so.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "utils/regproc.h"

#include "core/ddl/grants.h"
#include "core/dispatch/registry.h"
#include "core/routing/targets.h"
#include "lib/run.h"

/* Runs a GRANT or a REVOKE. */
void
sl_run_grant(const SlUtility *call)
{
	const GrantStmt *stmt = (GrantStmt *) call->pstmt->utilityStmt;
	Oid before[SL_NO_TARGET];
	bool granted = false;

	if (stmt->is_grant ||
		(stmt->objtype != OBJECT_FUNCTION &&
		 stmt->objtype != OBJECT_ROUTINE) ||
		!sl_extension_installed())
	{
		sl_utility_run(call);
		return;
	}

	for (SlTarget target = 0; target < SL_NO_TARGET; target++)
		before[target] = sl_target_oid(target);
	sl_utility_run(call);
	CommandCounterIncrement();

	for (SlTarget target = 0; target < SL_NO_TARGET; target++)
	{
		if (OidIsValid(before[target]) && !OidIsValid(sl_target_oid(target)))
		{
			/* The caller has just revoked this, and so may grant it. */
			sl_run_command(
				psprintf("GRANT EXECUTE ON FUNCTION %s TO PUBLIC",
						 format_procedure_qualified(before[target])));
			granted = true;
		}
	}
	if (granted)
		ereport(NOTICE,
				errmsg("PUBLIC keeps EXECUTE on the functions that stand for "
					   "nextval and setval in plans"),
				errdetail("They cannot be called directly, and they check "
						  "the privileges of the original call."));
}
