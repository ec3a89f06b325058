/*-------------------------------------------------------------------------
 *
 * scopes.h
 *	  The scope of a row, and the numbers that a table has in each scope
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_SCOPES_H
#define SEQLOCAL_GAPLESS_SCOPES_H

#include "executor/tuptable.h"
#include "utils/hsearch.h"
#include "utils/relcache.h"

/* Where one table keeps its numbers and their scopes */
typedef struct SlLayout
{
	int16 number;
	Oid number_type; /* smallint, integer or bigint */
	int ncolumns;
	struct ScopeColumn *columns;
	bool needs_settings; /* might a setting change the text of a column? */

	/* The last scope that was asked for */
	char *scope;
	MemoryContext context;
	MemoryContext scope_context;
} SlLayout;

/* What has been found in one scope */
typedef struct SlNumbers
{
	const char *scope; /* hash key */
	int64 lowest;
	int64 highest;
	uint64 count;
} SlNumbers;

extern SlLayout *sl_layout_of(Relation rel, const char *number,
							  const List *scope_columns);
extern const char *sl_scope_of(SlLayout *layout, TupleTableSlot *row,
							   const char **null_column);
extern bool sl_number_of(const SlLayout *layout, TupleTableSlot *row,
						 int64 *number);
extern HTAB *sl_numbers_create(void);
extern void sl_numbers_add(HTAB *numbers, const char *scope, int64 number);
extern void sl_numbers_scan(HTAB *numbers, Relation rel, SlLayout *layout,
							Snapshot snapshot);
extern bool sl_numbers_probe(HTAB *numbers, Relation rel, SlLayout *layout,
							 const SlLayout *model, TupleTableSlot *row);

#endif /* SEQLOCAL_GAPLESS_SCOPES_H */
