/*-------------------------------------------------------------------------
 *
 * ddl.c
 *	  Following the commands that concern a sequence's counters and triggers
 *
 * The table of counters and the triggers of number_rows both name their
 * sequence, and depend on it.  A dump has no such dependencies, so they are
 * recorded whenever a command leaves a table or a trigger that fits.  And when
 * a command renames or moves the sequence, both are made to follow.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_trigger.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/ddl/changes.h"
#include "core/ddl/label.h"
#include "core/ddl/validate.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/gapless.h"
#include "features/gapless/link.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* Of ObjectAddress: what the running commands have created or altered */
static List *noted = NIL;
static LocalTransactionId noted_in = InvalidLocalTransactionId;

/* To be called for what the object access hook reports */
void
sl_gapless_object_access(ObjectAccessType access, Oid classid, Oid oid,
						 int subid)
{
	bool is_relation = classid == RelationRelationId && subid == 0;
	ObjectAddress *address;
	MemoryContext caller;

	if (access == OAT_POST_CREATE ?
			!is_relation && classid != TriggerRelationId :
			access != OAT_POST_ALTER || !is_relation ||
				get_rel_relkind(oid) != RELKIND_SEQUENCE)
		return;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	address = palloc(sizeof(ObjectAddress));
	*address = (ObjectAddress){classid, oid};
	noted = lappend(noted_in == MyLocalXid ? noted : NIL, address);
	noted_in = MyLocalXid;
	MemoryContextSwitchTo(caller);
}

/*
 * A shortened name does not tell its sequence, so each of the schema is tried.
 */
static void
table_created(Oid table)
{
	const char *name = get_rel_name(table);
	int length = (int) (strlen(name) - strlen(SL_COUNTERS_SUFFIX));
	Oid schema = get_rel_namespace(table);
	Oid plain;
	ListCell *cell;

	if (length <= 0 || strcmp(name + length, SL_COUNTERS_SUFFIX) != 0)
		return;
	plain = get_relname_relid(pnstrdup(name, length), schema);
	foreach(cell, get_rel_relkind(plain) == RELKIND_SEQUENCE ?
					  list_make1_oid(plain) :
					  sl_sequences_in(schema))
	{
		if (sl_find_counter_table(lfirst_oid(cell)) == table)
			(void) sl_adopt_table(lfirst_oid(cell), sl_is_restoring());
	}
}

/* A trigger that does not fit says so when it fires. */
static void
trigger_created(Oid trigger)
{
	SlNumbering numbering;
	Oid sequence;

	if (!sl_read_numbering(trigger, &numbering))
		return;
	sequence =
		sl_numbering_sequence(numbering.table, linitial(numbering.arguments));
	if (get_rel_relkind(sequence) == RELKIND_SEQUENCE)
	{
		sl_depend_on(sequence, TriggerRelationId, trigger, DEPENDENCY_NORMAL);
		sl_name_sequence_in(trigger, sequence);
	}
}

/* This is called for a new sequence too, whose table may have come first. */
static void
sequence_altered(Oid sequence)
{
	Oid table = sl_linked_table(sequence);
	SlNumbering numbering;
	ListCell *cell;

	if (!OidIsValid(table))
	{
		(void) sl_adopt_table(sequence, false);
		return;
	}
	sl_follow_sequence(sequence, table);
	foreach(cell, sl_dependents(RelationRelationId, sequence, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == TriggerRelationId &&
			sl_read_numbering(row->objid, &numbering))
			sl_name_sequence_in(row->objid, sequence);
	}
}

/* Sees to the objects that were noted, now that their changes are complete. */
static void
update_dependents(void)
{
	List *objects = noted_in == MyLocalXid ? noted : NIL;
	ListCell *cell;

	noted = NIL;
	if (objects == NIL || (!IsBinaryUpgrade && !sl_extension_installed()))
		return;
	foreach(cell, objects)
	{
		const ObjectAddress *object = lfirst(cell);

		CommandCounterIncrement();
		if (object->classId == TriggerRelationId)
			trigger_created(object->objectId);
		else if (get_rel_relkind(object->objectId) == RELKIND_RELATION)
			table_created(object->objectId);
		else if (get_rel_relkind(object->objectId) == RELKIND_SEQUENCE)
			sequence_altered(object->objectId);
	}
	list_free_deep(objects);
}

/*
 * A GRANT on all tables of a schema is not meant to let an application rewrite
 * its counters.
 */
static void
close_counter_tables(const GrantStmt *stmt)
{
	ListCell *schema;
	ListCell *cell;

	if (!stmt->is_grant || stmt->targtype != ACL_TARGET_ALL_IN_SCHEMA ||
		stmt->objtype != OBJECT_TABLE || !sl_extension_installed())
		return;
	CommandCounterIncrement();
	foreach(schema, stmt->objects)
	{
		foreach(cell, sl_sequences_in(LookupExplicitNamespace(
						  strVal(lfirst(schema)), false)))
		{
			Oid table = sl_find_counter_table(lfirst_oid(cell));

			if (OidIsValid(table) &&
				table == sl_linked_table(lfirst_oid(cell)))
				sl_revoke_writes(table);
		}
	}
}

/*
 * Counters cannot follow a sequence that has become unlogged, by itself or
 * with its table.  Its method is asked, so that it can refuse.
 */
static void
validate_unlogged(const AlterTableStmt *stmt)
{
	Oid relid;
	ListCell *cell;

	CommandCounterIncrement();
	relid = RangeVarGetRelid(stmt->relation, NoLock, true);
	foreach(cell, lappend_oid(getOwnedSequences(relid), relid))
	{
		if (sl_store_of(lfirst_oid(cell)) != NULL)
			sl_validate(sl_validator_of(lfirst_oid(cell)), lfirst_oid(cell),
						SEQUENCE_AM_ALTER);
	}
}

/*
 * Has "run" run a utility command, and sees to what it has changed.
 *
 * A ROLLBACK inside a DO block can free the statement.  So we decide what kind
 * it is beforehand, and look again only at kinds that cannot roll back.
 */
void
sl_gapless_follow_command(SlUtility *call, void (*run)(SlUtility *call))
{
	const Node *stmt = call->pstmt->utilityStmt;
	bool grants = IsA(stmt, GrantStmt);
	bool sets_unlogged = sl_has_subcommand(stmt, AT_SetUnLogged);
	Oid waiting = InvalidOid; /* a sequence whose table has made way */

	if (IsA(stmt, CreateStmt))
		waiting = sl_make_way_for((const CreateStmt *) stmt);
	run(call);
	if (grants)
		close_counter_tables((const GrantStmt *) stmt);
	else if (sets_unlogged && sl_extension_installed())
		validate_unlogged((const AlterTableStmt *) stmt);
	update_dependents();

	/* If the new table does not fit, the error brings the old one back. */
	if (OidIsValid(waiting) && !OidIsValid(sl_linked_table(waiting)))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists",
					   ((const CreateStmt *) stmt)->relation->relname),
				errdetail("It holds the counters of a sequence."));
}
