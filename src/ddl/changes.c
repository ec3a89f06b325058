/*-------------------------------------------------------------------------
 *
 * changes.c
 *	  Finding the columns and sequences that a command on tables has changed
 *
 * A command on one table can reach others, by inheritance or CASCADE, and its
 * names may mean something else afterwards.  So we note what the server
 * reports while the command runs, and have the methods validate that at its
 * end, when the changes are complete and visible.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "utils/syscache.h"

#include "compat.h"
#include "ddl/changes.h"
#include "ddl/validate.h"
#include "dispatch/registry.h"

typedef enum ChangeKind
{
	COLUMNS, /* of a table: one, or all if attnum is zero */
	CONSTRAINT,
	TRUNCATION
} ChangeKind;

typedef struct Change
{
	ChangeKind kind;
	Oid oid;
	int16 attnum;
} Change;

typedef struct Notes
{
	MemoryContext context;
	List *changes;
} Notes;

/* Those of the innermost command that we are watching, if any */
static Notes *command_notes = NULL;

static void
validate_table(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	int16 columns;

	if (!HeapTupleIsValid(tuple))
		return;
	columns = ((Form_pg_class) GETSTRUCT(tuple))->relnatts;
	ReleaseSysCache(tuple);

	for (int16 attnum = 1; attnum <= columns; attnum++)
		sl_validate_column(table, attnum);
}

static void
validate_constraint(Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		return;
	form = (Form_pg_constraint) GETSTRUCT(tuple);

	/* The copies that the server makes for partitions add nothing. */
	if (form->contype == CONSTRAINT_FOREIGN && !OidIsValid(form->conparentid))
		validate_table(form->conrelid);
	ReleaseSysCache(tuple);
}

static void
validate_owned(Oid table)
{
	ListCell *cell;

	foreach(cell, getOwnedSequences(table))
		sl_validate_if_restarted(lfirst_oid(cell));
}

static void
validate_changes(const List *changes)
{
	ListCell *cell;

	if (changes == NIL || IsBinaryUpgrade || !sl_extension_installed())
		return;
	CommandCounterIncrement();
	foreach(cell, changes)
	{
		const Change *change = lfirst(cell);

		if (change->kind == TRUNCATION)
			validate_owned(change->oid);
		else if (change->kind == CONSTRAINT)
			validate_constraint(change->oid);
		else if (change->attnum == 0)
			validate_table(change->oid);
		else
			sl_validate_column(change->oid, change->attnum);
	}
}

void
sl_run_and_validate(const SlUtility *call, void (*run)(const SlUtility *call))
{
	Notes *outer = command_notes;

	/* This context outlasts the commits of DETACH PARTITION CONCURRENTLY. */
	Notes notes = {.context = CurrentMemoryContext};

	PG_TRY();
	{
		command_notes = &notes;
		run(call);
	}
	PG_FINALLY();
	{
		command_notes = outer;
	}
	PG_END_TRY();
	validate_changes(notes.changes);
}

static void
note(Change change)
{
	MemoryContext caller = MemoryContextSwitchTo(command_notes->context);
	Change *copy = palloc(sizeof(Change));

	*copy = change;
	command_notes->changes = lappend(command_notes->changes, copy);
	MemoryContextSwitchTo(caller);
}

/* The column's domain may have a default, which now takes over. */
static void
note_dropped_default(Oid oid)
{
	ObjectAddress column = GetAttrDefaultColumnAddress(oid);

	note((Change){COLUMNS, column.objectId, column.objectSubId});
}

/*
 * Takes what the object access hook reports.  For a new default and for a link
 * to a parent table, the OID that it gives is the table's.
 */
void
sl_note_change(ObjectAccessType access, Oid classid, Oid oid, int subid)
{
	bool created = access == OAT_POST_CREATE;
	bool altered = access == OAT_POST_ALTER;

	if (command_notes == NULL)
		return;
	if (access == OAT_TRUNCATE)
		note((Change){TRUNCATION, oid});
	else if (access == OAT_DROP && classid == AttrDefaultRelationId)
		note_dropped_default(oid);
	else if (created && classid == ConstraintRelationId)
		note((Change){CONSTRAINT, oid});
	else if ((created && classid == AttrDefaultRelationId) ||
			 (altered && classid == InheritsRelationId) ||
			 (classid == RelationRelationId &&
			  (created || (altered && subid > 0))))
		note((Change){COLUMNS, oid, subid});
}
