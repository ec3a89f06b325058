/*-------------------------------------------------------------------------
 *
 * citus.h
 *	  Sequences in a Citus cluster
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_H
#define SEQLOCAL_CITUS_H

extern void sl_citus_init(void);

#endif /* SEQLOCAL_CITUS_H */
