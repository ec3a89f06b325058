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
 * A command may report thousands of partitions, and most concern no sequence
 * at all.  So we note only what can change which values a column must hold.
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
#include "commands/sequence.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/columns/defaults.h"
#include "core/columns/feeds.h"
#include "core/ddl/changes.h"
#include "core/ddl/validate.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* What the server has reported during one command */
typedef struct Notes
{
	MemoryContext context;
	bool changes_types; /* does the command alter any column's type? */
	bool has_renewed;	/* see sl_before_unrouted_draw */
	List *columns;		/* of SlColumnId */
	List *new_columns;	/* likewise */
	List *constraints;
	List *truncated;
} Notes;

/* Those of the innermost command that we are watching, if any */
static Notes *command_notes = NULL;

static List *
add_column(List *ids, Oid relid, int16 attnum)
{
	SlColumnId *id = palloc(sizeof(SlColumnId));

	*id = (SlColumnId){relid, attnum};
	return lappend(ids, id);
}

/*
 * Adds the table of a new foreign key.  The copies that the server makes of
 * the key for partitions add nothing.
 */
static List *
add_if_foreign_key(List *ids, Oid constraint)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;

	if (!HeapTupleIsValid(tuple))
		return ids;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	if (form->contype == CONSTRAINT_FOREIGN && !OidIsValid(form->conparentid))
		ids = add_column(ids, form->conrelid, 0);
	ReleaseSysCache(tuple);
	return ids;
}

/* Returns the columns to validate, as a list of SlColumnId. */
static List *
changed_columns(const Notes *notes)
{
	List *ids = list_copy(notes->columns);
	ListCell *cell;

	/* A column that a child merely inherits is checked with its parent's. */
	foreach(cell, notes->new_columns)
	{
		SlColumnId *id = lfirst(cell);
		FormData_pg_attribute attribute;

		if (sl_read_attribute(id->relid, id->attnum, &attribute) &&
			attribute.attislocal)
			ids = lappend(ids, id);
	}
	foreach(cell, notes->constraints)
		ids = add_if_foreign_key(ids, lfirst_oid(cell));
	return ids;
}

/* The sequences with a store that the command's new columns draw from */
static List *
stored_sequences(const Notes *notes)
{
	List *sequences = NIL;
	ListCell *column;
	ListCell *cell;

	foreach(column, notes->new_columns)
	{
		const SlColumnId *id = lfirst(column);
		FormData_pg_attribute attribute;

		if (!sl_read_attribute(id->relid, id->attnum, &attribute) ||
			!attribute.attislocal)
			continue;
		foreach(cell, sl_sequences_of_column(id->relid, id->attnum))
		{
			if (sl_store_of(lfirst_oid(cell)) != NULL)
				sequences =
					list_append_unique_oid(sequences, lfirst_oid(cell));
		}
	}
	return sequences;
}

/*
 * To be called when the server sets up a call of its own nextval.  If that is
 * to fill a new column from a sequence with a store, a rollback must undo the
 * draws.  It does if the sequence has new storage.  A role that may not draw
 * must not get to lock it.
 */
void
sl_before_unrouted_draw(void)
{
	ListCell *cell;

	if (command_notes == NULL || command_notes->has_renewed)
		return;
	command_notes->has_renewed = true;
	foreach(cell, stored_sequences(command_notes))
	{
		if (pg_class_aclcheck(lfirst_oid(cell), GetUserId(),
							  ACL_USAGE | ACL_UPDATE) != ACLCHECK_OK)
			continue;
		LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
		sl_before_alter(lfirst_oid(cell));
		SequenceChangePersistence(lfirst_oid(cell),
								  get_rel_persistence(lfirst_oid(cell)));
		CommandCounterIncrement();
	}
}

static void
validate_changes(const Notes *notes)
{
	MemoryContext caller;
	MemoryContext own;
	ListCell *table;
	ListCell *sequence;

	if ((notes->columns == NIL && notes->new_columns == NIL &&
		 notes->constraints == NIL && notes->truncated == NIL) ||
		IsBinaryUpgrade || !sl_extension_installed())
		return;

	CommandCounterIncrement();
	own = AllocSetContextCreate(CurrentMemoryContext, "seqlocal validation",
								ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(own);
	foreach(table, notes->truncated)
	{
		foreach(sequence, getOwnedSequences(lfirst_oid(table)))
			sl_validate_if_restarted(lfirst_oid(sequence));
	}
	foreach(sequence, stored_sequences(notes))
	{
		if (sl_holds_lock(lfirst_oid(sequence), AccessExclusiveLock, false))
			sl_after_alter(lfirst_oid(sequence), false);
	}
	sl_validate_columns(changed_columns(notes));
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(own);
}

/* Does an ALTER TABLE, or one of its kin, have such a subcommand? */
bool
sl_has_subcommand(const Node *stmt, AlterTableType type)
{
	ListCell *cell;

	if (!IsA(stmt, AlterTableStmt))
		return false;
	foreach(cell, ((const AlterTableStmt *) stmt)->cmds)
	{
		if (lfirst_node(AlterTableCmd, cell)->subtype == type)
			return true;
	}
	return false;
}

/* Runs a command, and has the methods approve what it did to their columns. */
void
sl_run_and_validate(const SlUtility *call, void (*run)(const SlUtility *call))
{
	Notes *outer = command_notes;

	/* This context outlasts the commits of DETACH PARTITION CONCURRENTLY. */
	Notes notes = {.context = CurrentMemoryContext,
				   .changes_types = sl_has_subcommand(call->pstmt->utilityStmt,
													  AT_AlterColumnType)};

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
	validate_changes(&notes);
}

/*
 * Takes what the object access hook reports.  For a new default and for a link
 * to a parent table, the OID that it gives is the table's.
 */
void
sl_note_change(ObjectAccessType access, Oid classid, Oid oid, int subid)
{
	Notes *notes = command_notes;
	bool created = access == OAT_POST_CREATE;
	bool altered = access == OAT_POST_ALTER;
	MemoryContext caller;

	if (notes == NULL)
		return;
	caller = MemoryContextSwitchTo(notes->context);
	if (access == OAT_TRUNCATE)
		notes->truncated = lappend_oid(notes->truncated, oid);
	else if (access == OAT_DROP && classid == AttrDefaultRelationId)
	{
		/* The column's domain may have a default, which now takes over. */
		ObjectAddress column = GetAttrDefaultColumnAddress(oid);

		notes->columns =
			add_column(notes->columns, column.objectId, column.objectSubId);
	}
	else if (created && classid == ConstraintRelationId)
		notes->constraints = lappend_oid(notes->constraints, oid);
	else if (created && classid == RelationRelationId && subid > 0)
		notes->new_columns = add_column(notes->new_columns, oid, subid);
	else if ((created && classid == AttrDefaultRelationId) ||
			 (altered && classid == InheritsRelationId) ||
			 (classid == RelationRelationId &&
			  (created || (altered && subid > 0 && notes->changes_types))))
		notes->columns = add_column(notes->columns, oid, subid);
	MemoryContextSwitchTo(caller);
}
