/*-------------------------------------------------------------------------
 *
 * ddl.c
 *	  Following the commands that concern a sequence's counters and triggers
 *
 * This sees to what only the statement tells, and has notes.c do the rest.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_inherits.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/ddl/changes.h"
#include "core/ddl/label.h"
#include "core/ddl/validate.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "features/gapless/binding.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/counters.h"
#include "features/gapless/gapless.h"
#include "features/gapless/link.h"
#include "features/gapless/notes.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"
#include "lib/run.h"
#include "lib/shmem.h"

PG_FUNCTION_INFO_V1(seqlocal_follow_command);

/* Is a command running that has come through our utility hook? */
static bool sees_command = false;

/* Has this transaction written to a column that is in a table, or below it? */
static bool
may_hold_our_rows(const SlBoundColumn *bound, Oid table)
{
	const SlColumn *column = bound->column;

	while (column != NULL && column->column.relid != table)
		column = column->parent;
	return column != NULL &&
		   sl_holds_lock(bound->relid, RowExclusiveLock, false);
}

/*
 * To be called before a table is emptied, dropped or detached.  That takes the
 * numbers of earlier transactions too, and should not keep this one from
 * committing.
 */
static void
before_rows_go(Oid table)
{
	ListCell *sequence;
	ListCell *cell;

	foreach(sequence, sl_sequences_drawn_from())
	{
		Oid relid = lfirst_oid(sequence);
		const SequenceAmRoutine *routine =
			sl_traits_of(sl_sequence_method(relid));
		SequenceAmState options = {0};
		bool is_bound = false;

		foreach(cell, sl_binding_of(relid)->columns)
			is_bound |= may_hold_our_rows(lfirst(cell), table);
		if (is_bound && routine->sync != NULL &&
			OidIsValid(sl_read_options(relid, &options)))
			(void) routine->sync(&options, SEQUENCE_AM_BEFORE_ROWS_GO,
								 (SlPosition){0});
	}
}

/* To be called for what the object access hook reports */
void
sl_gapless_object_access(ObjectAccessType access, Oid classid, Oid oid,
						 int subid)
{
	if (access == OAT_TRUNCATE)
		before_rows_go(oid);
	else
		sl_note_object(access, classid, oid, subid);
}

/*
 * Sees to a sequence with counters, if a command that core has not seen to may
 * have altered it.  Counters cannot follow a sequence that has become
 * unlogged.
 */
static void
validate_sequence(Oid sequence)
{
	if (get_rel_relkind(sequence) != RELKIND_SEQUENCE ||
		!sl_holds_lock(sequence, AccessShareLock, true) ||
		sl_store_of(sequence) == NULL)
		return;
	sl_validate(sl_validator_of(sequence), sequence, SEQUENCE_AM_ALTER);
	if (sl_holds_lock(sequence, SL_ALTER_LOCK, true))
		sl_after_alter(sequence, false);
}

static void
validate_sequences_of(Oid relid)
{
	ListCell *cell;

	foreach(cell, lappend_oid(getOwnedSequences(relid), relid))
		validate_sequence(lfirst_oid(cell));
}

/* Does for a note what core would have done, had it seen the command. */
static void
validate_noted(const SlNote *note)
{
	Oid oid = note->object.objectId;

	if (note->object.classId != RelationRelationId ||
		note->object.objectSubId > 0)
		return;
	sl_validate_columns(list_make1(&((SlColumnId){oid, 0})));
	validate_sequence(oid);
}

static void
revoke_writes(void *table)
{
	sl_revoke_writes(*(Oid *) table);
}

/*
 * For the event triggers that load the library in a session that lacks it.
 * Our utility hook then misses the command, though the notes are taken.  This
 * is given the command's tag at its end, and otherwise an empty one.
 */
