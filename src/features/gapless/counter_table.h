/*-------------------------------------------------------------------------
 *
 * counter_table.h
 *	  The table beside a sequence that holds its counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COUNTER_TABLE_H
#define SEQLOCAL_GAPLESS_COUNTER_TABLE_H

#include "storage/lockdefs.h"
#include "utils/relcache.h"

#define SL_COUNTERS_SUFFIX "_sl_counters"

/* What CREATE TABLE is given.  The sequence's own counter is not "scoped". */
#define SL_COUNTERS_COLUMNS                                                    \
	"scoped pg_catalog.bool, scope pg_catalog.text COLLATE pg_catalog.\"C\", " \
	"last_value pg_catalog.int8, origin pg_catalog.int8, PRIMARY KEY (scoped, scope)"

enum
{
	SL_COL_SCOPED,
	SL_COL_SCOPE,
	SL_COL_LAST_VALUE,
	SL_COL_ORIGIN,
	SL_NUM_COLS
};

/* An open table of counters */
typedef struct SlCounterTable
{
	Oid sequence;
	Relation rel;
	List *indexes;
	Relation index; /* the primary key */
	LOCKMODE mode;	/* to release on closing */
} SlCounterTable;

extern char *sl_counter_table_name(Oid sequence);
extern Oid sl_find_counter_table(Oid sequence);
extern Oid sl_linked_table(Oid sequence);
extern bool sl_counters_are_missing(Oid sequence);
extern bool sl_is_counter_table(Relation rel);
extern void sl_report_busy_counter(Oid sequence);
extern bool sl_open_counters(SlCounterTable *table, Oid sequence,
							 LOCKMODE mode);
extern void sl_close_counters(SlCounterTable *table);

#endif /* SEQLOCAL_GAPLESS_COUNTER_TABLE_H */
