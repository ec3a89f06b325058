/*-------------------------------------------------------------------------
 *
 * compare.c
 *	  Whether an expression gives the same answers as before
 *
 * The same text can mean something else once a column is a bigint.  The sum of
 * the ids is then a numeric, and dividing it no longer truncates.  A call may
 * go to another overload, and an operator that the server cannot print with
 * its schema may be looked up in another.
 *
 * So each call must be the same as before, or its bigint twin.  Casts are
 * compared as a set, since printing and parsing can move the cast of an array
 * to its elements.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "utils/lsyscache.h"

#include "core/columns/width.h"
#include "features/widen/compare.h"
#include "features/widen/expressions.h"

/*
 * The server's operators and functions that give the same value for a bigint
 * as for a smaller integer.  Some are missing on purpose: "<<" overflows
 * silently, to_hex and the like show the bits, and sum gives a numeric, to
 * which nothing is rounded as it was to a bigint.
 */
/* clang-format off */
static const char *const twins[] = {
	"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "%", "&", "|", "#",
	"~", "@", ">>", "abs", "avg", "bit", "bit_and", "bit_or", "bit_xor",
	"float4", "float8", "gcd", "generate_series", "int8", "lcm", "max", "min",
	"mod", "money", "numeric", "random", "stddev", "stddev_pop", "stddev_samp",
	"to_char", "var_pop", "var_samp", "variance"
};
/* clang-format on */

static bool
is_same_or_wider(Oid before, Oid after)
{
	if (type_is_array(before) && type_is_array(after))
		return is_same_or_wider(get_element_type(before),
								get_element_type(after));
	return before == after ||
		   (sl_is_narrow_integer(before) && sl_is_integer(after) &&
			get_typlen(after) >= get_typlen(before));
}

/* Is "after" an overload of "before" that differs only by wider integers? */
static bool
is_wider_overload(const SlCall *before, const SlCall *after)
{
	if (strcmp(before->name, after->name) != 0 ||
		before->schema != after->schema ||
		list_length(before->declared) != list_length(after->declared))
		return false;
	for (int i = 0; i < list_length(before->declared); i++)
	{
		if (!is_same_or_wider(list_nth_oid(before->declared, i),
							  list_nth_oid(after->declared, i)))
			return false;
	}
	return true;
}

static bool
is_builtin_twin(const SlCall *call)
{
	for (int i = 0; i < (int) lengthof(twins); i++)
	{
		if (strcmp(call->name, twins[i]) == 0)
			return true;
	}
	return false;
}

/*
 * Do two calls give the same answers?  If that is for the user to say, by
 * reviewing a function, this returns false and sets *doubtful to it.
 */
static bool
are_alike(const SlCall *before, const SlCall *after, const List *reviewed,
		  Oid *doubtful)
{
	bool is_same = strcmp(before->label, after->label) == 0;

	if (before->collation != after->collation ||
		(!is_same && !is_wider_overload(before, after)))
		return false;
	if (is_same && equal(before->given, after->given))
		return true;
	if (after->function < FirstNormalObjectId)
		return !is_same && is_builtin_twin(after);
	if (!is_same && !is_same_or_wider(before->result, after->result))
		return false;

	/* Even with the same text, a user's overload may do something else. */
	if (list_member_oid(reviewed, after->function))
		return true;
	*doubtful = after->function;
	return false;
}

/* Does a cast now round the same number to a wider integer? */
static bool
rounds_alike(const SlCall *before, const SlCall *after)
{
	Oid source = linitial_oid(after->declared);

	return after->function < FirstNormalObjectId &&
		   equal(before->declared, after->declared) &&
		   (source == NUMERICOID || source == FLOAT4OID ||
			source == FLOAT8OID || source == JSONBOID) &&
		   sl_is_integer(after->result) &&
		   is_same_or_wider(before->result, after->result);
}

static bool
has_like(const List *casts, const SlCall *cast, const List *reviewed,
		 Oid *doubtful)
{
	ListCell *cell;

	foreach(cell, casts)
	{
		if (are_alike(lfirst(cell), cast, reviewed, doubtful) ||
			rounds_alike(lfirst(cell), cast))
			return true;
	}
	return false;
}

/*
 * The server looks at the fields of a row only when it runs the expression. We
 * do not follow a row to where it is used, but assume that it gets there.
 */
static char *
change_of_rows(const SlMeaning *before, const SlMeaning *after,
			   const List *reviewed, Oid *doubtful)
{
	ListCell *cell;

	/* To print a subquery, the server makes its columns' names unique. */
	if (!equal(before->field_names, after->field_names) ||
		(after->has_unknown_row &&
		 !equal(before->column_names, after->column_names)))
		return pstrdup(
			"would give the fields of a row other names, as where a subquery has two columns of one name");
	if (!after->has_record_variable && equal(before->fields, after->fields) &&
		(!after->has_unknown_row || equal(before->columns, after->columns)))
		return NULL;
	foreach(cell, after->row_users)
	{
		const SlCall *user = lfirst(cell);

		if (list_member_oid(reviewed, user->function))
			continue;
		if (user->is_users)
			*doubtful = user->function;
		return psprintf("may give %s a row with other types", user->label);
	}
	return NULL;
}

/*
 * Returns NULL if an expression gives the same answers as before, and
 * otherwise what it would do differently, as the end of a sentence.  Sets
 * *doubtful to a function if naming that in "reviewed" would settle it.
 */
char *
sl_change_of_meaning(const SlMeaning *before, const SlMeaning *after,
					 const List *reviewed, Oid *doubtful)
{
	int common = Min(list_length(before->calls), list_length(after->calls));
	ListCell *cell;

	for (int i = 0; i < common; i++)
	{
		const SlCall *old = list_nth(before->calls, i);
		const SlCall *new = list_nth(after->calls, i);

		if (are_alike(old, new, reviewed, doubtful))
			continue;
		if (strcmp(old->label, new->label) != 0)
			return psprintf("would use %s in place of %s", new->label,
							old->label);
		return psprintf("would give %s %s", new->label,
						old->collation != new->collation ?
							"another collation" :
							"other types");
	}
	if (list_length(before->calls) > common)
		return psprintf("would no longer use %s",
						((SlCall *) list_nth(before->calls, common))->label);
	if (list_length(after->calls) > common)
		return psprintf("would also use %s",
						((SlCall *) list_nth(after->calls, common))->label);

	foreach(cell, after->casts)
	{
		const SlCall *cast = lfirst(cell);
		Oid doubt = InvalidOid;

		if (has_like(before->casts, cast, reviewed, &doubt))
			continue;
		*doubtful = doubt;
		return psprintf("would cast by %s", cast->label);
	}
	return change_of_rows(before, after, reviewed, doubtful);
}

/*
 * Is an id now looked up by a variable or an argument that cannot hold a large
 * one?  The two must have the same meaning.
 */
bool
sl_compares_with_narrow_parameter(const SlMeaning *before,
								  const SlMeaning *after)
{
	for (int i = 0; i < list_length(after->calls); i++)
	{
		const SlCall *old = list_nth(before->calls, i);
		const SlCall *new = list_nth(after->calls, i);

		if (new->has_narrow_parameter && strcmp(new->name, "=") == 0 &&
			strcmp(old->label, new->label) != 0)
			return true;
	}
	return false;
}
