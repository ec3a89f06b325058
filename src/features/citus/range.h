/*-------------------------------------------------------------------------
 *
 * range.h
 *	  The range of a worker's copy
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_RANGE_H
#define SEQLOCAL_CITUS_RANGE_H

#include "nodes/parsenodes.h"

extern void sl_citus_before_switch(Oid sequence, const char *method);
extern bool sl_citus_spare_range(const AlterSeqStmt *stmt, const char *text);

#endif /* SEQLOCAL_CITUS_RANGE_H */
