/*-------------------------------------------------------------------------
 *
 * row_values.c
 *	  Whole rows that the application has in memory during the switch
 *
 * It takes no lock to make a value of a table's row type.  So one can be made
 * before the switch and read after it, as across any ALTER TABLE.  A server
 * with the fix for CVE-2026-6460 then raises an error, but an older one
 * misreads it.  There we refuse the functions that could have such a value.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_language.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"

#include "features/widen/concurrent/row_values.h"
#include "features/widen/search.h"
#include "lib/catalog.h"

/* The fix came with this setting, and packagers may have applied it early. */
static bool
server_checks_rows(void)
{
	const char *mode = GetConfigOption("composite_type_mismatch", true, false);

	return mode != NULL && strcmp(mode, "error") == 0;
}

static bool
takes_row(const SlWidening *plan, Oid function)
{
	Oid *types;
	int count;

	(void) get_func_signature(function, &types, &count);
	for (int i = 0; i < count; i++)
	{
		if (list_member_oid(plan->row_types, types[i]))
			return true;
	}
	return false;
}

/* The triggers that the tables fire run under their locks. */
void
sl_widen_refuse_row_holders(SlWidening *plan)
{
	List *retyped = sl_widen_retyped_relations(plan);
	List *holders = NIL;
	SPITupleTable *users;
	ListCell *cell;

	if (server_checks_rows())
		return;
	foreach(cell, plan->row_functions)
	{
		if (takes_row(plan, lfirst_oid(cell)))
			holders = lappend_oid(holders, lfirst_oid(cell));
	}
	users = sl_widen_search(plan, SL_SEARCH_FUNCTIONS);
	for (uint64 i = 0; i < users->numvals; i++)
	{
		Oid function = DatumGetObjectId(sl_widen_field(users, i, 1));
		Oid fired_by = DatumGetObjectId(sl_widen_field(users, i, 3));

		if (sl_function_language(function) != SQLlanguageId &&
			!list_member_oid(retyped, fired_by))
			holders = lappend_oid(holders, function);
	}

	foreach(cell, list_difference_oid(holders, plan->request->reviewed))
		sl_widen_object(
			plan, psprintf("function %s", format_procedure(lfirst_oid(cell))),
			"It may have a whole row in an argument or a variable before it locks the table, which this server would misread after the switch.  Update the server, or see that no such call runs then.",
			lfirst_oid(cell));
	sl_widen_raise_objections(plan);
}

/* The application's own statements are beyond our view. */
void
sl_widen_warn_of_row_values(void)
{
	if (!server_checks_rows())
		ereport(
			WARNING,
			errmsg("this server does not check values of a table's row type"),
			errdetail(
				"A statement that sends or makes a whole row, as in $1::orders, could misread it if it runs during the switch."),
			errhint(
				"If the application has such statements, cancel this call.  Update to a minor release with the fix for CVE-2026-6460, and leave composite_type_mismatch at its default."));
}
