/*-------------------------------------------------------------------------
 *
 * storage.h
 *	  Setting the rows of tables aside, and carrying them over
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_STORAGE_H
#define SEQLOCAL_WIDEN_STORAGE_H

#include "features/widen/convert.h"
#include "features/widen/plan.h"
#include "lib/compat.h"

typedef struct SlSetAside
{
	char *description;

	/* As the relation was */
	FormData_pg_class class;
	RelFileLocator file;
	BlockNumber blocks;
	TupleDesc desc;
	TransactionId horizon; /* no snapshot is older than this */

	Oid relid;		   /* as it is now; a materialized view has another OID */
	SlSource *sources; /* one for each of its present columns */
	Oid copy;		   /* the table that the rows are written to */
} SlSetAside;

/* storage.c */
extern List *sl_widen_stored_relations(const SlWidening *plan);
extern TransactionId sl_widen_hold_horizon(Relation table);
extern List *sl_widen_set_aside(const SlWidening *plan);
extern void sl_widen_prepare_copies(const SlWidening *plan,
									const List *stores);

/* copy.c */
extern void sl_widen_log_conflict(Relation table, TransactionId horizon);
extern void sl_widen_copy(const SlWidening *plan, const List *stores,
						  bool with_rows);

#endif /* SEQLOCAL_WIDEN_STORAGE_H */
