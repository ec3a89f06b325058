/*-------------------------------------------------------------------------
 *
 * lock.h
 *	  Locking many sequences that are in use
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LOCK_H
#define SEQLOCAL_LOCK_H

#include "nodes/pg_list.h"
#include "storage/lockdefs.h"

/* ALTER SEQUENCE's lock, which keeps nextval out */
#define SL_ALTER_LOCK ShareRowExclusiveLock

/* SECURITY LABEL's lock, which keeps only other DDL out */
#define SL_LABEL_LOCK ShareUpdateExclusiveLock

extern void sl_set_may_wait(bool allowed);
extern bool sl_may_wait(void);
extern void sl_lock_labels(const List *relids);
extern bool sl_lock_sequences(const List *relids, LOCKMODE mode);
extern bool sl_lock_unless_drawing(Oid relid);
extern bool sl_lock_for_switch(const List *relids, const List *rewritten);
extern void sl_unlock_for_switch(const List *relids, const List *rewritten);

#endif /* SEQLOCAL_LOCK_H */
