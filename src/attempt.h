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
#define SL_ANY_ERROR 0

extern ErrorData *sl_catch(void (*action)(void *arg), void *arg, int sqlstate);
extern bool sl_attempt(void (*action)(void *arg), void *arg, int sqlstate);

#endif /* SEQLOCAL_ATTEMPT_H */
