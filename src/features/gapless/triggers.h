/*-------------------------------------------------------------------------
 *
 * triggers.h
 *	  The triggers that number a table's rows from a sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_TRIGGERS_H
#define SEQLOCAL_GAPLESS_TRIGGERS_H

#include "nodes/pg_list.h"

#include "core/columns/feeds.h"

/* The arguments of a trigger that calls seqlocal.number_rows */
typedef struct SlNumbering
{
	Oid table;
	bool is_clone;	 /* of a partitioned table's trigger */
	List *arguments; /* the sequence, the column and the scope's columns */
} SlNumbering;

extern bool sl_read_numbering(Oid trigger, SlNumbering *numbering);
extern bool sl_column_of_trigger(Oid trigger, SlColumnId *filled,
								 List **scope_columns);
extern Oid sl_trigger_origin(Oid trigger);
extern Oid sl_numbering_sequence(Oid table, const char *name);
extern void sl_name_sequence_in(Oid trigger, Oid sequence);

#endif /* SEQLOCAL_GAPLESS_TRIGGERS_H */
