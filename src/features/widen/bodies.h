/*-------------------------------------------------------------------------
 *
 * bodies.h
 *	  Reading the functions whose bodies are strings
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_BODIES_H
#define SEQLOCAL_WIDEN_BODIES_H

#include "features/widen/guard.h"
#include "features/widen/meaning.h"

typedef struct SlStatement
{
	char *text;
	SlMeaning *meaning;
} SlStatement;

/* The line is zero if it is not known. */
typedef struct SlRemark
{
	int line;
	char *text;
} SlRemark;

typedef struct SlReading
{
	MemoryContext context;
	List *statements;
	List *errors;	  /* of SlRemark */
	List *narrowings; /* likewise */
} SlReading;

/* A function, or for a trigger's, its use on one table */
typedef struct SlCheck
{
	Oid function;
	Oid relid;
	char *transition_tables[2]; /* the old and the new, each perhaps NULL */
	bool is_reviewed;
	bool is_readable;
	const char *doubt; /* why a reading is not enough, or NULL */
	SlRunner runner;
	SlReading before;
	SlReading after;
	SlReading *reading; /* the one of those that is being made */
} SlCheck;

extern void sl_widen_read_bodies(const List *checks);

#endif /* SEQLOCAL_WIDEN_BODIES_H */
