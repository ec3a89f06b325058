/*-------------------------------------------------------------------------
 *
 * guard.h
 *	  Running code on behalf of an object's owner
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_GUARD_H
#define SEQLOCAL_WIDEN_GUARD_H

#include "nodes/pg_list.h"

typedef enum SlTask
{
	SL_TASK_PARSE,	  /* has no need to run anybody's code */
	SL_TASK_DEFINE,	  /* may run what a table's owner has put on that table */
	SL_TASK_READ_ROWS /* runs that code on the rows, and keeps the results */
} SlTask;

typedef struct SlRunner
{
	Oid role;
	SlTask task;
	const char *path; /* for the functions that have none of their own */
	const char *caller_path; /* likewise for those of event triggers */
	Oid extension;			 /* whose functions are always welcome, if any */
	const List *settings;	 /* for reading rows; see SlRequest */

	/* The roles whose functions are on the table, or have been reviewed */
	const List *authors;

	/* The tables that no query may use, because their rows are set aside */
	const List *emptied;
} SlRunner;

extern void sl_widen_run(SlRunner runner, void (*action)(void *arg),
						 void *arg);

#endif /* SEQLOCAL_WIDEN_GUARD_H */
