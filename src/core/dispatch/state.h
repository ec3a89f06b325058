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

/* How a feature takes part in the draws from some methods */
typedef struct SlDrawHook
{
	/* Is this such a method?  It has only the first hook that says yes. */
	bool (*serves)(const SequenceAmRoutine *routine);

	/* Whether to call "draw".  The feature may change this at any time. */
	bool enabled;

	/*
	 * Called at a call site's first draw of a statement, once all checks are
	 * made.  If it draws the value itself it returns true, and is called for
	 * the next one too.
	 */
	bool (*draw)(SlEntry *entry, const Node *call, int64 *value);

	/* Optional.  May raise an error if the server is to draw after all. */
	void (*unrouted)(SlEntry *entry);

	struct SlDrawHook *next;
} SlDrawHook;

extern void sl_register_draw_hook(SlDrawHook *hook);
extern void sl_state_create(SlEntry *entry, const SequenceAmRoutine *routine);
extern pg_attribute_cold void sl_state_activate(SlEntry *entry);
extern void sl_state_reset(SlEntry *entry, SequenceAmReset reason);
extern void sl_release(Oid relid);
extern void sl_release_all(void);

#endif /* SEQLOCAL_STATE_H */
