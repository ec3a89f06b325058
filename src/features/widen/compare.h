/*-------------------------------------------------------------------------
 *
 * compare.h
 *	  Whether an expression gives the same answers as before
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_COMPARE_H
#define SEQLOCAL_WIDEN_COMPARE_H

#include "features/widen/meaning.h"

extern char *sl_change_of_meaning(const SlMeaning *before,
								  const SlMeaning *after, const List *reviewed,
								  Oid *doubtful);
extern bool sl_compares_with_narrow_parameter(const SlMeaning *before,
											  const SlMeaning *after);

#endif /* SEQLOCAL_WIDEN_COMPARE_H */
