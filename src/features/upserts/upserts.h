/*-------------------------------------------------------------------------
 *
 * upserts.h
 *	  What the library's top level calls of this feature
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_UPSERTS_H
#define SEQLOCAL_UPSERTS_H

extern void sl_upserts_init(void);
extern void sl_note_currval_call(void);

#endif /* SEQLOCAL_UPSERTS_H */
