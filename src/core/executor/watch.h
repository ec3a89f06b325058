/*-------------------------------------------------------------------------
 *
 * watch.h
 *	  Taking back the values of rows that are not inserted
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WATCH_H
#define SEQLOCAL_WATCH_H

#include "commands/trigger.h"

#include "core/dispatch/entry.h"
#include "features/gapless/copy.h"

/*
 * seqlocal.reuse_on_conflict, exported because each statement's first draw
 * reads it
 */
extern bool sl_reuse_on_conflict;

/* How the rows that a trigger numbers are followed.  Both may be NULL. */
typedef struct SlRowWatch
{
	SlCopyTally *tally;
	ModifyTableState *node;

	/* With a node: the trigger's table, and the column in the node's target */
	ResultRelInfo *table;
	Bitmapset *columns;
} SlRowWatch;

extern void sl_inserts_init(void);
extern void sl_watch_trigger(SlRowWatch *watch, const TriggerData *call,
							 int16 attnum);
extern void sl_note_numbered_row(const SlRowWatch *watch, SlEntry *entry,
								 const TriggerData *call, const char *scope,
								 int64 value);
extern int64 sl_draw_in_scope(SlEntry *entry, const Node *call,
							  const char *scope);
extern bool sl_draw_for_row(SlEntry *entry, const Node *call, int64 *value);

/* Might sl_draw_for_row want this entry's draws? */
static inline bool
sl_may_take_back(const SlEntry *entry)
{
	return (sl_reuse_on_conflict || entry->routine->transactional) &&
		   entry->routine->take_back != NULL;
}

#endif /* SEQLOCAL_WATCH_H */
