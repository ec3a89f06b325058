/*-------------------------------------------------------------------------
 *
 * scopes.h
 *	  The columns that make up a scope, and its text
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_SCOPES_H
#define SEQLOCAL_GAPLESS_SCOPES_H

#include "executor/tuptable.h"
#include "fmgr.h"
#include "nodes/pg_list.h"

typedef struct SlScopeColumn
{
	FormData_pg_attribute attribute;
	Oid type; /* the base type */
	bool ignores_case;
	FmgrInfo output;
} SlScopeColumn;

/* Where one table keeps its numbers and their scopes */
typedef struct SlLayout
{
	FormData_pg_attribute number;
	Oid number_type; /* smallint, integer or bigint */
	int ncolumns;
	SlScopeColumn *columns;
	bool needs_settings; /* might a setting change the text of a column? */

	/* The scope of every row, if there are no columns.  NULL is nextval's. */
	const char *fixed;

	/* The last scope that was asked for, and its values */
	char *scope;
	Datum *last;
	MemoryContext context;
} SlLayout;

extern SlLayout *sl_layout_of(Oid relid, const char *number,
							  const List *scope_columns, const char *fixed);
extern const char *sl_scope_of(SlLayout *layout, const Datum *values);
extern void sl_forget_scope(SlLayout *layout);
extern const char *sl_scope_values(const SlLayout *layout, TupleTableSlot *row,
								   Datum *values);
extern Datum *sl_parse_scope(const SlLayout *layout, const char *scope,
							 bool may_fail);
extern int sl_compare_scopes(const char *a, const char *b);
extern char *sl_describe_scope(Oid sequence, const char *scope);
extern bool sl_number_of(const SlLayout *layout, TupleTableSlot *row,
						 int64 *number);

#endif /* SEQLOCAL_GAPLESS_SCOPES_H */
