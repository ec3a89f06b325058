/*-------------------------------------------------------------------------
 *
 * store.c
 *	  Positions that are kept somewhere besides the page
 *
 * Most methods have no position but the one on the sequence's page, which is
 * where the server's commands and our tools expect it.  A feature that keeps
 * positions elsewhere registers a store, and is then asked or told whenever
 * somebody needs one of them.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"

#include "core/dispatch/store.h"

static const SlStore *registered = NULL;

/* To be called while the library loads.  There is room for one store. */
void
sl_register_store(const SlStore *store)
{
	Assert(registered == NULL);
	registered = store;
}

/* The store of a method, which may be NULL; or NULL if it has only the page */
const SlStore *
sl_store_for(const SequenceAmRoutine *routine)
{
	return routine && registered && registered->serves(routine) ? registered :
																  NULL;
}

/* May this transaction have drawn values that a rollback would give back? */
bool
sl_holds_positions(void)
{
	return registered != NULL && registered->held() != NIL;
}

/*
 * A sequence's method, or NULL.  pg_upgrade must find each page as it is.  The
 * answer may be another a moment later, as a method can be dropped any time.
 */
static const SequenceAmRoutine *
routine_of(Oid relid)
{
	return IsBinaryUpgrade ?
			   NULL :
			   sl_method_routine_if_usable(sl_sequence_method(relid));
}

/* Like sl_store_for, for a sequence's method */
const SlStore *
sl_store_of(Oid relid)
{
	return sl_store_for(routine_of(relid));
}

/*
 * Like sl_store_of, but returns NULL unless the store has a place for the
 * sequence.  Asking that first saves loading the method of every other one.
 */
const SlStore *
sl_store_in_use(Oid relid)
{
	return registered && registered->has_place_for(relid) ?
			   sl_store_of(relid) :
			   NULL;
}

/* To be called before a command changes a sequence that it has locked */
void
sl_before_alter(Oid relid)
{
	const SequenceAmRoutine *routine = routine_of(relid);
	const SlStore *store = sl_store_for(routine);

	if (store != NULL)
		store->before_alter(relid, routine);
}

/* To be called after that command, with whether it was a restart */
void
sl_after_alter(Oid relid, bool restarted)
{
	const SequenceAmRoutine *routine = routine_of(relid);
	const SlStore *store = sl_store_for(routine);

	if (store != NULL)
		store->after_alter(relid, routine, restarted);
}

/* To be called for each sequence of a method whose handler is being dropped */
void
sl_detach_from_store(Oid relid)
{
	if (registered && registered->has_place_for(relid))
		registered->detach(relid);
}
