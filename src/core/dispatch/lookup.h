/*-------------------------------------------------------------------------
 *
 * lookup.h
 *	  Finding a sequence's entry, and bringing it up to date
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LOOKUP_H
#define SEQLOCAL_LOOKUP_H

#include "core/dispatch/entry.h"

extern bool sl_is_labelled(Oid relid);
extern SlEntry *sl_state_lock(Oid relid);
extern void sl_remove_all_entries(void);

#endif /* SEQLOCAL_LOOKUP_H */
