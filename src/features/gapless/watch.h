/*-------------------------------------------------------------------------
 *
 * watch.h
 *	  Taking back the numbers of rows that a statement does not write
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_WATCH_H
#define SEQLOCAL_GAPLESS_WATCH_H

#include "commands/trigger.h"

#include "core/dispatch/state.h"

/* The upsert whose rows a trigger numbers */
typedef struct SlTriggerWatch
{
	ModifyTableState *node; /* NULL for any other statement */
	ResultRelInfo *table;	/* the trigger's */
	Bitmapset *columns;		/* the number's, in the node's target */

	/* For the caller to set */
	bool may_be_copied; /* by a later trigger */
	AttrNumber hidden;	/* its column, if excluded.c hides the offers, or 0 */
} SlTriggerWatch;

extern SlDrawHook sl_gapless_draw_hook;

extern int64 sl_draw_in_scope(SlEntry *entry, const Node *call,
							  const char *scope);
extern bool sl_watch_trigger(SlTriggerWatch *watch, const TriggerData *call,
							 const char *column);
extern bool *sl_watch_offer(const SlTriggerWatch *watch, SlEntry *entry,
							const TriggerData *call, HeapTuple numbered,
							const char *scope, int64 value);
extern void sl_drop_hidden_offers(ModifyTableState *node,
								  const TupleTableSlot *row, bool *nulls);

#endif /* SEQLOCAL_GAPLESS_WATCH_H */
