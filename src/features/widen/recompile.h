/*-------------------------------------------------------------------------
 *
 * recompile.h
 *	  Making every connection compile its PL/pgSQL functions anew
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_RECOMPILE_H
#define SEQLOCAL_WIDEN_RECOMPILE_H

extern void sl_widen_recompile(Oid function);
extern void sl_widen_recompile_all(bool may_wait);

#endif /* SEQLOCAL_WIDEN_RECOMPILE_H */
