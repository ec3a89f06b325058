/*-------------------------------------------------------------------------
 *
 * expressions.h
 *	  What widen needs to know about stored expressions
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_EXPRESSIONS_H
#define SEQLOCAL_WIDEN_EXPRESSIONS_H

#include "nodes/pg_list.h"

extern bool sl_is_narrow_integer(Oid type);
extern bool sl_is_narrowing(const Node *node);
extern Node *sl_without_narrowing(Node *expr);
extern int sl_count_narrowed_results(Oid function, Node *body);
extern List *sl_written_relations(Node *tree);

#endif /* SEQLOCAL_WIDEN_EXPRESSIONS_H */
