/*-------------------------------------------------------------------------
 *
 * defaults.h
 *	  How a column's default uses a sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_DEFAULTS_H
#define SEQLOCAL_DEFAULTS_H

#include "nodes/pg_list.h"

#include "sequenceam.h"

extern bool sl_is_nextval_of(Node *expr, Oid sequence);
extern bool sl_default_is_plain(Node *expr, Oid sequence);
extern void sl_narrow_by_casts(SequenceAmColumn *column, Node *expr);
extern List *sl_sequences_of_domain(Oid domain);
extern List *sl_sequences_named_by_column(Oid relid, int16 attnum,
										  Node **expr);
extern List *sl_sequences_of_column(Oid relid, int16 attnum);

#endif /* SEQLOCAL_DEFAULTS_H */
