/*-------------------------------------------------------------------------
 *
 * stall.h
 *	  Locking busy tables, and holding up nobody for long
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_STALL_H
#define SEQLOCAL_WIDEN_STALL_H

#include "datatype/timestamp.h"
#include "nodes/pg_list.h"

/* The latest try at doing something under exclusive locks */
typedef struct SlStall
{
	List *relids; /* reordered, so that the next try starts with a busy one */
	int limit;	  /* for the whole try, in milliseconds */
	int patience; /* for getting the locks */

	/* Set in stall.c */
	int64 tries;
	int held; /* how many of the locks we got */
	TimestampTz deadline;
	TimestampTz locked_at; /* zero until all are held */
	TimestampTz next_look;
	int steps;			 /* of the work under the locks */
	double worked;		 /* for how many milliseconds */
	double before_steps; /* of which so many came before the first step */
	bool has_overrun;	 /* the work was broken off at the deadline */
} SlStall;

extern void sl_stall_choose(SlStall *stall, List *relids);
extern bool sl_outwait_holders(const List *relids, bool with_vacuum);
extern ErrorData *sl_stall(SlStall *stall, void (*work)(void *arg), void *arg,
						   bool keep);
extern void sl_stall_check(void);
extern void sl_stall_step(void);

#endif /* SEQLOCAL_WIDEN_STALL_H */
