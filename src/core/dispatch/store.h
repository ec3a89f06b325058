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

	/* The OIDs of the sequences of which this transaction holds a position */
	List *(*held)(void);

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

	/*
	 * A sequence is getting such a method, perhaps by SECURITY LABEL, and
	 * perhaps the one that it has.
	 */
	void (*attach)(Oid relid, bool by_label, bool had_method);

	/*
	 * These SlColumns of a sequence are new or changed.  It may refuse them.
	 */
	void (*validate_columns)(Oid relid, const List *columns);

	/* A sequence is losing its method, whose handler may be gone already. */
	void (*detach)(Oid relid);

	/*
	 * Moves a copy of a position up to that of the furthest scope.  Returns
	 * false if the current role may not know that.
	 */
	bool (*find_furthest)(const SequenceAmState *options,
						  SlPosition *position);

	/* Does a position go on beyond this column's values by itself? */
	bool (*follows)(Oid relid, const SequenceAmColumn *column);

	/* Compares the positions with their rows, for seqlocal.health. */
	void (*check)(const SequenceAmCheckup *checkup,
				  struct SlComparison *comparison);
} SlStore;

extern void sl_register_store(const SlStore *store);
extern const SlStore *sl_store_for(const SequenceAmRoutine *routine);
extern const SlStore *sl_store_of(Oid relid);
extern const SlStore *sl_store_in_use(Oid relid);
extern bool sl_holds_positions(void);
extern void sl_before_alter(Oid relid);
extern void sl_after_alter(Oid relid, bool restarted);
extern void sl_detach_from_store(Oid relid);

#endif /* SEQLOCAL_STORE_H */
