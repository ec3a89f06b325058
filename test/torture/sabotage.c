/*-------------------------------------------------------------------------
 *
 * sabotage.c
 *	  Faults for testing the torture run itself
 *
 * Linked into the library with --wrap for one of these functions, this
 * replaces the library's calls of it.  The server's own calls stay as they
 * are.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xlog.h"
#include "access/xloginsert.h"

#include "sequenceam.h"

/* Weak, because it exists only if XLogInsert is wrapped */
extern XLogRecPtr __real_XLogInsert(RmgrId rmid, uint8 info)
	__attribute__((weak));
extern XLogRecPtr __wrap_XLogInsert(RmgrId rmid, uint8 info);
extern SubTransactionId __wrap_GetCurrentSubTransactionId(void);
extern bool __wrap_sl_check_runs(SequenceAmRun *runs, int64 count,
								 bool must_pass);

/* Drops the records of sequences. */
XLogRecPtr
__wrap_XLogInsert(RmgrId rmid, uint8 info)
{
	if (rmid != RM_SEQ_ID)
		return __real_XLogInsert(rmid, info);

	XLogResetInsertion();
	return GetFlushRecPtr(NULL);
}

/* Lets every transaction commit. */
bool
__wrap_sl_check_runs(SequenceAmRun *runs, int64 count, bool must_pass)
{
	return true;
}

/* Hides every savepoint. */
SubTransactionId
__wrap_GetCurrentSubTransactionId(void)
{
	return TopSubTransactionId;
}
