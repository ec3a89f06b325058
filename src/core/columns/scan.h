/*-------------------------------------------------------------------------
 *
 * scan.h
 *	  Going through the values of one column of a table that is locked
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SCAN_H
#define SEQLOCAL_SCAN_H

#include "utils/rel.h"

#include "core/columns/series.h"

extern bool sl_type_holds_ids(Oid type);
extern Oid sl_find_index(Relation rel, int16 attnum, bool unique);
extern void sl_scan_table(Relation rel, Relation index, int16 attnum,
						  SlSearch *search, SlEnds *ends);
extern void sl_scan_foreign(Relation rel, int16 attnum, Oid role,
							const SlSeries *series, SlEnds *ends);

#endif /* SEQLOCAL_SCAN_H */
