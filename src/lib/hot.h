/*-------------------------------------------------------------------------
 *
 * hot.h
 *	  Keeping together the variables that every small statement uses
 *
 * A single-row INSERT runs through more of the server than the processor's
 * first cache holds, so it fetches each line of ours anew.  The compiler puts
 * the functions that are marked pg_attribute_hot side by side, but has nothing
 * of the kind for variables, and each file's would take a line of their own.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_HOT_H
#define SEQLOCAL_HOT_H

/*
 * The first is for a static variable, and the second for the declaration of
 * one that other files use.  That one is hidden, so that they can address it
 * directly.
 */
#if defined(__GNUC__) && defined(__ELF__)
#define sl_hot_data __attribute__((section("sl_hot_data")))
#define sl_hot_global sl_hot_data __attribute__((visibility("hidden")))
#else
#define sl_hot_data
#define sl_hot_global
#endif

#endif /* SEQLOCAL_HOT_H */
