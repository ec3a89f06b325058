/*-------------------------------------------------------------------------
 *
 * worker.c
 *	  A worker's copies of sequences
 *
 * Each gets the method that its column's label names.
 *
 * Locking: as for the switch of a schema, all the copies are locked at once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"

#include "core/ddl/label.h"
#include "core/dispatch/registry.h"
#include "features/citus/labels.h"
#include "features/citus/metadata.h"
#include "features/citus/node_ids.h"
#include "features/citus/worker.h"
#include "lib/compat.h"
#include "lib/lock.h"

typedef struct Switch
{
	Oid sequence;
	const char *method;
} Switch;

static void
refuse_switch(Oid sequence)
{
	ereport(
		ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
		errmsg(
			"cannot change the access method of sequence \"%s\" on a worker",
			get_rel_name(sequence)),
		errhint("Change it on the coordinator, which tells every node."));
}

/*
 * Returns the switch that a column's label asks for, or NULL.  Citus may send
 * a label before it says that the table is one of its own.
 */
static Switch *
switch_for(Oid relid, int16 attnum, bool is_citus_table)
{
	const char *label = sl_citus_label_of(relid, attnum);
	const char *method = label ? label : SL_BUILTIN;
	Oid sequence = label || is_citus_table ?
					   sl_citus_sequence_of(relid, attnum) :
					   InvalidOid;
	Switch *change;

	/* Citus does not repeat OWNED BY, and the copy would keep to its range. */
	if (!OidIsValid(sequence) && is_citus_table &&
		sl_citus_needs_node_ids(label))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"column \"%s\" of table \"%s\" has no sequence on this worker",
				get_attname(relid, attnum, false), get_rel_name(relid)),
			errdetail("So access method \"%s\" cannot reach it.", label),
			errhint("Call nextval in the column's default."));
	if (!OidIsValid(sequence) ||
		strcmp(method, sl_sequence_method(sequence)) == 0)
		return NULL;
	if (!sl_citus_is_relaying())
		refuse_switch(sequence);
	if (!object_ownercheck(RelationRelationId, sequence, GetUserId()))
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("must be owner of sequence %s", get_rel_name(sequence)),
			errdetail(
				"Its copy on this worker is to get access method \"%s\".",
				method),
			errhint(
				"Run the command as a role that owns both the table and the sequence."));
	sl_require_method(method);

	/*
	 * In its nontransactional mode, Citus commits each step on a new node. The
	 * coordinator's own check would then come too late.
	 */
	if (!is_citus_table && sl_citus_needs_node_ids(method))
		sl_citus_require_node_ids(false);
	change = palloc(sizeof(Switch));
	*change = (Switch){sequence, method};
	return change;
}

/* Several columns may ask for the same switch. */
static void
make_switches(const List *switches)
{
	List *sequences = NIL;
	List *rewritten = NIL;
	ListCell *cell;

	foreach(cell, switches)
	{
		const Switch *change = lfirst(cell);

		sequences = lappend_oid(sequences, change->sequence);
		if (sl_switch_needs_alter(change->sequence,
								  sl_method_routine(change->method)) ||
			sl_citus_needs_node_ids(sl_sequence_method(change->sequence)))
			rewritten = lappend_oid(rewritten, change->sequence);
	}
	list_sort(sequences, list_oid_cmp);
	list_deduplicate_oid(sequences);
	list_sort(rewritten, list_oid_cmp);
	list_deduplicate_oid(rewritten);
	if (sequences != NIL && !sl_lock_for_switch(sequences, rewritten))
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("could not lock the sequences of this worker"),
				errhint("Switch them one at a time."));
	foreach(cell, switches)
	{
		const Switch *change = lfirst(cell);

		if (strcmp(change->method, sl_sequence_method(change->sequence)) != 0)
			sl_switch_method(change->sequence, change->method);
	}
}

/*
 * Takes the relations that the committing transaction has changed.  A session
 * of the worker's own may neither switch a sequence nor set a label that
 * would.
 */
void
sl_citus_adopt(const List *changed, bool has_set_labels)
{
	List *switches = NIL;
	ListCell *relation;
	ListCell *cell;

	foreach(relation, has_set_labels || sl_citus_is_relaying() ? changed : NIL)
	{
		Oid relid = lfirst_oid(relation);
		bool is_citus_table = sl_citus_has_table(relid);

		foreach(cell, sl_citus_attnums(relid))
		{
			Switch *change =
				switch_for(relid, lfirst_int(cell), is_citus_table);

			if (change != NULL)
				switches = lappend(switches, change);
		}
	}
	make_switches(switches);

	foreach(relation, changed)
	{
		Oid relid = lfirst_oid(relation);

		foreach(cell, get_rel_relkind(relid) == RELKIND_SEQUENCE ?
						  sl_citus_columns_of(relid) :
						  NIL)
		{
			if (!sl_citus_label_is_true(lfirst(cell)))
				refuse_switch(relid);
		}
	}
}
