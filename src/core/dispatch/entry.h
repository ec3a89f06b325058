/*-------------------------------------------------------------------------
 *
 * entry.h
 *	  What this backend knows about each sequence it has touched
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_ENTRY_H
#define SEQLOCAL_ENTRY_H

#include "lib/ilist.h"

#include "core/dispatch/epoch.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/session.h"

/* In label_read or state_read: that part of the entry is out of date */
#define SL_STALE 0

/*
 * An entry's memory stays readable after its removal, so a call site may keep
 * a pointer as long as it checks relid and armed before each use.
 */
typedef struct SlEntry
{
	Oid relid;
	Oid user; /* a role known to have the privilege for nextval */

	/* For call.c */
	uint64 armed; /* sl_arming_key, while a draw may skip the checks */
	SlSessionSlot *slot;
	uint64 slot_discards; /* sl_session_discards, when it was looked up */
	int64 last;			  /* what the method served last */
	const struct SlDrawHook *hook; /* never NULL while it has a state */

	/*
	 * For state.c and lookup.c.  Both pointers are NULL for a builtin
	 * sequence.
	 */
	const SequenceAmRoutine *routine;
	SlSequence *seq;
	struct Subscriber *subscriber; /* for events.c */
	SlEpoch epoch;
	LocalTransactionId locked_in;
	bool active;  /* the method may have something cached */
	bool changed; /* the relation has been invalidated since its last reset */

	bool exists; /* it was a sequence, and no invalidation has come since */
	bool labelled;

	/*
	 * The catalog generation in which "labelled", and the method's state, were
	 * last read.  See sl_entry_read.
	 */
	uint64 label_read;
	uint64 state_read;

	dlist_node node;
	dlist_node active_node;
} SlEntry;

/*
 * Advances whenever an entry is invalidated.  Only entry.c changes it; it is
 * exported because the routing of every plan reads it.
 */
extern sl_hot_global uint64 sl_entry_invalidations;

/*
 * The entry last found for each remainder of an OID, to spare a hash search.
 * Only entry.c changes it; it is exported for sl_entry_find, below.
 */
extern SlEntry *sl_recent_entries[64];

extern pg_attribute_cold SlEntry *sl_entry_search(Oid relid);
extern SlEntry *sl_entry_add(Oid relid);
extern SlEntry *sl_entry_oldest(void);
extern void sl_entry_requeue(SlEntry *entry);
extern void sl_entry_remove(SlEntry *entry);
extern void sl_entry_read(SlEntry *entry, uint64 *read_in,
						  void (*read)(SlEntry *entry));

/* Returns NULL if the OID has no entry.  Reads no catalog. */
static inline SlEntry *
sl_entry_find(Oid relid)
{
	SlEntry *entry = sl_recent_entries[relid % lengthof(sl_recent_entries)];

	if (likely(entry != NULL && entry->relid == relid))
		return entry;
	return sl_entry_search(relid);
}

#endif /* SEQLOCAL_ENTRY_H */
