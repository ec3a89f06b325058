/*-------------------------------------------------------------------------
 *
 * copies.h
 *	  Which other columns of a row may hold a copy of its number
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_COPIES_H
#define SEQLOCAL_GAPLESS_COPIES_H

#include "core/executor/nodes.h"

extern bool sl_trigger_may_read(Relation rel, const char *column,
								const char *after);
extern bool sl_calls_currval(Node *expr, Oid sequence);
extern Bitmapset *sl_add_changed_columns(Bitmapset *columns,
										 ModifyTableState *node,
										 SlRowPlace row, HeapTuple numbered);

#endif /* SEQLOCAL_GAPLESS_COPIES_H */
