/*-------------------------------------------------------------------------
 *
 * generation.c
 *	  Telling when what was read from the catalogs may be out of date
 *
 * A new tie between a table and a sequence invalidates only the table, of
 * which we have yet to hear.  So any invalidation of any relation counts.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/dispatch/registry.h"
#include "features/gapless/generation.h"
#include "lib/invalidation.h"

static uint64 invalidations = 0;

static void
count_invalidation(Oid relid)
{
	invalidations++;
}

/* Never zero.  It also rises when a role, a schema or a function changes. */
uint64
sl_gapless_generation(void)
{
	static bool registered = false;

	if (unlikely(!registered))
		sl_on_relation_change(count_invalidation);
	registered = true;
	return invalidations + sl_catalog_generation;
}
