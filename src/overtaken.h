/*-------------------------------------------------------------------------
 *
 * overtaken.h
 *	  Seeing a COPY that a later library runs itself
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_OVERTAKEN_H
#define SEQLOCAL_OVERTAKEN_H

extern void sl_overtaken_init(void);
extern bool sl_is_overtaken(void);

#endif /* SEQLOCAL_OVERTAKEN_H */
