/*-------------------------------------------------------------------------
 *
 * store.h
 *	  Counters, as the commands and the tools see them
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_STORE_H
#define SEQLOCAL_GAPLESS_STORE_H

#include "core/dispatch/store.h"

extern const SlStore sl_counter_store;

#endif /* SEQLOCAL_GAPLESS_STORE_H */
