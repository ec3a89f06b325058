/*-------------------------------------------------------------------------
 *
 * durability.c
 *	  Making a commit wait for the WAL that covers its values
 *
 * A commit flushes WAL and waits for standbys only if its transaction has an
 * XID and has written WAL.  But the record that covers a value may come from a
 * transaction that rolled back or is still open, in any backend.  So unless
 * the commit will wait anyway, we flush that record ourselves.
 *
 * Waiting for a standby is best left to the server, which does it once the
 * commit can no longer be undone.  For that we give the transaction what it
 * lacks, and its commit record then follows the one that we need.  PREPARE
 * TRANSACTION always waits.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "catalog/pg_control.h"
#include "replication/syncrep.h"
#include "replication/walsender.h"
#include "replication/walsender_private.h"
#include "storage/lwlock.h"

#include "core/page/durability.h"

XLogRecPtr sl_required_lsn = InvalidXLogRecPtr;

/*
 * Have the standbys confirmed as much as synchronous_commit asks for?  The
 * server's figure never falls, so it includes the word of a standby that was
 * synchronous then and no longer is.
 */
static bool
is_replicated(XLogRecPtr lsn)
{
	int mode = synchronous_commit == SYNCHRONOUS_COMMIT_REMOTE_WRITE ?
				   SYNC_REP_WAIT_WRITE :
				   SYNC_REP_WAIT_FLUSH;
	bool confirmed;

	if (!SyncRepRequested() || SyncRepStandbyNames == NULL ||
		SyncRepStandbyNames[0] == '\0')
		return true;

	LWLockAcquire(SyncRepLock, LW_SHARED);
	confirmed = lsn <= WalSndCtl->lsn[mode];
	LWLockRelease(SyncRepLock);
	return confirmed;
}

/* Writes a record that does nothing, and returns its end. */
XLogRecPtr
sl_log_filler(void)
{
	char filler = 0; /* a record cannot be empty */

	XLogBeginInsert();
	XLogRegisterData(&filler, sizeof(filler));
	return XLogInsert(RM_XLOG_ID, XLOG_NOOP);
}

/* The slow way of sl_durability_before_commit */
void
sl_wait_for_required(void)
{
	bool wrote_wal = XactLastRecEnd != InvalidXLogRecPtr;

	if (synchronous_commit == SYNCHRONOUS_COMMIT_OFF)
		return;
	if (is_replicated(sl_required_lsn))
	{
		XLogFlush(sl_required_lsn);
		return;
	}

	(void) GetTopTransactionId();
	if (!wrote_wal)
		(void) sl_log_filler();
}

/* Flushes what this transaction's values depend on, on this server only. */
void
sl_durability_flush(void)
{
	if (sl_required_lsn != InvalidXLogRecPtr &&
		synchronous_commit != SYNCHRONOUS_COMMIT_OFF)
		XLogFlush(sl_required_lsn);
}
