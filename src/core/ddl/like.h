/*-------------------------------------------------------------------------
 *
 * like.h
 *	  The access method of an identity column that LIKE has copied
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LIKE_H
#define SEQLOCAL_LIKE_H

#include "core/routing/utility.h"

extern void sl_create_table(const SlUtility *call);

#endif /* SEQLOCAL_LIKE_H */
