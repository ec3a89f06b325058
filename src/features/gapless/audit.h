/*-------------------------------------------------------------------------
 *
 * audit.h
 *	  Which numbers of each scope are missing, and which are repeated
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_AUDIT_H
#define SEQLOCAL_GAPLESS_AUDIT_H

#include "lib/stringinfo.h"

#include "sequenceam.h"

/* Some numbers, as the text of a multirange without its braces */
typedef struct SlRanges
{
	StringInfoData text;
	uint64 count;
	int64 first; /* in the order of the sequence */

	/* The last range, which is not in the text while it may grow */
	int64 from;
	int64 to;
} SlRanges;

/* What has been found in one scope */
typedef struct SlAudit
{
	const char *scope;
	bool is_bound; /* if not, only the counter is known */
	int64 rows;
	int64 first_number;
	int64 last_number;
	bool has_counter;
	int64 counter;
	SlRanges missing;
	SlRanges repeated;
} SlAudit;

extern void sl_audit(Oid sequence, Oid only_table,
					 void (*report)(const SlAudit *audit, void *arg),
					 void *arg);

#endif /* SEQLOCAL_GAPLESS_AUDIT_H */
