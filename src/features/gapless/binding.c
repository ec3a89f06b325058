/*-------------------------------------------------------------------------
 *
 * binding.c
 *	  The columns that hold a sequence's numbers
 *
 * A sequence is "bound" to the integer columns that a default, an identity,
 * OWNED BY or a numbering trigger ties it to, and to the same columns of their
 * partitions and children.  Their rows decide where a scope goes on, and
 * whether a transaction may commit.
 *
 * Any role can name any sequence in a default of its own table.  So a column
 * is "followed" only if its table's owner could have set the sequence.  Any
 * other is read only by a transaction that has written to it, and only for the
 * check at the commit.  A stranger can then neither move the sequence nor hold
 * up its users.
 *
 * All that is cached here goes at any change of the catalogs.  The memory is
 * freed at the next call of sl_binding_of, and lasts until then.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "core/columns/width.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "features/gapless/binding.h"
#include "features/gapless/generation.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"

static MemoryContext cache_context = NULL;
static HTAB *bindings = NULL;

/* The last transaction to use a scope that no column can hold */
static LocalTransactionId odd_scope_in = InvalidLocalTransactionId;

static HTAB *
create_hash(Size key, Size entry)
{
	HASHCTL control = {
		.keysize = key, .entrysize = entry, .hcxt = cache_context};

	return hash_create("seqlocal bindings", 4, &control,
					   HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
}

static uint64
key_of(Oid relid, int16 attnum)
{
	return (uint64) relid << 16 | (uint16) attnum;
}

/* Returns NULL if the column is not bound. */
SlBoundColumn *
sl_find_bound(const SlBinding *binding, Oid relid, int16 attnum)
{
	uint64 key = key_of(relid, attnum);

	return hash_search(binding->by_key, &key, HASH_FIND, NULL);
}

/* The column whose tie this one inherits, which may be itself */
static const SlColumn *
origin_of(const SlColumn *column)
{
	while (column->parent != NULL && column->parent->link == column->link)
		column = column->parent;
	return column;
}

static bool
names_sequence(Node *node, Oid *sequence)
{
	if (node != NULL && IsA(node, Const))
		return ((Const *) node)->consttype == REGCLASSOID &&
			   DatumGetObjectId(((Const *) node)->constvalue) == *sequence;
	return expression_tree_walker(node, names_sequence, sequence);
}

/* The scope of a default that is just next_in with constants, or else NULL */
static const char *
constant_scope(Node *expr, Oid sequence)
{
	const FuncExpr *call = (FuncExpr *) strip_implicit_coercions(expr);
	const Const *scope;

	if (!IsA(call, FuncExpr) ||
		call->funcid != sl_find_function(SL_NAME, "next_in", 2,
										 (Oid[]){REGCLASSOID, TEXTOID}) ||
		!names_sequence(linitial(call->args), &sequence))
		return NULL;
	scope = lsecond(call->args);
	return IsA(scope, Const) && !scope->constisnull ?
			   TextDatumGetCString(scope->constvalue) :
			   NULL;
}

/*
 * Does a column store the sequence's numbers as they are?  If so, sets *fixed
 * as for a layout.  A default that computes something from them does not.  But
 * if a column owns the sequence, and its default does not name that, we take
 * the default for a wrapper.
 */
static bool
holds_numbers(const SlColumn *column, Oid sequence, const char **fixed)
{
	const SlColumn *origin = origin_of(column);
	Oid relid = column->column.relid;
	Oid schema = get_rel_namespace(relid);
	FormData_pg_attribute attribute;
	Node *expr;

	*fixed = NULL;
	if (column->relkind == RELKIND_VIEW || origin->overrides_parent ||
		!sl_read_attribute(relid, column->column.attnum, &attribute) ||
		!sl_is_integer(getBaseType(attribute.atttypid)) ||
		attribute.attgenerated || isOtherTempNamespace(schema))
		return false;
	if (column->link == SL_SCOPED)
	{
		*fixed = "";
		return true;
	}

	/* A staging table that was made with LIKE is no place for a number. */
	if (isTempNamespace(get_rel_namespace(origin->column.relid)) &&
		!isTempNamespace(get_rel_namespace(sequence)))
		return false;
	if (column->link == SL_DIRECT)
		return true;
	expr = sl_read_default(origin->column.relid, origin->column.attnum);
	if (expr == NULL)
		return false;
	*fixed = constant_scope(expr, sequence);
	return *fixed != NULL || !names_sequence(expr, &sequence);
}

/*
 * Has a column's owner anything to do with the sequence?  Tying a trigger
 * takes a privilege on it.
 */
static bool
is_invited(const SlColumn *origin, Oid sequence)
{
	bool missing = false;

	return sl_column_is_trusted(origin, sequence) ||
		   (origin->link == SL_SCOPED &&
			!isAnyTempNamespace(get_rel_namespace(origin->column.relid))) ||
		   pg_class_aclcheck_ext(sequence, origin->owner, ACL_USAGE,
								 &missing) == ACLCHECK_OK;
}

/* A table may also be read through a parent that knows of no sequence. */
static void
add_if_guarded(SlBinding *binding, Oid table, bool with_parents)
{
	FormData_pg_class class;
	ListCell *cell;

	if (sl_read_class(table, &class) && class.relrowsecurity)
		binding->guarded = lappend_oid(binding->guarded, table);
	foreach(cell, with_parents ? sl_parents_of(table) : NIL)
		add_if_guarded(binding, lfirst_oid(cell), true);
}

static void
add_column(SlBinding *binding, const SlColumn *column)
{
	const SlColumn *origin = origin_of(column);
	uint64 key = key_of(column->column.relid, column->column.attnum);
	bool is_temporary =
		isAnyTempNamespace(get_rel_namespace(origin->column.relid)) &&
		!isAnyTempNamespace(get_rel_namespace(binding->sequence));
	bool is_shown = !is_temporary && is_invited(origin, binding->sequence);
	FormData_pg_attribute attribute;

	SlBoundColumn *bound;
	const char *fixed;
	bool found;

	if (is_shown)
		add_if_guarded(binding, column->column.relid, origin == column);
	if (!holds_numbers(column, binding->sequence, &fixed))
		return;
	bound = hash_search(binding->by_key, &key, HASH_ENTER, &found);
	if (found)
		return;
	*bound = (SlBoundColumn){
		.key = key,
		.relid = column->column.relid,
		.column = column,
		.fixed = fixed,
		.by_default = column->link != SL_SCOPED && fixed == NULL &&
					  sl_read_attribute(column->column.relid,
										column->column.attnum, &attribute) &&
					  (attribute.atthasdef || attribute.attidentity ||
					   OidIsValid(column->domain_owner)),
		.is_followed =
			!is_temporary && sl_column_is_trusted(origin, binding->sequence),
		.is_shown = is_shown};
	binding->columns = lappend(binding->columns, bound);
	binding->has_followed |= bound->is_followed;
	binding->has_shown |= is_shown;
}

/* Puts a column under its parent's, if that holds the same series. */
static void
link_column(SlBinding *binding, SlBoundColumn *bound)
{
	const SlColumn *above = bound->column->parent;
	const SlColumn *origin = origin_of(bound->column);
	SlBoundColumn *parent =
		origin != bound->column ?
			sl_find_bound(binding, above->column.relid, above->column.attnum) :
			NULL;

	bound->root =
		sl_find_bound(binding, origin->column.relid, origin->column.attnum);
	if (parent != NULL && bound->root != NULL)
		parent->children = lappend(parent->children, bound);
	else
	{
		bound->root = bound;
		binding->roots = lappend(binding->roots, bound);
	}
}

/* Might a scope of one of these columns be no valid text for the other's? */
static bool
scopes_differ(const SlBoundColumn *a, const SlBoundColumn *b)
{
	ListCell *first;
	ListCell *second;

	forboth(first, a->column->scope_columns, second, b->column->scope_columns)
	{
		if (get_atttype(a->relid, get_attnum(a->relid, lfirst(first))) !=
			get_atttype(b->relid, get_attnum(b->relid, lfirst(second))))
			return true;
	}
	return list_length(a->column->scope_columns) !=
		   list_length(b->column->scope_columns);
}

/*
 * Looks for another sequence that follows the same column, and could issue the
 * same numbers.  Each would then skip those of the other.
 */
static void
find_rival(SlBinding *binding, const SlBoundColumn *root)
{
	SequenceAmState ours;
	SequenceAmState theirs;
	ListCell *cell;

	foreach(cell,
			sl_sequences_tied_to(root->relid, root->column->column.attnum))
	{
		Oid other = lfirst_oid(cell);

		if (other != binding->sequence && sl_store_of(other) != NULL &&
			OidIsValid(sl_read_options(binding->sequence, &ours)) &&
			OidIsValid(sl_read_options(other, &theirs)) &&
			ours.min <= theirs.max && theirs.min <= ours.max)
		{
			binding->rival = other;
			binding->contested = root;
		}
	}
}

static SlBinding
read_binding(Oid sequence)
{
	SlBinding binding = {sequence, .by_key = create_hash(
									   sizeof(uint64), sizeof(SlBoundColumn))};
	const SlBoundColumn *scoped = NULL;
	const SlBoundColumn *shown = NULL;
	ListCell *cell;

	foreach(cell, sl_columns_fed_by(sequence))
	{
		if (((SlColumn *) lfirst(cell))->link != SL_FOREIGN_KEY)
			add_column(&binding, lfirst(cell));
	}
	foreach(cell, binding.columns)
		link_column(&binding, lfirst(cell));
	foreach(cell, binding.roots)
	{
		const SlBoundColumn *root = lfirst(cell);

		if (root->is_followed)
			find_rival(&binding, root);
		if (root->fixed == NULL)
			continue;
		binding.has_mixed_scopes |=
			scoped != NULL && scopes_differ(scoped, root);
		scoped = root;
		if (!root->is_shown)
			continue;
		binding.shows_mixed_scopes |=
			shown != NULL && scopes_differ(shown, root);
		shown = root;
	}
	(void) sequenceIsOwned(sequence, DEPENDENCY_AUTO, &binding.owning_table,
						   &binding.owning_column);
	return binding;
}

/* The result, like every earlier one, is good only until the next call. */
SlBinding *
sl_binding_of(Oid sequence)
{
	static uint64 read_in = 0;
	SlBinding *binding;
	SlBinding read;
	MemoryContext caller;

	if (cache_context == NULL)
		cache_context = AllocSetContextCreate(
			TopMemoryContext, "seqlocal bindings", ALLOCSET_DEFAULT_SIZES);
	if (bindings == NULL || read_in != sl_gapless_generation())
	{
		bindings = NULL;
		MemoryContextReset(cache_context);
		read_in = sl_gapless_generation();
		bindings = create_hash(sizeof(Oid), sizeof(SlBinding));
	}
	if ((binding = hash_search(bindings, &sequence, HASH_FIND, NULL)) != NULL)
		return binding;

	caller = MemoryContextSwitchTo(cache_context);
	read = read_binding(sequence);
	MemoryContextSwitchTo(caller);
	binding = hash_search(bindings, &sequence, HASH_ENTER, NULL);
	*binding = read;
	return binding;
}

/* The triggers of add_numbering check no privilege, and rely on this. */
void
sl_require_owned(const SlBinding *binding, Oid table, int16 attnum)
{
	if (binding->owning_table != table || binding->owning_column != attnum)
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg(
				"sequence \"%s\" must be owned by the column that it numbers",
				get_rel_name(binding->sequence)),
			errhint("To end the numbering, drop the sequence with CASCADE."));
}

