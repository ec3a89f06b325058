/*-------------------------------------------------------------------------
 *
 * hints.h
 *	  Functions that other backends have found by name already
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_HINTS_H
#define SEQLOCAL_HINTS_H

extern void sl_hints_init(void);
extern Oid sl_function_hint(const char *name, int nargs);
extern void sl_leave_hint(const char *name, int nargs, Oid function);

#endif /* SEQLOCAL_HINTS_H */
