/*-------------------------------------------------------------------------
 *
 * seqlocal.c
 *	  Sequence access methods: loading the library
 *
 * The source has four parts, of which each uses only those after it:
 *
 * 	this folder	loading, the server's hooks, and status()
 * 	features/	one folder for each method or tool, with its C and its SQL
 * 	core/		what every method needs, from the syntax down to the page
 * 	lib/		helpers that know nothing of methods
 *
 * No feature uses another.  Core knows none of them, and reaches them only
 * through callbacks that they register here.  sequenceam.h, the API for
 * methods, is open to all.  docs/design.md has the layers of core and the list
 * of callbacks, and scripts/check-includes keeps the includes to these rules.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/guc.h"
#include "utils/memutils.h"

#include "core/ddl/ddl.h"
#include "core/dispatch/epoch.h"
#include "core/dispatch/hints.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/session.h"
#include "core/dispatch/shared_labels.h"
#include "core/page/stats.h"
#include "core/syntax/syntax.h"
#include "features/blocks/sizing.h"
#include "features/citus/citus.h"
#include "features/gapless/gapless.h"
#include "features/repair/follow/follow.h"
#include "features/snowflake/method.h"
#include "features/upserts/upserts.h"
#include "features/widen/concurrent/init.h"
#include "hooks.h"
#include "lib/shmem.h"
#include "overtaken.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

void
_PG_init(void)
{
	/*
	 * A backend makes this context after it has loaded its preloads.  As a
	 * setting, SQL can ask for it without loading the library.
	 */
	DefineCustomBoolVariable(
		"seqlocal.preloaded",
		"Shows whether every session has the library from its start.", NULL,
		&sl_preloaded, MessageContext == NULL, PGC_INTERNAL,
		GUC_NO_SHOW_ALL | GUC_NOT_IN_SAMPLE | GUC_DISALLOW_IN_FILE, NULL, NULL,
		NULL);

	sl_stats_init();
	sl_registry_init();
	sl_epoch_init();
	sl_shared_labels_init();
	sl_hints_init();
	sl_session_init();
	sl_ddl_init();
	sl_syntax_init();

	sl_sizing_init();
	sl_snowflake_init();
	sl_gapless_init();
	sl_upserts_init();
	sl_widen_init();
	sl_follow_init();
	sl_citus_init();

	sl_hooks_init();
	sl_overtaken_init();
	MarkGUCPrefixReserved(SL_NAME);
}
