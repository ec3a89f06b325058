/*-------------------------------------------------------------------------
 *
 * yield.h
 *	  Giving up a long step for whoever needs one of its locks
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_YIELD_H
#define SEQLOCAL_WIDEN_YIELD_H

extern void sl_note_own_locks(void);
extern bool sl_own_locks_are_wanted(void);
extern void sl_report_yielding(void);
extern void sl_watch_for_cancel(bool on);
extern void sl_check_for_cancel(void);
extern void sl_run_yielding(void (*action)(void *arg), void *arg);
extern void sl_yield_from_now(void);

#endif /* SEQLOCAL_WIDEN_YIELD_H */
