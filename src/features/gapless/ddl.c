/*-------------------------------------------------------------------------
 *
 * ddl.c
 *	  Following the commands that concern a sequence's counters and triggers
 *
 * The table of counters and the triggers that number rows both name their
 * sequence, and depend on it.  A dump has no such dependencies, so they are
 * recorded whenever a command leaves a table or a trigger that fits.  And when
 * a command renames or moves anything that they name, they are made to follow.
 *
 * The server reports each change as it makes it.  We take notes, and act when
 * the command is complete.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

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
#include "features/gapless/keep.h"
#include "features/gapless/link.h"
#include "features/gapless/setup.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"

PG_FUNCTION_INFO_V1(seqlocal_follow_command);

/* An object that a running command has created, altered or dropped */
typedef struct Note
{
	ObjectAddress object; /* for a default or a dropped trigger, its table */
	bool is_new;
	const char *name; /* that a column had before, or that trigger's */
} Note;

static List *noted = NIL;
static LocalTransactionId noted_in = InvalidLocalTransactionId;

/*
 * Has a table a trigger of ours?  A command may report thousands of
 * partitions, and has them open, so this reads no catalog.
 */
static bool
has_triggers(Oid table)
{
	FormData_pg_class class;
	Relation rel;
	bool found = false;

	if (!sl_read_class(table, &class) || !class.relhastriggers ||
		(rel = RelationIdGetRelation(table)) == NULL)
		return false;
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers;
		 i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		found |= trigger->tgnargs > 0 &&
				 sl_trigger_kind(trigger->tgfoid) != SL_OTHER_TRIGGER;
	}
	RelationClose(rel);
	return found;
}

/* For a default and for a link to a parent, the OID is that of the table. */
static bool
concerns_us(ObjectAccessType access, Oid classid, Oid oid, int subid)
{
	if (access == OAT_POST_CREATE)
		return classid == TriggerRelationId ||
			   (classid == RelationRelationId && subid == 0) ||
			   (classid == AttrDefaultRelationId && has_triggers(oid));
	if (access == OAT_DROP)
		return classid == RelationRelationId && subid > 0 && has_triggers(oid);
	if (access != OAT_POST_ALTER)
		return false;
	return classid == NamespaceRelationId ||
		   ((classid == RelationRelationId || classid == InheritsRelationId) &&
			(has_triggers(oid) || get_rel_relkind(oid) == RELKIND_SEQUENCE));
}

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
 * To be called before a table is emptied or dropped.  That takes the numbers
 * of earlier transactions too, and should not keep this one from committing.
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

static void
take_note(Note note)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	note.name = note.name ? pstrdup(note.name) : NULL;
	noted = lappend(noted_in == MyLocalXid ? noted : NIL,
					memcpy(palloc(sizeof(Note)), &note, sizeof(Note)));
	noted_in = MyLocalXid;
	MemoryContextSwitchTo(caller);
}

/*
 * To be called for what the object access hook reports.  The change is not yet
 * visible then, so a column still has its old name.
 */
