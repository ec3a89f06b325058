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
} SlMeaning;

extern SlMeaning *sl_meaning_of(Node *tree);
extern char *sl_change_of_meaning(const SlMeaning *before,
								  const SlMeaning *after, const List *reviewed,
								  Oid *doubtful);
extern bool sl_compares_with_narrow_parameter(const SlMeaning *before,
											  const SlMeaning *after);

#endif /* SEQLOCAL_WIDEN_MEANING_H */
