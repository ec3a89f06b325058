/*-------------------------------------------------------------------------
 *
 * alter.h
 *	  Changing the access method of existing sequences
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_ALTER_H
#define SEQLOCAL_ALTER_H

#include "core/routing/utility.h"

extern void sl_set_access_method(SlUtility *call);

#endif /* SEQLOCAL_ALTER_H */
