/*-------------------------------------------------------------------------
 *
 * invalidation.c
 *	  Hearing of changed relations
 *
 * A backend has room for ten relcache callbacks, and ends if it is asked for
 * more.  The server and one large extension can take most of those, so all of
 * ours share one.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/inval.h"

#include "lib/invalidation.h"

static SlRelationCallback callbacks[8];
static int count = 0;

static void
relation_changed(Datum arg, Oid relid)
{
	for (int i = 0; i < count; i++)
		callbacks[i](relid);
}

/* Adds a callback for the rest of the session. */
void
sl_on_relation_change(SlRelationCallback callback)
{
	if (count == lengthof(callbacks))
		elog(ERROR, "too many callbacks for changed relations");
	if (count == 0)
		CacheRegisterRelcacheCallback(relation_changed, 0);
	callbacks[count++] = callback;
}
