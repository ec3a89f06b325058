/*-------------------------------------------------------------------------
 *
 * ties.h
 *	  Which sequences follow a table's columns, and how far they may go
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_FOLLOW_TIES_H
#define SEQLOCAL_FOLLOW_TIES_H

#include "core/columns/limits.h"

/* A column of a table, and a sequence that may have to follow it */
typedef struct SlTie
{
	Oid relid;
	int16 attnum;
	Oid type; /* its base type */
	Oid sequence;

	/* May its ids be of rows that the writer has no right to see? */
	bool is_secret;
} SlTie;

/* What the catalogs say about following one tie */
typedef struct SlTerms
{
	bool is_trusted;
	const SequenceAmRoutine *routine; /* never NULL */
	const List *limits;				  /* those that hold back a move */
	Oid index;						  /* that leads with the column, if any */
} SlTerms;

extern const List *sl_ties_of(Oid relid);
extern List *sl_copy_ties(Oid relid, int16 attnum);
extern bool sl_read_followed(const SlTie *tie, SlSequence *seq,
							 SlSequenceInfo *info, SlTerms *terms);

#endif /* SEQLOCAL_FOLLOW_TIES_H */
