/*-------------------------------------------------------------------------
 *
 * redirect.h
 *	  A hook in front of the server's parser
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REDIRECT_H
#define SEQLOCAL_REDIRECT_H

/* May change the text in place, but not its length */
typedef void (*SlTextHook)(char *text);

extern const char *sl_redirect_parser(SlTextHook hook);

#endif /* SEQLOCAL_REDIRECT_H */
