/*-------------------------------------------------------------------------
 *
 * defaults.c
 *	  How a column's default uses a sequence
 *
 * A column is tied to a sequence by its own default, by its domain's default,
 * or by owning it.  The catalogs record each of these as a dependency.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_attrdef.h"
#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "core/columns/defaults.h"
#include "core/columns/width.h"
#include "lib/catalog.h"

/* What an expression casts, or NULL if it is no cast */
static Node *
cast_operand(Node *expr)
{
	if (IsA(expr, FuncExpr) &&
		(((FuncExpr *) expr)->funcformat == COERCE_IMPLICIT_CAST ||
		 ((FuncExpr *) expr)->funcformat == COERCE_EXPLICIT_CAST))
		return linitial(((FuncExpr *) expr)->args);
	if (IsA(expr, RelabelType))
		return (Node *) ((RelabelType *) expr)->arg;
	if (IsA(expr, CoerceViaIO))
		return (Node *) ((CoerceViaIO *) expr)->arg;
	if (IsA(expr, CoerceToDomain))
		return (Node *) ((CoerceToDomain *) expr)->arg;
	return NULL;
}

/* The argument of a call of nextval that is perhaps cast, or else NULL */
static const Const *
nextval_argument(Node *expr)
{
	Node *operand;

	while ((operand = cast_operand(expr)) != NULL)
		expr = operand;
	if (!IsA(expr, FuncExpr) || ((FuncExpr *) expr)->funcid != F_NEXTVAL)
		return NULL;
	return linitial(((FuncExpr *) expr)->args);
}

/* Is an expression surely nothing but this sequence's next value? */
bool
sl_is_nextval_of(Node *expr, Oid sequence)
{
	const Const *argument = nextval_argument(expr);

	return argument != NULL && IsA(argument, Const) &&
		   DatumGetObjectId(argument->constvalue) == sequence;
}

/*
 * Does a column that is tied to a sequence, and has this default, store the
 * values as they are?  An owning column without a default is taken to get them
 * from a trigger or the application, and a name in a string to be this one's.
 */
bool
sl_default_is_plain(Node *expr, Oid sequence)
{
	const Const *argument;

	/* The server stores DEFAULT NULL if that needs a cast. */
	while (expr != NULL && cast_operand(expr) != NULL)
		expr = cast_operand(expr);
	if (expr == NULL || (IsA(expr, Const) && ((Const *) expr)->constisnull))
		return true;
	argument = nextval_argument(expr);
	return argument != NULL &&
		   (!IsA(argument, Const) ||
			DatumGetObjectId(argument->constvalue) == sequence);
}

/*
 * Widening a column leaves a cast in its default as it was, so the narrowest
 * cast limits the values just as the column's type does.
 */
void
sl_narrow_by_casts(SequenceAmColumn *column, Node *expr)
{
	for (; expr != NULL && cast_operand(expr); expr = cast_operand(expr))
	{
		SequenceAmColumn cast;

		sl_describe_type(&cast, exprType(expr), exprTypmod(expr));
		if (cast.max < column->max)
		{
			column->type = cast.type;
			column->min = cast.min;
			column->max = cast.max;
		}
	}
}

static List *
add_if_sequence(List *sequences, Oid classid, Oid oid)
{
	if (classid != RelationRelationId ||
		get_rel_relkind(oid) != RELKIND_SEQUENCE)
		return sequences;
	return list_append_unique_oid(sequences, oid);
}

/* The sequences that a default names.  A domain stands for its default. */
static List *
sequences_named_by(Oid classid, Oid oid)
{
	List *sequences = NIL;
	ListCell *cell;

	foreach(cell, sl_dependencies(classid, oid))
	{
		Form_pg_depend row = lfirst(cell);

		sequences = add_if_sequence(sequences, row->refclassid, row->refobjid);
	}
	return sequences;
}

List *
sl_sequences_of_domain(Oid domain)
{
	return sequences_named_by(TypeRelationId, domain);
}

static List *
sequences_owned_by(Oid relid, int16 attnum)
{
	List *sequences = NIL;
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, relid, attnum))
	{
		Form_pg_depend row = lfirst(cell);

		sequences = add_if_sequence(sequences, row->classid, row->objid);
	}
	return sequences;
}

/*
 * The sequences that a column's default names, or else those that it owns.
 * Sets *expr to the default, or to NULL.
 */
List *
sl_sequences_named_by_column(Oid relid, int16 attnum, Node **expr)
{
	List *tied = NIL;
	FormData_pg_attribute attribute;

	*expr = NULL;
	if (!sl_read_attribute(relid, attnum, &attribute))
		return NIL;
	if (attribute.atthasdef)
	{
		tied = sequences_named_by(AttrDefaultRelationId,
								  GetAttrDefaultOid(relid, attnum));
		*expr = sl_read_default(relid, attnum);
	}
	else if (get_typtype(attribute.atttypid) == TYPTYPE_DOMAIN)
	{
		tied = sl_sequences_of_domain(attribute.atttypid);
		*expr = get_typdefault(attribute.atttypid);
	}

	/*
	 * Finding an owned sequence means passing over every foreign key to the
	 * column, which is needless if a default names the sequence.
	 */
	return tied != NIL ? tied : sequences_owned_by(relid, attnum);
}

/* The sequences that a column is tied to, and whose values it stores as is */
List *
sl_sequences_of_column(Oid relid, int16 attnum)
{
	List *plain = NIL;
	Node *expr;
	ListCell *cell;

	foreach(cell, sl_sequences_named_by_column(relid, attnum, &expr))
	{
		if (sl_default_is_plain(expr, lfirst_oid(cell)))
			plain = lappend_oid(plain, lfirst_oid(cell));
	}
	return plain;
}
