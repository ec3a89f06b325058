/*-------------------------------------------------------------------------
 *
 * state.h
 *	  The life of a method's state for one sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_STATE_H
#define SEQLOCAL_STATE_H

#include "core/dispatch/entry.h"

extern void sl_state_create(SlEntry *entry, const SequenceAmRoutine *routine);
extern void sl_state_activate(SlEntry *entry);
extern void sl_state_reset(SlEntry *entry, SequenceAmReset reason);
extern void sl_release(Oid relid);
extern void sl_release_all(void);

#endif /* SEQLOCAL_STATE_H */
