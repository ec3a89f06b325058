/*-------------------------------------------------------------------------
 *
 * query.h
 *	  Reading a column by a query, as another role
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_COLUMNS_QUERY_H
#define SEQLOCAL_COLUMNS_QUERY_H

#include "utils/rel.h"

#include "core/columns/series.h"

extern void sl_query_column(Relation rel, int16 attnum, Oid role,
							BlockNumber first_page, const SlSeries *series,
							SlEnds *ends);

#endif /* SEQLOCAL_COLUMNS_QUERY_H */
