/*-------------------------------------------------------------------------
 *
 * notes.c
 *	  What a command has changed, and what has to follow it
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
#include "catalog/pg_attrdef.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/ddl/label.h"
#include "core/dispatch/info.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/keep.h"
#include "features/gapless/link.h"
#include "features/gapless/notes.h"
#include "features/gapless/setup.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"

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

static List *
current_notes(void)
{
	return noted_in == MyLocalXid ? noted : NIL;
}

static void
add_note(SlNote note)
{
	MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

	note.name = note.name ? pstrdup(note.name) : NULL;
	noted = lappend(current_notes(),
					memcpy(palloc(sizeof(SlNote)), &note, sizeof(SlNote)));
	noted_in = MyLocalXid;
	MemoryContextSwitchTo(caller);
}

/* The server would forget the rows that wait for a number at commit. */
static void
before_trigger_goes(const SlTrigger *trigger)
{
	if (TRIGGER_FOR_AFTER(trigger->type) &&
		AfterTriggerPendingOnRel(trigger->table))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_IN_USE),
			errmsg(
				"cannot end the numbering of table \"%s\" because it has pending trigger events",
				get_rel_name(trigger->table)),
			errhint("Run SET CONSTRAINTS ALL IMMEDIATE first."));
	if (!OidIsValid(trigger->parent) && list_length(trigger->arguments) >= 2)
		add_note((SlNote){{TriggerRelationId, trigger->table},
						  false,
						  lsecond(trigger->arguments)});
}

/*
 * To be called for what the object access hook reports.  The change is not yet
 * visible then, so a column still has its old name.
 */
void
sl_note_object(ObjectAccessType access, Oid classid, Oid oid, int subid)
{
	const SlTrigger *trigger;

	if (access == OAT_DROP && classid == TriggerRelationId)
	{
		if ((trigger = sl_read_trigger(oid)) != NULL &&
			trigger->kind == SL_ISSUE_NUMBER)
			before_trigger_goes(trigger);
	}
	else if (concerns_us(access, classid, oid, subid))
		add_note((SlNote){{classid, oid, subid},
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
	sl_validate_new_trigger(trigger);
	if (!OidIsValid(trigger->parent))
		sl_hide_counters(sequence);
	if (trigger->kind == SL_KEEP_NUMBER && TRIGGER_FOR_BEFORE(trigger->type))
		sl_count_stored_numbers(sequence, trigger->table);
}

/*
 * Dropping a column or function of a condition with CASCADE takes the trigger
 * that numbers rows, and leaves a table that only seems to be numbered.
 */
static void
trigger_dropped(const SlNote *note)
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

void
sl_hide_counters_of(Oid table)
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
		{
			sl_rename_sequence_in(trigger);
			sl_validate_trigger_sequence(trigger);
		}
	}
}

/* A column has been renamed or dropped, or has a new type or default. */
static void
column_changed(const SlNote *note)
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
				trigger->kind == SL_NUMBER_ROWS ?
					errhint(
						"Drop %s first.",
						getObjectDescription(
							&(ObjectAddress){TriggerRelationId, trigger->oid},
							false)) :
					errhint(
						"Drop its sequence with CASCADE first, and call seqlocal.add_numbering again afterwards."));
		if (strcmp(NameStr(column.attname), note->name) != 0)
			sl_rename_column_in(trigger, note->name, NameStr(column.attname));
		else
			sl_validate_trigger_columns(trigger);
	}
}

static void
follow_note(const SlNote *note)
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
		sl_hide_counters_of(oid);
	}
	else if (get_rel_relkind(oid) == RELKIND_RELATION)
		table_created(oid);
}

int
sl_count_notes(void)
{
	return list_length(current_notes());
}

/*
 * Removes and returns the notes of a command, given how many there were before
 * it.  The earlier ones are of commands that have called it, and are not
 * complete yet.
 */
List *
sl_take_notes(int earlier)
{
	List *notes = list_copy_tail(current_notes(), earlier);

	noted = list_truncate(current_notes(), earlier);
	return notes;
}

/* Sees to the objects that were noted, now that their changes are complete. */
void
sl_follow_notes(List *notes)
{
	ListCell *cell;

	if (notes == NIL || (!IsBinaryUpgrade && !sl_extension_installed()))
		return;
	foreach(cell, notes)
	{
		CommandCounterIncrement();
		follow_note(lfirst(cell));
	}
	list_free_deep(notes);
}
