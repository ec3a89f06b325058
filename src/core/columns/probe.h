/*-------------------------------------------------------------------------
 *
 * probe.h
 *	  Reading the ends of a column's B-tree
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_PROBE_H
#define SEQLOCAL_PROBE_H

#include "utils/rel.h"
#include "utils/snapshot.h"

#include "core/columns/series.h"

extern Oid sl_find_index(Relation rel, int16 attnum, bool unique);
extern bool sl_probe_index(Relation rel, Relation index, Snapshot snapshot,
						   const SlSeries *series, bool furthest, int64 *id);

#endif /* SEQLOCAL_PROBE_H */
