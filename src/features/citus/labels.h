/*-------------------------------------------------------------------------
 *
 * labels.h
 *	  The labels of columns, which tell each node a sequence's method
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_LABELS_H
#define SEQLOCAL_CITUS_LABELS_H

#include "core/columns/feeds.h"

extern char *sl_citus_label_of(Oid relid, int16 attnum);
extern Oid sl_citus_sequence_of(Oid relid, int16 attnum);
extern const char *sl_citus_label_for(Oid relid, int16 attnum);
extern bool sl_citus_has_label(Oid relid, int16 attnum, const char *label);
extern bool sl_citus_label_is_true(const SlColumn *fed);
extern bool sl_citus_needs_node_ids(const char *method);
extern List *sl_citus_attnums(Oid relid);

#endif /* SEQLOCAL_CITUS_LABELS_H */
