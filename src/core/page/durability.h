/*-------------------------------------------------------------------------
 *
 * durability.h
 *	  Making a commit wait for the WAL that covers its values
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_DURABILITY_H
#define SEQLOCAL_DURABILITY_H

#include "access/xact.h"
#include "access/xlog.h"

#include "lib/hot.h"

/*
 * The latest record that this transaction's values depend on.  Only the
 * functions below change it; they are inline because each commit runs them.
 */
extern sl_hot_global XLogRecPtr sl_required_lsn;

extern XLogRecPtr sl_log_filler(void);
extern void sl_durability_flush(void);
extern void sl_wait_for_required(void);

/* May be called under a buffer lock. */
static inline void
sl_durability_require(XLogRecPtr lsn)
{
	sl_required_lsn = Max(sl_required_lsn, lsn);
}

/*
 * To be called after all that may draw.  A transaction that has written WAL
 * and has an XID will wait by itself.
 */
static inline void
sl_durability_before_commit(void)
{
	if (sl_required_lsn != InvalidXLogRecPtr &&
		unlikely(XactLastRecEnd == InvalidXLogRecPtr ||
				 !TransactionIdIsValid(GetTopTransactionIdIfAny())))
		sl_wait_for_required();
	sl_required_lsn = InvalidXLogRecPtr;
}

/*
 * To be called when a transaction has ended.  Another library's callback may
 * have drawn after sl_durability_before_commit, and the client has yet to hear
 * of the commit.
 */
static inline void
sl_durability_end(bool committed)
{
	if (unlikely(sl_required_lsn != InvalidXLogRecPtr))
	{
		if (committed)
			sl_durability_flush();
		sl_required_lsn = InvalidXLogRecPtr;
	}
}

#endif /* SEQLOCAL_DURABILITY_H */
