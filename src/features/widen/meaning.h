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

/* This goes by names, because a function that is made anew has another OID. */
typedef struct SlCall
{
	char *label; /* with the schema and the types, for messages */
	char *name;
	Oid schema;
	Oid function;
	Oid collation;
	List *declared; /* the types of its arguments */
	Oid result;
	bool is_users; /* has a user written it, and not in C? */

	/* The types that it is given, where it does not declare them itself */
	List *given;

	bool has_narrow_parameter;
} SlCall;

typedef struct SlMeaning
{
	/*
	 * Its operators and functions in order, and its casts, each as an SlCall
	 */
	List *calls;
	List *casts;

	List *operator_schemas;
	int narrowings; /* how often it makes a smaller integer of a bigint */

	/* The types of the fields of each row that it handles as one value */
	List *fields;
	List *stored_fields; /* those that are fixed in the tree */
	List *field_names;	 /* of each ROW(), which printing loses */
	List *row_users;	 /* the calls that go by such types */

	/* With a subquery's whole row, the type of any column may be a field's. */
	bool has_unknown_row;
	List *columns;
	List *column_names; /* which to_jsonb, say, would show */

	bool has_named_join; /* whose whole row depends on none of its columns */
	bool has_record_variable; /* whose fields may be of any types */
	bool gives_record;		  /* its first column is a row of no named type */

	/* It has a query in a string, or is a command that is parsed later. */
	bool has_hidden_sql;
	Oid query_runner; /* a function that it may hand a query */
} SlMeaning;

extern SlMeaning *sl_meaning_of(Node *tree);

#endif /* SEQLOCAL_WIDEN_MEANING_H */
