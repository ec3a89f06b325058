/*-------------------------------------------------------------------------
 *
 * ddl.c
 *	  The table of counters and the triggers that go with a sequence
 *
 * Both find their sequence by name.  We also record a dependency, so that DROP
 * SEQUENCE knows of them, and so that we can find them when the sequence gets
 * another name, schema or owner.  A dump has no such dependencies, so they are
 * recorded whenever a command creates a table or a trigger that fits.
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
#include "catalog/pg_trigger.h"
#include "commands/tablecmds.h"
#include "executor/spi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "core/dispatch/registry.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/ddl.h"
#include "features/gapless/position.h"
#include "features/gapless/store.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* Of ObjectAddress: what the running commands have created or altered */
static List *noted = NIL;
static LocalTransactionId noted_in = InvalidLocalTransactionId;

static void
run(const char *command)
{
	SPI_connect();
	if (SPI_execute(command, false, 0) != SPI_OK_UTILITY)
		elog(ERROR, "could not run \"%s\"", command);
	SPI_finish();
	CommandCounterIncrement();
}

/* The table that is recorded as a sequence's, or InvalidOid */
static Oid
linked_table(Oid sequence)
{
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, sequence, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == RelationRelationId &&
			row->deptype == DEPENDENCY_AUTO &&
			get_rel_relkind(row->objid) == RELKIND_RELATION)
			return row->objid;
	}
	return InvalidOid;
}

static void
depend_on(Oid sequence, Oid classid, Oid oid, DependencyType type)
{
	ObjectAddress dependent = {classid, oid};
	ObjectAddress referenced = {RelationRelationId, sequence};

	recordDependencyOn(&dependent, &referenced, type);
	CommandCounterIncrement();
}

/* Only a sequence's owner may write its counters.  Others may keep SELECT. */
static void
revoke_writes(Oid table)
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
			run(psprintf("REVOKE " SL_PRIVILEGES_BUT_SELECT
						 " ON %s FROM %s CASCADE",
						 sl_relation_name(table),
						 item.ai_grantee == ACL_ID_PUBLIC ?
							 "PUBLIC" :
							 quote_identifier(
								 GetUserNameFromId(item.ai_grantee, false))));
	}
}

static bool
is_linked(Oid table)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(RelationRelationId, table))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->refclassid == RelationRelationId &&
			get_rel_relkind(row->refobjid) == RELKIND_SEQUENCE)
			return true;
	}
	return false;
}

/*
 * Records the table that has the right name, if it has the sequence's owner.
 * In a restore it still belongs to the restoring role.  Two long names can
 * have the same short form, so the table may be another sequence's.
 */
static bool
adopt_table(Oid sequence)
{
	Oid table = sl_find_counter_table(sequence);
	Oid owner = sl_relation_owner(table);
	Relation rel;
	bool fits;

	if (!OidIsValid(table) || is_linked(table) ||
		(owner != sl_relation_owner(sequence) &&
		 !(sl_is_restoring() && owner == GetUserId() &&
		   has_privs_of_role(owner, sl_relation_owner(sequence)))) ||
		(rel = try_relation_open(table, AccessShareLock)) == NULL)
		return false;
	fits = sl_is_counter_table(rel);
	relation_close(rel, NoLock);
	if (!fits)
		return false;
	depend_on(sequence, RelationRelationId, table, DEPENDENCY_AUTO);
	revoke_writes(table);
	return true;
}

/* Gives a table the name, schema and owner that its sequence calls for. */
static void
follow_sequence(Oid sequence, Oid table)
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

/*
 * Readies a sequence that is getting a method with counters.  A restore brings
 * its own table, perhaps later, and so must not have one created.
 *
 * Each commit leaves an old version of a row, and clearing those away takes
 * time for every row of the page.  So pages get few rows.
 */
void
sl_attach_counters(Oid sequence, bool may_create)
{
	SlPosition position;

	if (!OidIsValid(linked_table(sequence)) && !adopt_table(sequence) &&
		may_create)
	{
		run(psprintf(
			"CREATE TABLE %s (" SL_COUNTERS_COLUMNS
			") USING heap WITH (fillfactor = 20)",
			quote_qualified_identifier(
				get_namespace_name_or_temp(get_rel_namespace(sequence)),
				sl_counter_table_name(sequence))));
		revoke_writes(sl_find_counter_table(sequence));
		if (!OidIsValid(linked_table(sequence)))
			depend_on(sequence, RelationRelationId,
					  sl_find_counter_table(sequence), DEPENDENCY_AUTO);
	}
	if (OidIsValid(linked_table(sequence)) && may_create)
		follow_sequence(sequence, linked_table(sequence));
	(void) sl_adopt_position(sequence, false, &position);
	sl_refresh_counter(sequence);
}

/* To be called for what the object access hook reports */
void
sl_note_companion(ObjectAccessType access, Oid classid, Oid oid, int subid)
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
		if (sl_find_counter_table(lfirst_oid(cell)) == table &&
			!OidIsValid(linked_table(lfirst_oid(cell))))
			(void) adopt_table(lfirst_oid(cell));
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
		depend_on(sequence, TriggerRelationId, trigger, DEPENDENCY_NORMAL);
		sl_name_sequence_in(trigger, sequence);
	}
}

static void
sequence_altered(Oid sequence)
{
	Oid table = linked_table(sequence);
	SlNumbering numbering;
	ListCell *cell;

	if (!OidIsValid(table))
		return;
	follow_sequence(sequence, table);
	foreach(cell, sl_dependents(RelationRelationId, sequence, 0))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == TriggerRelationId &&
			sl_read_numbering(row->objid, &numbering))
			sl_name_sequence_in(row->objid, sequence);
	}
}

/* To be called after each command, when its changes are complete */
void
sl_update_companions(void)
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
 * To be called after a GRANT.  One on all tables of a schema is not meant to
 * let an application rewrite its counters.
 */
void
sl_close_counter_tables(const GrantStmt *stmt)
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

			if (OidIsValid(table) && table == linked_table(lfirst_oid(cell)))
				revoke_writes(table);
		}
	}
}
