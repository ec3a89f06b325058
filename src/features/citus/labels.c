/*-------------------------------------------------------------------------
 *
 * labels.c
 *	  The labels of columns, which tell each node a sequence's method
 *
 * Citus copies a table's sequences to each node, but not their labels.  It
 * does copy the labels of columns: within the transaction that sets one, and
 * to each node that joins later.  So the coordinator labels a column with the
 * method of its sequence, and a worker gives the sequence the method that the
 * column names.
 *
 * A builtin sequence has no label, so a cluster that uses no method has none.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/seclabel.h"

#include "core/columns/defaults.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "features/citus/labels.h"
#include "lib/catalog.h"

/* Returns NULL if the column has none. */
char *
sl_citus_label_of(Oid relid, int16 attnum)
{
	return GetSecurityLabel(
		&(ObjectAddress){RelationRelationId, relid, attnum}, SL_NAME);
}

/*
 * The sequence that a column's label is about, or InvalidOid.  Citus allows a
 * default only one.
 */
Oid
sl_citus_sequence_of(Oid relid, int16 attnum)
{
	Node *expr;
	List *sequences = sl_sequences_named_by_column(relid, attnum, &expr);

	return sequences != NIL ? linitial_oid(sequences) : InvalidOid;
}

/* The label that a column of one of Citus's tables should have, or NULL */
const char *
sl_citus_label_for(Oid relid, int16 attnum)
{
	Oid sequence = sl_citus_sequence_of(relid, attnum);
	const char *method =
		OidIsValid(sequence) ? sl_sequence_method(sequence) : SL_BUILTIN;

	return strcmp(method, SL_BUILTIN) != 0 ? method : NULL;
}

/* Has a column just this label, or for NULL none? */
bool
sl_citus_has_label(Oid relid, int16 attnum, const char *label)
{
	const char *present = sl_citus_label_of(relid, attnum);

	return present != NULL && label != NULL ? strcmp(present, label) == 0 :
											  present == label;
}

/* Does a column say of its sequence what is true on this node? */
bool
sl_citus_label_is_true(const SlColumn *fed)
{
	return sl_citus_has_label(
		fed->column.relid, fed->column.attnum,
		sl_citus_label_for(fed->column.relid, fed->column.attnum));
}

/* Does a method tell the nodes apart by itself, instead of by their ranges? */
bool
sl_citus_needs_node_ids(const char *method)
{
	return method != NULL && sl_corrects_positions(sl_traits_of(method));
}

/* The numbers of a table's columns.  Any other relation has none to label. */
List *
sl_citus_attnums(Oid relid)
{
	FormData_pg_class class;
	FormData_pg_attribute attribute;
	List *attnums = NIL;

	if (!sl_read_class(relid, &class) ||
		(class.relkind != RELKIND_RELATION &&
		 class.relkind != RELKIND_PARTITIONED_TABLE &&
		 class.relkind != RELKIND_FOREIGN_TABLE))
		return NIL;
	for (int attnum = 1; attnum <= class.relnatts; attnum++)
	{
		if (sl_read_attribute(relid, attnum, &attribute))
			attnums = lappend_int(attnums, attnum);
	}
	return attnums;
}
