/*-------------------------------------------------------------------------
 *
 * link.c
 *	  Tying the table of counters to its sequence
 *
 * A sequence finds the table by its name, which is all that a dump preserves.
 * We also record a dependency, so that DROP SEQUENCE knows of the table, and
 * so that we can find it when the sequence gets another name, schema or owner.
 *
 * The table stays if the sequence gets another method, so that no counter is
 * lost.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "commands/extension.h"
#include "commands/tablecmds.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/ddl/label.h"
#include "features/gapless/binding.h"
#include "features/gapless/counter_rows.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/link.h"
#include "features/gapless/position.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/lock.h"
#include "lib/run.h"

PG_FUNCTION_INFO_V1(seqlocal_adopt_tables);

/* Tables that this session's labels have made, in what may be a restore */
static List *provisional = NIL;

static void
record_table(Oid sequence, Oid table)
{
	ObjectAddress dependent = {RelationRelationId, table};
	ObjectAddress referenced = {RelationRelationId, sequence};

	recordDependencyOn(&dependent, &referenced, DEPENDENCY_AUTO);
	CommandCounterIncrement();
}

/* Only a sequence's owner may write its counters.  Others may keep SELECT. */
void
sl_revoke_writes(Oid table)
{
	HeapTuple tuple = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(table));
	bool isnull = true;
	Datum datum =
		tuple ? SysCacheGetAttr(RELOID, tuple, Anum_pg_class_relacl, &isnull) :
				0;
	Acl *acl = isnull ? NULL : DatumGetAclP(datum);

	for (int i = 0; acl != NULL && i < ACL_NUM(acl); i++)
	{
		AclItem item = ACL_DAT(acl)[i];

		if (item.ai_grantee != sl_relation_owner(table) &&
			(ACLITEM_GET_PRIVS(item) & ~ACL_SELECT) != 0)
			sl_run_command(psprintf("REVOKE " SL_PRIVILEGES_BUT_SELECT
									" ON %s FROM %s CASCADE",
									sl_relation_name(table),
									item.ai_grantee == ACL_ID_PUBLIC ?
										"PUBLIC" :
										quote_identifier(GetUserNameFromId(
											item.ai_grantee, false))));
	}
}

static void
run_command(void *command)
{
	sl_run_command(command);
}

/*
 * If a sequence's rows are under row security, so must its counters be, or
 * SELECT on them would show each tenant the others' counts.  They get no
 * policy.  Whoever may dump the rows can still dump them.
 */
void
sl_hide_counters(Oid sequence)
{
	Oid table = sl_linked_table(sequence);
	FormData_pg_class counters;
	FormData_pg_class rows;
	bool is_needed = false;
	bool is_forced = false;
	ListCell *cell;

	if (IsBinaryUpgrade || !sl_read_class(table, &counters))
		return;
	foreach(cell, sl_binding_of(sequence)->guarded)
	{
		if (!sl_read_class(lfirst_oid(cell), &rows))
			continue;
		is_forced |= rows.relforcerowsecurity &&
					 !counters.relforcerowsecurity &&
					 rows.relowner == counters.relowner;
		is_needed |= is_forced || !counters.relrowsecurity;
	}
	if (is_needed)
		sl_run_as(counters.relowner, run_command,
				  psprintf("ALTER TABLE %s ENABLE ROW LEVEL SECURITY%s",
						   sl_relation_name(table),
						   is_forced ? ", FORCE ROW LEVEL SECURITY" : ""));
}

/* The sequence that a table is recorded for, or InvalidOid */
static Oid
linked_sequence(Oid table)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(RelationRelationId, table))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->refclassid == RelationRelationId &&
			get_rel_relkind(row->refobjid) == RELKIND_SEQUENCE)
			return row->refobjid;
	}
	return InvalidOid;
}

