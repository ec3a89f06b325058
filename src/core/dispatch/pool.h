/*-------------------------------------------------------------------------
 *
 * pool.h
 *	  Memory for the objects that a backend keeps for each sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_POOL_H
#define SEQLOCAL_POOL_H

extern void *sl_pool_alloc(Size size);

#endif /* SEQLOCAL_POOL_H */
