/*-------------------------------------------------------------------------
 *
 * using.h
 *	  Turning USING into something that the server's grammar accepts
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_USING_H
#define SEQLOCAL_USING_H

extern void sl_rewrite_using(char *text);
extern const char *sl_find_word(const char *text, const char *word);

#endif /* SEQLOCAL_USING_H */
