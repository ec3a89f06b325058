/*-------------------------------------------------------------------------
 *
 * excluded.h
 *	  Showing the WHERE of an upsert a row without its offer
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_EXCLUDED_H
#define SEQLOCAL_GAPLESS_EXCLUDED_H

#include "nodes/execnodes.h"

extern void sl_hide_offers(ResultRelInfo *table, EState *estate, Oid sequence,
						   AttrNumber attnum);

#endif /* SEQLOCAL_GAPLESS_EXCLUDED_H */
