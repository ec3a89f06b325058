/*-------------------------------------------------------------------------
 *
 * excluded.h
 *	  Showing DO UPDATE a row without the offers of add_numbering
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_EXCLUDED_H
#define SEQLOCAL_GAPLESS_EXCLUDED_H

#include "nodes/execnodes.h"

extern void sl_hide_offers(ModifyTableState *node, ResultRelInfo *table);

#endif /* SEQLOCAL_GAPLESS_EXCLUDED_H */