/*
 * Returns the table that may be recorded as a sequence's, or InvalidOid.
 *
 * Neither may be tied already: two long names can have the same short form, so
 * the table may be another sequence's.  It must have the sequence's owner,
 * except that in a restore it still belongs to the restoring role.
 */
static Oid
untied_table(Oid sequence, bool in_restore)
{
	Oid table = sl_find_counter_table(sequence);
	Oid owner;

	if (!OidIsValid(table) || OidIsValid(linked_sequence(table)) ||
		OidIsValid(sl_linked_table(sequence)))
		return InvalidOid;
	owner = sl_relation_owner(table);
	if (owner == sl_relation_owner(sequence) ||
		(in_restore && owner == GetUserId() &&
		 has_privs_of_role(owner, sl_relation_owner(sequence))))
		return table;
	return InvalidOid;
}

/*
 * Records the table that has a sequence's name, if it fits.  As everywhere,
 * the sequence is locked before its table, but not for a stranger's table.
 */
bool
sl_adopt_table(Oid sequence, bool in_restore)
{
	Oid table = untied_table(sequence, in_restore);
	Relation rel;
	bool fits;

	if (!OidIsValid(table))
		return false;
	LockRelationOid(sequence, AccessShareLock);
	if ((rel = try_relation_open(table, AccessShareLock)) == NULL)
		return false;
	fits = untied_table(sequence, in_restore) == table &&
		   sl_is_counter_table(rel) &&
		   rel->rd_rel->relpersistence != RELPERSISTENCE_UNLOGGED;
	relation_close(rel, NoLock);
	if (!fits)
		return false;
	record_table(sequence, table);
	sl_revoke_writes(table);
	sl_hide_counters(sequence);
	return true;
}

/*
 * Nobody has recorded the tables that were restored before the extension, so
 * its scripts call this.  So it also ties the triggers that were made without
 * the library, and hides the counters of an earlier release.  The tables are
 * the user's: the server must not take their privileges for those of the
 * extension's own objects.
 */
Datum
seqlocal_adopt_tables(PG_FUNCTION_ARGS)
{
	bool in_script = creating_extension;
	List *untied = NIL;
	ListCell *cell;

	foreach(cell, sl_sequences_in(InvalidOid))
	{
		if (OidIsValid(untied_table(lfirst_oid(cell), false)))
			untied = lappend_oid(untied, lfirst_oid(cell));
	}

	/* This closes no cycle of waits.  If it gives up, we queue after all. */
	(void) sl_lock_sequences(untied, AccessShareLock);

	/* After an error, the server's script runner clears this anyway. */
	creating_extension = false;
	foreach(cell, untied)
		(void) sl_adopt_table(lfirst_oid(cell), false);
	foreach(cell, sl_all_triggers())
	{
		(void) sl_tie_trigger(lfirst(cell));
		sl_rename_sequence_in(lfirst(cell));
	}
	foreach(cell, sl_sequences_in(InvalidOid))
	{
		if (OidIsValid(sl_find_counter_table(lfirst_oid(cell))))
			sl_hide_counters(lfirst_oid(cell));
	}
	creating_extension = in_script;
	PG_RETURN_VOID();
}

/* Gives a table the name, schema and owner that its sequence calls for. */
void
sl_follow_sequence(Oid sequence, Oid table)
{
	Oid schema = get_rel_namespace(sequence);
	const char *name = sl_counter_table_name(sequence);
	Relation rel;

	if (sl_find_counter_table(sequence) == table &&
		sl_relation_owner(table) == sl_relation_owner(sequence))
		return;
	rel = relation_open(table, AccessExclusiveLock);
	if (RelationGetNamespace(rel) != schema)
		AlterTableNamespaceInternal(rel, RelationGetNamespace(rel), schema,
									new_object_addresses());
	relation_close(rel, NoLock);
	CommandCounterIncrement();
	if (strcmp(get_rel_name(table), name) != 0)
		RenameRelationInternal(table, name, true, false);
	CommandCounterIncrement();
	ATExecChangeOwner(table, sl_relation_owner(sequence), true,
					  AccessExclusiveLock);
	CommandCounterIncrement();
}

