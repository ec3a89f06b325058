/*-------------------------------------------------------------------------
 *
 * generation.h
 *	  Telling when what was read from the catalogs may be out of date
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_GENERATION_H
#define SEQLOCAL_GAPLESS_GENERATION_H

extern uint64 sl_gapless_generation(void);

#endif /* SEQLOCAL_GAPLESS_GENERATION_H */
