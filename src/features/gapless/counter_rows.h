/*-------------------------------------------------------------------------
 *
 * counter_rows.h
 *	  Locking, reading and writing the rows of a table of counters
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COUNTER_ROWS_H
#define SEQLOCAL_GAPLESS_COUNTER_ROWS_H

#include "utils/snapshot.h"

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

extern SlCounterRow sl_counter_lock(Oid sequence, const char *scope);
extern SlCounterRow sl_counter_read(Oid sequence, const char *scope);
extern bool sl_counter_write(Oid sequence, SlCounterRow row);
extern void sl_mark_scopes_lost(Oid sequence);
extern bool sl_scopes_were_lost(Oid sequence);
extern void sl_counters_each(Oid sequence, Snapshot snapshot,
							 bool (*visit)(const SlCounterRow *row, void *arg),
							 void *arg);
extern void sl_counters_delete(Oid sequence);

#endif /* SEQLOCAL_GAPLESS_COUNTER_ROWS_H */
