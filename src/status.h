/*-------------------------------------------------------------------------
 *
 * status.h
 *	  seqlocal.status()
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_STATUS_H
#define SEQLOCAL_STATUS_H

extern void sl_status_init(void);

#endif /* SEQLOCAL_STATUS_H */
