/*-------------------------------------------------------------------------
 *
 * throttle.h
 *	  Leaving the disks and the standbys time for other work
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_THROTTLE_H
#define SEQLOCAL_WIDEN_THROTTLE_H

extern void sl_throttle_init(void);
extern void sl_throttle(bool is_on);
extern void sl_widen_sleep(long milliseconds);
extern void sl_wait_for_standbys(void);

#endif /* SEQLOCAL_WIDEN_THROTTLE_H */
