/*-------------------------------------------------------------------------
 *
 * init.h
 *	  What the rest of the library needs to know of widening
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_INIT_H
#define SEQLOCAL_WIDEN_INIT_H

extern void sl_widen_init(void);

#endif /* SEQLOCAL_WIDEN_INIT_H */
