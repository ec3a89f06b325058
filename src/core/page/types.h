/*-------------------------------------------------------------------------
 *
 * types.h
 *	  What the services keep for one backend's use of one sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_TYPES_H
#define SEQLOCAL_TYPES_H

#include "lib/ilist.h"
#include "storage/buf.h"
#include "storage/bufpage.h"
#include "utils/timestamp.h"

#include "core/page/stats.h"
#include "lib/compat.h"
#include "sequenceam.h"

typedef struct SlSequence
{
	/* What a draw of one value does not use is kept out of its cache lines. */
	int64 block_end;
	int64 block_size;
	FormData_pg_sequence_data
		before_block; /* the page, as our block found it */
	Oid block_storage;
	LocalTransactionId vouched_in; /* see sl_page_give_back */
	TimestampTz faded;			   /* when "recent" was last halved */

	/* The storage, as sl_sequence_read found it */
	RelFileLocator locator;
	LocalTransactionId skips_wal_in; /* its creator, if WAL is minimal */
	uint32 storage_tag;				 /* see stamp.h */
	char persistence;

	/* For buffer.c */
	bool keeps_pin; /* may a pin last until the statement ends? */
	bool visited;	/* has this statement pinned the page before? */
	bool pinned;
	uint8 pins;
	Buffer buffer; /* where the page is, or was when last pinned */
	Page page;	   /* while it is pinned */
	Form_pg_sequence_data data; /* the page's tuple, likewise */

	/* For page.c */
	XLogRecPtr lsn;	   /* covers every value that we have taken */
	uint64 recent;	   /* values taken, fading with time */
	bool redo_checked; /* since the buffer was pinned */
	bool in_transaction;

	/* Not yet added to the shared statistics */
	uint64 counts[SL_NUM_STATISTICS];
	SlStatsSlot *stats;
	dlist_node transaction_node;

	/* Comes last, since the method's own fields follow it. */
	SequenceAmState state;
} SlSequence;

static inline SlSequence *
sl_sequence_of(SequenceAmState *state)
{
	return (SlSequence *) ((char *) state - offsetof(SlSequence, state));
}

#endif /* SEQLOCAL_TYPES_H */