void
sl_gapless_object_access(ObjectAccessType access, Oid classid, Oid oid,
						 int subid)
{
	const SlTrigger *trigger;

	if (access == OAT_TRUNCATE)
		before_rows_go(oid);
	else if (access == OAT_DROP && classid == TriggerRelationId)
	{
		if ((trigger = sl_read_trigger(oid)) != NULL &&
			trigger->kind == SL_ISSUE_NUMBER && !OidIsValid(trigger->parent) &&
			list_length(trigger->arguments) >= 2)
			take_note((Note){{classid, trigger->table},
							 false,
							 lsecond(trigger->arguments)});
	}
	else if (concerns_us(access, classid, oid, subid))
		take_note((Note){{classid, oid, subid},
						 access == OAT_POST_CREATE,
						 subid > 0 ? get_attname(oid, subid, true) : NULL});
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

static void
trigger_created(Oid oid)
{
	SlTrigger *trigger = sl_read_trigger(oid);
	Oid sequence;

	if (trigger == NULL)
		return;
	sequence = list_length(trigger->arguments) >= 2 ? sl_tie_trigger(trigger) :
													  InvalidOid;
	sl_validate_trigger(trigger, true);
	if (OidIsValid(trigger->parent))
		return;
	sl_hide_counters(sequence);
	if (trigger->kind == SL_KEEP_NUMBER && TRIGGER_FOR_BEFORE(trigger->type) &&
		!sl_is_restoring() && !IsBinaryUpgrade)
		sl_count_stored_numbers(sequence);
}

/*
 * Dropping a column or function of a condition with CASCADE takes the trigger
 * that numbers rows, and leaves a table that only seems to be numbered.
 */
static void
trigger_dropped(const Note *note)
{
	Oid table = note->object.objectId;

	if (sl_has_trigger(table, note->name, SL_KEEP_NUMBER) &&
		!sl_has_trigger(table, note->name, SL_ISSUE_NUMBER))
		ereport(
			ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
			errmsg(
				"cannot drop what the numbering of column \"%s\" of table \"%s\" depends on",
				note->name, get_rel_name(table)),
			errhint(
				"Drop its sequence with CASCADE first, and call seqlocal.add_numbering again afterwards."));
}

static void
rename_sequences_in(const List *triggers)
{
	ListCell *cell;

	foreach(cell, triggers)
		sl_rename_sequence_in(lfirst(cell));
}

static void
hide_counters_of(Oid table)
{
	ListCell *cell;

	foreach(cell, sl_sequences_tied_to(table, SL_ANY_PART))
		sl_hide_counters(lfirst_oid(cell));
}

/* This is called for a new sequence too, whose table may have come first. */
static void
sequence_altered(Oid sequence)
{
	Oid table = sl_linked_table(sequence);
	SlTrigger *trigger;
	ListCell *cell;

	if (OidIsValid(table))
	{
		sl_follow_sequence(sequence, table);
		sl_hide_counters(sequence);
	}
	else
		(void) sl_adopt_table(sequence, false);
	foreach(cell, sl_dependents(RelationRelationId, sequence, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == TriggerRelationId &&
			(trigger = sl_read_trigger(row->objid)) != NULL)
			sl_rename_sequence_in(trigger);
	}
}

/* A column has been renamed or dropped, or has a new type or default. */
static void
column_changed(const Note *note)
{
	Oid table = note->object.objectId;
	FormData_pg_attribute column;
	bool exists = sl_read_attribute(table, note->object.objectSubId, &column);
	ListCell *cell;

	foreach(cell, note->name ? sl_triggers_on(table) : NIL)
	{
		SlTrigger *trigger = lfirst(cell);

		if (!sl_trigger_has_column(trigger, note->name))
			continue;
		if (!exists)
			ereport(
				ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
				errmsg(
					"cannot drop column \"%s\" of table \"%s\" because a trigger numbers rows by it",
					note->name, get_rel_name(table)),
				errhint("Drop %s first.",
						getObjectDescription(
							&(ObjectAddress){TriggerRelationId, trigger->oid},
							false)));
		if (strcmp(NameStr(column.attname), note->name) != 0)
			sl_rename_column_in(trigger, note->name, NameStr(column.attname));
		else
			sl_validate_trigger(trigger, false);
	}
}

static void
follow_note(const Note *note)
{
	Oid oid = note->object.objectId;

	if (note->object.classId == TriggerRelationId && note->is_new)
		trigger_created(oid);
	else if (note->object.classId == TriggerRelationId)
		trigger_dropped(note);
	else if (note->object.classId == NamespaceRelationId)
		rename_sequences_in(sl_all_triggers());
	else if (note->object.objectSubId > 0)
		column_changed(note);
	else if (get_rel_relkind(oid) == RELKIND_SEQUENCE)
		sequence_altered(oid);
	else if (!note->is_new)
	{
		rename_sequences_in(sl_triggers_on(oid));
		hide_counters_of(oid);
	}
	else if (get_rel_relkind(oid) == RELKIND_RELATION)
		table_created(oid);
}

/* Sees to the objects that were noted, now that their changes are complete. */
static void
update_dependents(void)
{
	List *notes = noted_in == MyLocalXid ? noted : NIL;
	ListCell *cell;

	noted = NIL;
	if (notes == NIL || (!IsBinaryUpgrade && !sl_extension_installed()))
		return;
	foreach(cell, notes)
	{
		CommandCounterIncrement();
		follow_note(lfirst(cell));
	}
	list_free_deep(notes);
}

/*
 * For the event triggers that load the library in a session that lacks it.
 * Our utility hook then misses the command, though the notes are taken.
 */
Datum
seqlocal_follow_command(PG_FUNCTION_ARGS)
{
	static bool has_loaded = false;
	ListCell *cell;

	if (has_loaded ||
		strcmp(text_to_cstring(PG_GETARG_TEXT_PP(0)), "ddl_command_end") != 0)
		PG_RETURN_VOID();
	has_loaded = true;
	update_dependents();
	CommandCounterIncrement();
	foreach(cell, sl_all_triggers())
	{
		const SlTrigger *trigger = lfirst(cell);

		if (!OidIsValid(trigger->parent))
			sl_hide_counters(sl_tied_sequence(trigger->oid));
	}
	PG_RETURN_VOID();
}

/* The server does not report a change of row security. */
static void
table_secured(const AlterTableStmt *stmt)
{
	Oid table;
	ListCell *cell;

	CommandCounterIncrement();
	table = RangeVarGetRelid(stmt->relation, NoLock, true);
	foreach(cell,
			OidIsValid(table) ? find_all_inheritors(table, NoLock, NULL) : NIL)
		hide_counters_of(lfirst_oid(cell));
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
	bool secures = sl_has_subcommand(stmt, AT_EnableRowSecurity) ||
				   sl_has_subcommand(stmt, AT_ForceRowSecurity);
	bool drops_trigger =
		IsA(stmt, DropStmt) &&
		((const DropStmt *) stmt)->removeType == OBJECT_TRIGGER;
	Oid waiting = InvalidOid; /* a sequence whose table has made way */

	if (IsA(stmt, CreateStmt))
		waiting = sl_make_way_for((const CreateStmt *) stmt);
	else if (IsA(stmt, DropStmt))
		before_drop((const DropStmt *) stmt);
	run(call);
	if (grants)
		close_counter_tables((const GrantStmt *) stmt);
	else if (sets_unlogged && sl_extension_installed())
		validate_unlogged((const AlterTableStmt *) stmt);
	if (secures && sl_extension_installed())
		table_secured((const AlterTableStmt *) stmt);

	/* Whoever names a trigger means to be without it. */
	if (drops_trigger)
		noted = NIL;
	update_dependents();

	/* If the new table does not fit, the error brings the old one back. */
	if (OidIsValid(waiting) && !OidIsValid(sl_linked_table(waiting)))
		ereport(ERROR, errcode(ERRCODE_DUPLICATE_TABLE),
				errmsg("relation \"%s\" already exists",
					   ((const CreateStmt *) stmt)->relation->relname),
				errdetail("It holds the counters of a sequence."));
}
