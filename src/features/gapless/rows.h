/*-------------------------------------------------------------------------
 *
 * rows.h
 *	  Reading the numbers that one table holds now
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_ROWS_H
#define SEQLOCAL_GAPLESS_ROWS_H

#include "access/genam.h"
#include "utils/snapshot.h"

#include "features/gapless/binding.h"

/* A scan of a locked table */
typedef struct SlRows
{
	/* The present row */
	int64 number;
	const char *scope;	   /* only in a scan of all scopes */
	TransactionId pending; /* the transaction that has yet to commit it */

	/* The caller may set this, to get such rows at all. */
	bool with_pending;

	/* For rows.c */
	SlLayout *layout;
	Relation index;
	SysScanDesc scan;
	ScanDirection direction;
	SnapshotData candidates;
	SnapshotData latest;
	MemoryContext scratch;
} SlRows;

extern void sl_rows_in_scope(SlRows *rows, SlBoundColumn *bound, Relation rel,
							 Snapshot snapshot, const Datum *values,
							 int64 from, int64 to);
extern void sl_all_rows(SlRows *rows, SlBoundColumn *bound, Relation rel,
						Snapshot snapshot);
extern bool sl_next_row(SlRows *rows);
extern void sl_end_rows(SlRows *rows);

#endif /* SEQLOCAL_GAPLESS_ROWS_H */
