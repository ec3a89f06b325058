/*-------------------------------------------------------------------------
 *
 * meaning.h
 *	  What an expression computes, in a form that outlasts its object
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_MEANING_H
#define SEQLOCAL_WIDEN_MEANING_H

#include "nodes/pg_list.h"

typedef struct SlMeaning
{
	List *calls; /* its operators and functions, in order */
	List *casts;
	List *operator_schemas;
	int narrowings; /* how often it makes a smaller integer of a bigint */

	/* The types of the fields of each row that it handles as one value */
	List *fields;
	List *stored_fields;  /* those among them that are of constants */
	bool has_unknown_row; /* then any column of a subquery may be such a field
						   */
	List *columns;
	bool has_record_variable; /* whose fields may be of any types */
	List *row_users; /* the calls that go by the types of a row's fields */

	/*
	 * It has a query in a string, or is a command that has yet to be parsed.
	 */
	bool has_hidden_sql;

	/* A function that it may hand such a query */
	Oid query_runner;

	/* Is it a query for one value, a row that has no named type? */
	bool gives_record;
} SlMeaning;

extern SlMeaning *sl_meaning_of(Node *tree);
extern char *sl_change_of_meaning(const SlMeaning *before,
								  const SlMeaning *after, const List *reviewed,
								  Oid *doubtful);
extern bool sl_compares_with_narrow_parameter(const SlMeaning *before,
											  const SlMeaning *after);

#endif /* SEQLOCAL_WIDEN_MEANING_H */
