/*-------------------------------------------------------------------------
 *
 * attempt.h
 *	  Surviving an error that the server offers no way to foresee
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_ATTEMPT_H
#define SEQLOCAL_ATTEMPT_H

/* Stands for every SQLSTATE but that of a cancelled query */
#define SL_ANY_ERROR (-1)

extern ErrorData *sl_catch(void (*action)(void *arg), void *arg, int sqlstate);
extern void sl_run_and_roll_back(void (*action)(void *arg), void *arg);
extern bool sl_attempt(void (*action)(void *arg), void *arg, int sqlstate);

#endif /* SEQLOCAL_ATTEMPT_H */
