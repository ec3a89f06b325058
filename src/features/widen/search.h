/*-------------------------------------------------------------------------
 *
 * search.h
 *	  The searches through all the catalogs that a plan needs
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_SEARCH_H
#define SEQLOCAL_WIDEN_SEARCH_H

#include "features/widen/plan.h"

typedef enum SlSearchKind
{
	SL_SEARCH_UNTIED,
	SL_SEARCH_QUOTING_RULES,
	SL_SEARCH_OID_COLUMNS,
	SL_SEARCH_FUNCTIONS,
	SL_SEARCH_KINDS
} SlSearchKind;

extern SPITupleTable *sl_widen_search(const SlWidening *plan,
									  SlSearchKind kind);
extern struct SlSearches *sl_widen_new_searches(void);
extern void sl_widen_search_ahead(struct SlSearches *searches,
								  const SlWidening *plan);
extern long sl_widen_use_searches(const struct SlSearches *searches,
								  SlWidening *plan);

#endif /* SEQLOCAL_WIDEN_SEARCH_H */