Datum
seqlocal_follow_command(PG_FUNCTION_ARGS)
{
	const char *tag = text_to_cstring(PG_GETARG_TEXT_PP(0));
	List *notes;
	ListCell *cell;

	if (sl_preloaded || sees_command || tag[0] == '\0')
		PG_RETURN_VOID();
	CommandCounterIncrement();
	notes = sl_take_notes(0);
	foreach(cell, notes)
		validate_noted(lfirst(cell));
	if (strcmp(tag, "DROP TRIGGER") != 0)
		sl_follow_notes(notes);
	foreach(cell, sl_all_triggers())
	{
		const SlTrigger *trigger = lfirst(cell);
		Oid sequence = OidIsValid(trigger->parent) ?
						   InvalidOid :
						   sl_tied_sequence(trigger->oid);
		Oid table =
			OidIsValid(sequence) ? sl_linked_table(sequence) : InvalidOid;

		if (!OidIsValid(table))
			continue;
		validate_sequence(sequence);
		sl_hide_counters(sequence);
		if (strcmp(tag, "GRANT") == 0 &&
			has_privs_of_role(GetUserId(), sl_relation_owner(table)))
			sl_run_as(sl_relation_owner(table), revoke_writes, &table);
	}
	PG_RETURN_VOID();
}

static Oid
altered_relation(const Node *stmt)
{
	CommandCounterIncrement();
	return RangeVarGetRelid(((const AlterTableStmt *) stmt)->relation, NoLock,
							true);
}

/* The server does not report a change of row security. */
static void
table_secured(Oid table)
{
	ListCell *cell;

	foreach(cell,
			OidIsValid(table) ? find_all_inheritors(table, NoLock, NULL) : NIL)
		sl_hide_counters_of(lfirst_oid(cell));
}

/* DETACH PARTITION is always its command's only part. */
static void
before_detach(const AlterTableStmt *stmt)
{
	const PartitionCmd *command =
		castNode(PartitionCmd, linitial_node(AlterTableCmd, stmt->cmds)->def);

	before_rows_go(RangeVarGetRelid(command->name, NoLock, true));
}

/* The server reports a dropped table only when its ties are gone. */
static void
before_drop(const DropStmt *stmt)
{
	ListCell *cell;

	if (stmt->removeType != OBJECT_TABLE || sl_sequences_drawn_from() == NIL)
		return;
	foreach(cell, stmt->objects)
		before_rows_go(RangeVarGetRelid(makeRangeVarFromNameList(lfirst(cell)),
										NoLock, true));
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

static void
run_in_sight(SlUtility *call, void (*run)(SlUtility *call))
{
	bool outer = sees_command;

	PG_TRY();
	{
		sees_command = true;
		run(call);
	}
	PG_FINALLY();
	{
		sees_command = outer;
	}
	PG_END_TRY();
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
	bool secures = sl_has_subcommand(stmt, AT_EnableRowSecurity) ||
				   sl_has_subcommand(stmt, AT_ForceRowSecurity);
	bool drops_trigger =
		IsA(stmt, DropStmt) &&
		((const DropStmt *) stmt)->removeType == OBJECT_TRIGGER;
	Oid waiting = InvalidOid; /* a sequence whose table has made way */
	LocalTransactionId transaction = MyLocalXid;
	int earlier = sl_count_notes();
	List *notes;

	if (IsA(stmt, CreateStmt))
		waiting = sl_make_way_for((const CreateStmt *) stmt);
	else if (IsA(stmt, DropStmt))
		before_drop((const DropStmt *) stmt);
	else if (sl_sequences_drawn_from() != NIL &&
			 sl_has_subcommand(stmt, AT_DetachPartition))
		before_detach((const AlterTableStmt *) stmt);
	run_in_sight(call, run);
	if (grants)
		close_counter_tables((const GrantStmt *) stmt);
	else if (sets_unlogged && sl_extension_installed())
		validate_sequences_of(altered_relation(stmt));
	if (secures && sl_extension_installed())
		table_secured(altered_relation(stmt));

	/* Whoever names a trigger means to be without it. */
	notes = sl_take_notes(transaction == MyLocalXid ? earlier : 0);
	if (!drops_trigger)
		sl_follow_notes(notes);

	/* If the new table does not fit, the error brings the old one back. */
	if (OidIsValid(waiting) && !OidIsValid(sl_linked_table(waiting)))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists",
					   ((const CreateStmt *) stmt)->relation->relname),
				errdetail("It holds the counters of a sequence."));
}
