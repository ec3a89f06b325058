/*-------------------------------------------------------------------------
 *
 * grants.h
 *	  Keeping the functions that plans call executable
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GRANTS_H
#define SEQLOCAL_GRANTS_H

#include "core/routing/utility.h"

extern void sl_run_grant(const SlUtility *call);

#endif /* SEQLOCAL_GRANTS_H */
