/*-------------------------------------------------------------------------
 *
 * seqlocal.c
 *	  Sequence access methods: loading the library
 *
 * The layers, of which each uses only those after it, except that status()
 * asks them all:
 *
 *	hooks.c			the server's hooks
 *	syntax/			USING, for a grammar that does not have it
 *	install/		serving the SQL of earlier releases
 *	tools/			the SQL functions that work on a sequence of any method
 *	ddl/			choosing, checking and recording a sequence's method
 *	routing/		sending sequence calls to the dispatcher
 *	dispatch/		locks, privileges and currval; finding the method
 *	catalog/		what a sequence feeds, and other questions for the catalogs
 *	services/		the sequence's page, durability and statistics
 *	sequenceam.h	the API between the above and any method
 *	methods/		ordered, seqlocal, snowflake and gapless
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/guc.h"

#include "core/ddl/ddl.h"
#include "core/dispatch/epoch.h"
#include "core/dispatch/hints.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/session.h"
#include "core/dispatch/shared_labels.h"
#include "core/executor/watch.h"
#include "core/page/stats.h"
#include "core/syntax/syntax.h"
#include "features/blocks/sizing.h"
#include "features/snowflake/method.h"
#include "hooks.h"
#include "status.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	sl_sizing_init();
	sl_snowflake_init();
	sl_stats_init();
	sl_registry_init();
	sl_epoch_init();
	sl_shared_labels_init();
	sl_hints_init();
	sl_session_init();
	sl_inserts_init();
	sl_ddl_init();
	sl_status_init();
	sl_syntax_init();
	sl_hooks_init();
	MarkGUCPrefixReserved(SL_NAME);
}
