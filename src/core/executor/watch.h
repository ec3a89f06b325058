/*-------------------------------------------------------------------------
 *
 * watch.h
 *	  Following drawn values until their rows are written
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WATCH_H
#define SEQLOCAL_WATCH_H

#include "core/dispatch/entry.h"
#include "core/executor/conflict.h"

/* Where in a statement a value comes from, and where it goes */
typedef struct SlOrigin
{
	const struct SlWatchRules *rules;
	const void *call;	/* a function call, or whatever else has drawn */
	Bitmapset *columns; /* of the node's target */
} SlOrigin;

/* A value that was drawn for a row.  A feature may add fields after it. */
typedef struct SlDraw
{
	SlOrigin origin;
	int64 value;
	SlSessionUndo undo;

	/* The entry, and what shows that it still has the same state */
	SlEntry *entry;
	Oid relid;
	const SlSequence *seq;
	Oid storage;
} SlDraw;

/* A node that is being watched */
typedef struct SlWatch
{
	ModifyTableState *node;
	List *draws; /* the present row's, in order */
	List *kept;	 /* those that "settle" has kept, the latest row's first */

	/* For watch.c */
	ExecProcNodeMtd next_row;
	double conflicts; /* the node's count, before the present row */
	List *origins;
	List *described; /* of SlConflict */
	dlist_node link;
	MemoryContextCallback cleanup;
} SlWatch;

/* What a feature wants done with the values that it draws */
typedef struct SlWatchRules
{
	/*
	 * The columns of a node that a call's value goes to, if it is to be
	 * watched
	 */
	Bitmapset *(*columns_of)(ModifyTableState *node, const Node *call);

	/*
	 * Called when the node is done with the row, for its latest draw first.
	 * Returns true to keep the draw for a later row.
	 */
	bool (*settle)(SlWatch *watch, SlDraw *draw, bool conflicted);

	/* Called for a draw that is still kept when the node has no more rows */
	void (*abandon)(const SlDraw *draw);
} SlWatchRules;

extern SlWatch *sl_watch(ModifyTableState *node);
extern SlWatch *sl_watch_call(SlOrigin *origin);
extern void *sl_add_draw(SlWatch *watch, SlEntry *entry, SlOrigin origin,
						 Size size);
extern int64 sl_serve_draw(SlDraw *draw, int64 value);
extern SlDraw *sl_pop_draw(SlWatch *watch);
extern void sl_free_draw(SlDraw *draw);
extern SlConflict *sl_conflict_of(SlWatch *watch, const SlDraw *draw,
								  ResultRelInfo *table);
extern bool sl_has_same_state(const SlDraw *draw);
extern bool sl_undo_currval(const SlDraw *draw);
extern bool sl_take_back(const SlDraw *draw, const char *scope);

/* Asks a method for a value that sl_take_back may follow. */
static inline int64
sl_nextval_for_now(SlEntry *entry)
{
	const SequenceAmRoutine *routine = entry->routine;

	return (routine->nextval_for_now ? routine->nextval_for_now :
									   routine->nextval)(&entry->seq->state);
}

#endif /* SEQLOCAL_WATCH_H */