/* Is this pg_dump's script?  A migration does not empty the search_path. */
bool
sl_is_dump(void)
{
	return sl_is_restoring() && namespace_search_path[0] == '\0';
}

/*
 * Each commit leaves an old version of a row, and clearing those away takes
 * time for every row of the page.  So pages get few rows.
 */
static void
create_table(Oid sequence, bool is_provisional)
{
	Oid table;

	/* Another sequence's table may have the name, and must not make way. */
	provisional =
		list_delete_oid(provisional, sl_find_counter_table(sequence));
	sl_run_command(
		psprintf("CREATE TABLE %s (" SL_COUNTERS_COLUMNS
				 ") USING heap WITH (fillfactor = 20)",
				 quote_qualified_identifier(
					 get_namespace_name_or_temp(get_rel_namespace(sequence)),
					 sl_counter_table_name(sequence))));
	table = sl_find_counter_table(sequence);
	sl_revoke_writes(table);
	if (!OidIsValid(sl_linked_table(sequence)))
		record_table(sequence, table);
	if (is_provisional)
	{
		MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);

		provisional = lappend_oid(provisional, table);
		MemoryContextSwitchTo(caller);
	}
}

/*
 * Readies a sequence that is getting a method with counters, or that has it
 * already.
 *
 * A dump creates the table after the label.  If it does not, the counters were
 * left out of it, and an empty table would start scopes over.  So a dump's
 * label creates none.  A table that replaces a lost one says so in a row.
 */
void
sl_attach_counters(Oid sequence, bool by_label, bool had_method)
{
	bool may_create = !by_label || !sl_is_dump();
	SlPosition position;

	if (!OidIsValid(sl_linked_table(sequence)) &&
		!sl_adopt_table(sequence, sl_is_restoring()) && may_create)
	{
		create_table(sequence, by_label && sl_is_restoring());
		if (had_method)
			sl_mark_scopes_lost(sequence);
	}
	if (OidIsValid(sl_linked_table(sequence)) && may_create)
		sl_follow_sequence(sequence, sl_linked_table(sequence));
	sl_hide_counters(sequence);
	(void) sl_adopt_position(sequence, false, &position);
	sl_refresh_counter(sequence);
}

/*
 * To be called before a table is created.  A migration that was made from a
 * dump labels a sequence, which gives it a table, and then creates that table
 * itself.  Ours makes way, unless a counter has ever been written to it.
 *
 * Returns the sequence whose table was dropped, or InvalidOid.
 */
Oid
sl_make_way_for(const CreateStmt *stmt)
{
	const char *name;
	Oid schema;
	Oid table;
	Oid sequence;
	Relation rel;
	bool is_unused;

	if (provisional == NIL || XactReadOnly)
		return InvalidOid;
	name = stmt->relation->relname;
	schema = RangeVarGetCreationNamespace(stmt->relation);
	table = get_relname_relid(name, schema);
	if (!list_member_oid(provisional, table) ||
		!OidIsValid(sequence = linked_sequence(table)) ||
		!object_ownercheck(RelationRelationId, table, GetUserId()))
		return InvalidOid;
	LockRelationOid(sequence, AccessShareLock);
	if (table != get_relname_relid(name, schema) ||
		(rel = try_relation_open(table, AccessExclusiveLock)) == NULL)
		return InvalidOid;
	is_unused =
		sl_is_counter_table(rel) && RelationGetNumberOfBlocks(rel) == 0;
	relation_close(rel, is_unused ? NoLock : AccessExclusiveLock);
	if (!is_unused)
		return InvalidOid;
	sl_run_command(psprintf("DROP TABLE %s", sl_relation_name(table)));
	return sequence;
}
