/*-------------------------------------------------------------------------
 *
 * syntax.h
 *	  CREATE SEQUENCE ... USING
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SYNTAX_H
#define SEQLOCAL_SYNTAX_H

extern void sl_syntax_init(void);
extern bool sl_using_syntax_enabled(void);
extern const char *sl_using_unavailable_reason(void);

#endif /* SEQLOCAL_SYNTAX_H */
