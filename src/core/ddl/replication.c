/*-------------------------------------------------------------------------
 *
 * replication.c
 *	  What logical replication does to sequences without a command
 *
 * A worker restarts sequences when it applies a TRUNCATE, and from version 19
 * on it copies their positions.  It does both by calling C functions that have
 * no hook, so we make up for that when its transaction ends.
 *
 * All that shows a restart is the invalidation that new storage causes.
 * Nothing shows which positions were copied.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "replication/logicalworker.h"
#include "replication/worker_internal.h"
#include "utils/memutils.h"

#include "core/ddl/replication.h"
#include "core/ddl/validate.h"
#include "core/dispatch/epoch.h"
#include "lib/compat.h"
#include "lib/invalidation.h"

/*
 * Relations that this transaction has invalidated, and locked as TRUNCATE does
 */
static List *changed = NIL;

static void
relation_changed(Oid relid)
{
	if (OidIsValid(relid) && IsTransactionState() &&
		sl_holds_lock(relid, AccessExclusiveLock, false))
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		changed = lappend_oid(changed, relid);
		MemoryContextSwitchTo(caller);
	}
}

static void
validate_restarted(void)
{
	List *relids;
	ListCell *cell;

	/* This delivers the last command's invalidations. */
	CommandCounterIncrement();

	relids = list_copy(changed);
	list_sort(relids, list_oid_cmp);
	list_deduplicate_oid(relids);
	foreach(cell, relids)
		sl_validate_if_restarted(lfirst_oid(cell));
}

/* To be called for the transactions of every process that is not a client's */
void
sl_replication_event(XactEvent event)
{
	static bool registered = false;
	bool ending =
		event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE;

	if (!IsLogicalWorker())
		return;

	/* A worker runs a transaction of its own before it applies any. */
	if (!registered)
		sl_on_relation_change(relation_changed);
	registered = true;

	/* Like setval, copying a position outlasts a rollback. */
	if (sl_is_sequence_sync_worker() && (ending || event == XACT_EVENT_ABORT))
		sl_epoch_advance_all();

	if (ending)
		validate_restarted();
	else
		changed = NIL;
}
