/*-------------------------------------------------------------------------
 *
 * refusals.h
 *	  The ids for which a stored expression is false, or fails
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REFUSALS_H
#define SEQLOCAL_REFUSALS_H

#include "core/columns/spans.h"

/* What stands for the id in an expression, and which ids to try */
typedef struct SlVariable
{
	int16 attnum; /* a column; a domain's VALUE counts too */
	Oid sequence; /* if there is no column, the nextval or currval of this */
	Oid type;	  /* the base type of that */

	/* If the column is computed from the id: how, and from which type */
	Node *computation;
	Oid id_type;

	SlSpan range;
	int64 position; /* the sequence's */
} SlVariable;

extern List *sl_ids_rejected_by(Node *condition, const SlVariable *id);
extern List *sl_ids_failing_in(Node *expr, const SlVariable *id);
extern bool sl_compute_variable(const SlVariable *id, Node *expr, int16 attnum,
								SlVariable *computed);

#endif /* SEQLOCAL_REFUSALS_H */
