/*-------------------------------------------------------------------------
 *
 * binding.h
 *	  The columns that hold a sequence's numbers
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_BINDING_H
#define SEQLOCAL_GAPLESS_BINDING_H

#include "utils/hsearch.h"
#include "utils/relcache.h"

#include "core/columns/feeds.h"
#include "features/gapless/scopes.h"

/* A B-tree that begins with the scope's columns, and then the number */
typedef struct SlNumberIndex
{
	Oid oid;					   /* InvalidOid if there is none */
	uint8 columns[INDEX_MAX_KEYS]; /* each key's place in the layout */
	Oid equals[INDEX_MAX_KEYS];	   /* and its function */
	Oid at_least;				   /* these compare the number with a bigint */
	Oid at_most;
	Oid exactly;
} SlNumberIndex;

/* A column of numbers.  Its table may be partitioned, and then has no rows. */
typedef struct SlBoundColumn
{
	uint64 key; /* for the hash table */
	Oid relid;
	const SlColumn *column;
	const char *fixed; /* as in SlLayout, and NULL only for nextval's */
	bool by_default;   /* does a default or an identity fill it? */
	bool is_followed;  /* may its rows move the sequence? */
	bool is_shown;	   /* do audit and health read it? */
	struct SlBoundColumn *root;
	List *children;

	/* See sl_describe_bound. */
	SlLayout *layout;
	SlNumberIndex index;
	bool has_looked_for_index;
	uint64 described_in;
	uint64 plain_in; /* see sl_require_readable */
} SlBoundColumn;

/* All that the catalogs say about the places of a sequence's numbers */
typedef struct SlBinding
{
	Oid sequence; /* hash key */
	List *columns;
	List *roots; /* those that do not inherit from another */
	HTAB *by_key;
	Oid owning_table; /* that the sequence is OWNED BY, or InvalidOid */
	int32 owning_column;
	bool has_followed; /* is any column? */
	bool has_shown;
	bool has_mixed_scopes;	 /* do their scopes differ in type? */
	bool shows_mixed_scopes; /* even those of the shown ones? */
	List *guarded; /* the tables whose row security hides the scopes */

	/* Another sequence that follows one of the columns, and that column */
	Oid rival;
	const SlBoundColumn *contested;
} SlBinding;

extern SlBinding *sl_binding_of(Oid sequence);
extern SlBoundColumn *sl_find_bound(const SlBinding *binding, Oid relid,
									int16 attnum);
extern void sl_require_owned(const SlBinding *binding, Oid table,
							 int16 attnum);
extern void sl_refuse_rival(const SlBinding *binding);
extern SlLayout *sl_describe_bound(SlBoundColumn *bound);
extern Datum *sl_values_in(const SlBinding *binding, SlBoundColumn *bound,
						   const char *scope);
extern bool sl_resolve_scope(const SlBinding *binding, const char **scope);
extern bool sl_scopes_are_hidden(Oid sequence, Oid except_owner);
extern void sl_require_visible_scopes(Oid sequence, Oid except_owner);

#endif /* SEQLOCAL_GAPLESS_BINDING_H */