void
sl_refuse_rival(const SlBinding *binding)
{
	if (binding->contested != NULL)
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"column %s cannot hold the numbers of both \"%s\" and \"%s\"",
				sl_column_name(&binding->contested->column->column),
				get_rel_name(binding->sequence), get_rel_name(binding->rival)),
			errdetail(
				"Each sequence would go on above the numbers of the other."),
			errhint(
				"Use one sequence with a scope for each series, or give the two ranges that do not overlap."));
}

/*
 * Returns the layout of a column's table, which the caller should have locked.
 * While it waited for that, the column may have been dropped, and then the
 * result is NULL.
 */
SlLayout *
sl_describe_bound(SlBoundColumn *bound)
{
	uint64 now = sl_gapless_generation();
	MemoryContext caller;
	const char *name;

	if (bound->layout != NULL && bound->described_in == now)
		return bound->layout;
	if ((name = get_attname(bound->relid, bound->column->column.attnum,
							true)) == NULL)
		return NULL;
	caller = MemoryContextSwitchTo(cache_context);
	bound->layout = sl_layout_of(bound->relid, name,
								 bound->column->scope_columns, bound->fixed);
	bound->has_looked_for_index = false;
	bound->described_in = now;
	MemoryContextSwitchTo(caller);
	return bound->layout;
}

