/*-------------------------------------------------------------------------
 *
 * run.h
 *	  Running SQL, and running it as an object's owner
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_RUN_H
#define SEQLOCAL_RUN_H

extern void sl_run_command(const char *command);
extern void sl_run_as(Oid role, void (*action)(void *arg), void *arg);
extern void sl_set_for_now(const char *name, const char *value);
extern int sl_fix_settings(const char *const (*settings)[2], int count);
extern void sl_stop_waiting(void);

#endif /* SEQLOCAL_RUN_H */
