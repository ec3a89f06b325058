/*-------------------------------------------------------------------------
 *
 * tables.h
 *	  The tables in which the rows of a scope can be
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_TABLES_H
#define SEQLOCAL_GAPLESS_TABLES_H

#include "features/gapless/binding.h"

/* A table that is locked, and the values that the scope has there */
typedef void (*SlTableVisitor)(SlBoundColumn *bound, Relation rel,
							   const Datum *values, void *arg);

extern bool sl_visit_tables(SlBinding *binding, const char *scope,
							bool followed_only, SlTableVisitor visit,
							void *arg);
extern void sl_report_foreign(Oid sequence, Oid table);
extern void sl_require_readable(Oid sequence, SlBoundColumn *bound);
extern bool sl_has_number_index(SlBoundColumn *bound, Relation rel);
extern bool sl_has_unique_number_index(Relation rel, const SlLayout *layout);
extern bool sl_find_number_index(Relation rel, const SlLayout *layout,
								 SlNumberIndex *found);
extern char *sl_index_columns(const SlLayout *layout);
extern char *sl_index_cure(SlBoundColumn *bound);
extern void sl_warn_of_scan(Oid sequence, SlBoundColumn *bound);

#endif /* SEQLOCAL_GAPLESS_TABLES_H */
