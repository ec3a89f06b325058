/*-------------------------------------------------------------------------
 *
 * events.h
 *	  Telling methods of commits, aborts and savepoints
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_EVENTS_H
#define SEQLOCAL_EVENTS_H

#include "core/dispatch/entry.h"

extern void sl_events_subscribe(SlEntry *entry);
extern void sl_events_free_state(SlEntry *entry);

#endif /* SEQLOCAL_EVENTS_H */
