/*-------------------------------------------------------------------------
 *
 * new_rows.h
 *	  Finding the ids of the rows that a table has got
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_FOLLOW_NEW_ROWS_H
#define SEQLOCAL_FOLLOW_NEW_ROWS_H

#include "utils/rel.h"

#include "features/repair/follow/ties.h"

/* What the present subtransaction has written to a table */
typedef struct SlWritten
{
	Oid relid;
	int64 inserted;
	bool has_updates; /* that no plan has reported */
	bool has_deletes;
	CommandId since; /* the first command that counts */
} SlWritten;

extern void sl_follow_table(const SlWritten *written);
extern void sl_follow_by_query(Relation table, const SlTie *tie);

#endif /* SEQLOCAL_FOLLOW_NEW_ROWS_H */
