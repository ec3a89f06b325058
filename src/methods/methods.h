/*-------------------------------------------------------------------------
 *
 * methods.h
 *	  The access methods that come with the extension
 *
 * They are written against sequenceam.h alone, as any other method is.  Those
 * that have settings define them when the library loads.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_METHODS_H
#define SEQLOCAL_METHODS_H

extern void sl_sizing_init(void);
extern void sl_snowflake_init(void);

#endif /* SEQLOCAL_METHODS_H */
