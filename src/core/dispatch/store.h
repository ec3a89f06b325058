/*-------------------------------------------------------------------------
 *
 * store.h
 *	  Positions that are kept somewhere besides the page
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_STORE_H
#define SEQLOCAL_STORE_H

#include "core/dispatch/entry.h"
#include "core/page/position.h"

struct SlComparison;

/* A scope that has yet to issue a number which a row holds already */
typedef struct SlLaggingScope
{
	const char *scope;
	SlPosition position;
	int64 row;
} SlLaggingScope;

/*
 * The callbacks of a feature that keeps some methods' positions itself.
 *
 * Such positions commit and roll back with the transaction that moves them,
 * and stay locked until then.  A sequence may have more than one, each for a
 * scope.  All callbacks are required.
 */
typedef struct SlStore
{
	/* Does it keep this method's positions? */
	bool (*serves)(const SequenceAmRoutine *routine);

	/* Has it a place for this sequence's, whatever the method is now? */
	bool (*has_place_for)(Oid relid);

	/* Returns the last committed position, and waits for nobody. */
	SlPosition (*read)(SlSequence *seq);

	/*
	 * These surround a command that works on the page.  The first of each pair
	 * brings the page up to date, and the second adopts what the command has
	 * stored there.  after_setval is given the result of before_setval.
	 */
	bool (*before_setval)(SlEntry *entry);
	void (*after_setval)(SlEntry *entry, bool locked);
	void (*before_alter)(Oid relid, const SequenceAmRoutine *routine);
	void (*after_alter)(Oid relid, const SequenceAmRoutine *routine,
						bool restarted);

	/* A sequence is getting such a method, perhaps by SECURITY LABEL. */
	void (*attach)(Oid relid, bool by_label);

	/* A sequence is losing its method, whose handler may be gone already. */
	void (*detach)(Oid relid);

	/* Returns the last committed position of a scope. */
	SlPosition (*read_scope)(Oid relid, const char *scope);

	/* Moves a scope beyond a value, and returns its last_value. */
	int64 (*advance_scope)(Oid relid, const char *scope, int64 value);

	/* Moves a copy of a position up to that of the furthest scope. */
	void (*find_furthest)(const SequenceAmState *options,
						  SlPosition *position);

	/*
	 * Compares the scopes with their rows.  Returns a list of SlLaggingScope.
	 */
	List *(*lagging_scopes)(struct SlComparison *comparison);

	/* Likewise for seqlocal.health, and reports whatever is wrong. */
	void (*check)(const SequenceAmCheckup *checkup,
				  struct SlComparison *comparison);
} SlStore;

extern void sl_register_store(const SlStore *store);
extern const SlStore *sl_store_for(const SequenceAmRoutine *routine);
extern const SlStore *sl_store_of(Oid relid);
extern const SlStore *sl_store_in_use(Oid relid);
extern void sl_before_alter(Oid relid);
extern void sl_after_alter(Oid relid, bool restarted);
extern void sl_detach_from_store(Oid relid);

#endif /* SEQLOCAL_STORE_H */
