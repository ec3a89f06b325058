/*-------------------------------------------------------------------------
 *
 * watch.h
 *	  Taking back the numbers of rows that are not written
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_WATCH_H
#define SEQLOCAL_GAPLESS_WATCH_H

#include "commands/trigger.h"

#include "core/dispatch/state.h"

#define SL_ROW_NOT_STORED                                                     \
	"A row that had its number already was not stored, perhaps because a trigger dropped it."

/* How the rows that a trigger numbers are followed */
typedef struct SlTriggerWatch
{
	ModifyTableState *node; /* NULL if it writes every row that it is given */
	ResultRelInfo *table;	/* the trigger's */
	Bitmapset *columns;		/* the number's, in the node's target */
} SlTriggerWatch;

extern SlDrawHook sl_gapless_draw_hook;

extern void sl_report_gap(Oid sequence, const char *detail);
extern int64 sl_draw_in_scope(SlEntry *entry, const Node *call,
							  const char *scope);
extern bool sl_watch_trigger(SlTriggerWatch *watch, const TriggerData *call,
							 int16 attnum);
extern void sl_note_numbered_row(const SlTriggerWatch *watch, SlEntry *entry,
								 const TriggerData *call, const char *scope,
								 int64 value);

#endif /* SEQLOCAL_GAPLESS_WATCH_H */
