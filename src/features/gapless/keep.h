/*-------------------------------------------------------------------------
 *
 * keep.h
 *	  The triggers that keep a number in its row, and from being issued again
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_KEEP_H
#define SEQLOCAL_GAPLESS_KEEP_H

extern void sl_count_stored_numbers(Oid sequence, Oid table);

#endif /* SEQLOCAL_GAPLESS_KEEP_H */
