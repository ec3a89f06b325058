/*-------------------------------------------------------------------------
 *
 * counter_table.h
 *	  The table beside a sequence that holds its counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COUNTER_TABLE_H
#define SEQLOCAL_GAPLESS_COUNTER_TABLE_H

#include "utils/relcache.h"
#include "utils/snapshot.h"

#define SL_COUNTERS_SUFFIX "_sl_counters"

/* What CREATE TABLE is given.  The sequence's own counter is not "scoped". */
#define SL_COUNTERS_COLUMNS                                                    \
	"scoped pg_catalog.bool, scope pg_catalog.text COLLATE pg_catalog.\"C\", " \
	"last_value pg_catalog.int8, origin pg_catalog.int8, PRIMARY KEY (scoped, scope)"

/*
 * The "scope" of a further row that is not "scoped"; see sl_scopes_were_lost
 */
#define SL_LOST_MARK "lost"

/* A scope has to fit into an index entry, uncompressed. */
#define SL_MAX_SCOPE_BYTES 1000

typedef struct SlCounterRow
{
	const char *scope; /* NULL for the sequence's own */
	bool has_value;
	int64 value;
	bool is_copy; /* was it written for another sequence, and copied here? */
	bool is_unknown; /* the table cannot be read */
} SlCounterRow;

extern char *sl_counter_table_name(Oid sequence);
extern Oid sl_find_counter_table(Oid sequence);
extern Oid sl_linked_table(Oid sequence);
extern bool sl_counters_are_missing(Oid sequence);
extern bool sl_is_counter_table(Relation rel);
extern void sl_report_busy_counter(Oid sequence);
extern SlCounterRow sl_counter_lock(Oid sequence, const char *scope);
extern SlCounterRow sl_counter_read(Oid sequence, const char *scope);
extern bool sl_counter_write(Oid sequence, SlCounterRow row);
extern void sl_mark_scopes_lost(Oid sequence);
extern bool sl_scopes_were_lost(Oid sequence);
extern void sl_counters_each(Oid sequence, Snapshot snapshot,
							 bool (*visit)(const SlCounterRow *row, void *arg),
							 void *arg);
extern void sl_counters_delete(Oid sequence);

#endif /* SEQLOCAL_GAPLESS_COUNTER_TABLE_H */