/*
 * Returns the values that a scope's rows have in a column's table, or NULL if
 * they cannot be there.
 */
Datum *
sl_values_in(const SlBinding *binding, SlBoundColumn *bound, const char *scope)
{
	const SlLayout *layout = sl_describe_bound(bound);

	if (layout == NULL)
		return NULL;
	return sl_parse_scope(layout, scope,
						  binding->has_mixed_scopes ||
							  odd_scope_in == MyLocalXid);
}

/*
 * Takes a scope that a user has typed, and returns whether a column can hold
 * it.  If so, gives it the spelling that the rows' scope has, so that '007'
 * does not count apart from 7.
 */
bool
sl_resolve_scope(const SlBinding *binding, const char **scope)
{
	ListCell *cell;

	foreach(cell, binding->roots)
	{
		SlBoundColumn *bound = lfirst(cell);
		SlLayout *layout = bound->is_shown ? sl_describe_bound(bound) : NULL;
		Datum *values = layout ? sl_parse_scope(layout, *scope, true) : NULL;

		if (values == NULL)
			continue;
		sl_forget_scope(layout);
		if (*scope != NULL && !binding->shows_mixed_scopes)
			*scope = pstrdup(sl_scope_of(layout, values));
		return true;
	}
	odd_scope_in = MyLocalXid;
	return false;
}

/*
 * Does row security keep some of a sequence's rows from the current role?  The
 * last number of a scope would then tell it how many there are.  The tables of
 * one owner can be left out of account.
 */
bool
sl_scopes_are_hidden(Oid sequence, Oid except_owner)
{
	ListCell *cell;

	foreach(cell, sl_binding_of(sequence)->guarded)
	{
		Oid owner = sl_relation_owner(lfirst_oid(cell));

		/* Another role's table cannot shut the owner out of its sequence. */
		if (owner != except_owner &&
			check_enable_rls(lfirst_oid(cell), InvalidOid, true) ==
				RLS_ENABLED &&
			(owner == sl_relation_owner(sequence) ||
			 !has_privs_of_role(GetUserId(), sl_relation_owner(sequence))))
			return true;
	}
	return false;
}

/* To be called before the current role is told of a scope of its choice */
void
sl_require_visible_scopes(Oid sequence, Oid except_owner)
{
	if (sl_scopes_are_hidden(sequence, except_owner))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("permission denied for the scopes of sequence \"%s\"",
				   get_rel_name(sequence)),
			errdetail(
				"Row security may hide their rows from the current role."),
			errhint(
				"Let the table's trigger number the rows, or use a role that sees them all."));
}
