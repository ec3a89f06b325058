/*-------------------------------------------------------------------------
 *
 * conversion.c
 *	  The identities of a local table that Citus begins to manage
 *
 * Citus drops the table's identities, renames it to be a shard, and creates
 * another in its place.  That one's sequences would have the default method,
 * and begin at their START.  So we give them the method and the position that
 * the old ones had, before anything can draw.  A builtin sequence is left to
 * Citus.
 *
 * This mirrors its CreateCitusLocalTable.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/ddl/label.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/state.h"
#include "core/page/position.h"
#include "features/citus/conversion.h"
#include "features/citus/coordinator.h"
#include "features/citus/labels.h"
#include "features/citus/metadata.h"
#include "lib/compat.h"
#include "lib/lock.h"

/* An identity that this transaction has dropped */
typedef struct Identity
{
	Oid table;
	Oid sequence;
	NameData table_name;
	NameData column_name;
	NameData sequence_name;
	NameData method;
	SlPosition position;
} Identity;

static List *dropped;
static LocalTransactionId dropped_in = InvalidLocalTransactionId;
static bool is_converting = false;

/*
 * To be called before ALTER TABLE.  Citus has locked the table, and keeps its
 * command from the other nodes.
 */
void
sl_citus_note_identity(const AlterTableStmt *stmt)
{
	const AlterTableCmd *command = linitial(stmt->cmds);
	Identity identity = {0};
	MemoryContext caller;

	if (command->subtype != AT_DropIdentity ||
		sl_citus_is_on("citus.enable_ddl_propagation") ||
		!sl_extension_installed())
		return;
	identity.table = RangeVarGetRelid(stmt->relation, NoLock, true);
	if (!sl_holds_lock(identity.table, AccessExclusiveLock, false))
		return;
	identity.sequence = sl_citus_sequence_of(
		identity.table, get_attnum(identity.table, command->name));
	if (!OidIsValid(identity.sequence) ||
		!object_ownercheck(RelationRelationId, identity.sequence, GetUserId()))
		return;

	LockRelationOid(identity.sequence, AccessExclusiveLock);
	sl_release(identity.sequence);
	if (!sl_peek_position(identity.sequence, true, &identity.position))
		return;
	namestrcpy(&identity.table_name, get_rel_name(identity.table));
	namestrcpy(&identity.column_name, command->name);
	namestrcpy(&identity.sequence_name, get_rel_name(identity.sequence));
	namestrcpy(&identity.method, sl_sequence_method(identity.sequence));

	caller = MemoryContextSwitchTo(TopTransactionContext);
	dropped =
		lappend(dropped_in == MyLocalXid ? dropped : NIL,
				memcpy(palloc(sizeof(Identity)), &identity, sizeof(Identity)));
	dropped_in = MyLocalXid;
	MemoryContextSwitchTo(caller);
}

/* Returns the identities whose table is to be replaced, and forgets them. */
static List *
take_identities(const RangeVar *name)
{
	List *taken = NIL;
	ListCell *cell;

	foreach(cell, dropped_in == MyLocalXid ? dropped : NIL)
	{
		Identity *identity = lfirst(cell);

		/* The table must still be there, and the drop not rolled back. */
		if (strcmp(name->relname, NameStr(identity->table_name)) == 0 &&
			name->schemaname != NULL &&
			get_rel_name(identity->table) != NULL &&
			get_rel_name(identity->sequence) == NULL &&
			get_rel_namespace(identity->table) ==
				get_namespace_oid(name->schemaname, true))
		{
			taken = lappend(taken, identity);
			dropped = foreach_delete_current(dropped, cell);
		}
	}
	return taken;
}

static void
restore_identity(const Identity *identity, Oid table)
{
	const char *method = NameStr(identity->method);
	Oid sequence = sl_citus_sequence_of(
		table, get_attnum(table, NameStr(identity->column_name)));
	SlSequence seq;

	if (strcmp(method, SL_BUILTIN) == 0 || !OidIsValid(sequence) ||
		!object_ownercheck(RelationRelationId, sequence, GetUserId()))
		return;
	if (sl_store_for(sl_traits_of(method)) != NULL)
		sl_citus_report_store(NameStr(identity->table_name),
							  NameStr(identity->sequence_name), method);
	LockRelationOid(sequence, AccessExclusiveLock);
	sl_lock_and_read(&seq, sequence);
	sl_position_set(&seq, identity->position);
	sl_switch_method(sequence, method);
}

/* Runs a CREATE TABLE or CREATE FOREIGN TABLE. */
void
sl_citus_create_table(const SlUtility *call)
{
	const CreateStmt *stmt = (CreateStmt *) call->pstmt->utilityStmt;
	const RangeVar *name = stmt->relation;
	List *identities = stmt->if_not_exists ? NIL : take_identities(name);
	bool was_converting = is_converting;
	ListCell *cell;

	is_converting = identities != NIL;
	PG_TRY();
	{
		sl_utility_run(call);
	}
	PG_FINALLY();
	{
		is_converting = was_converting;
	}
	PG_END_TRY();

	foreach(cell, identities)
	{
		CommandCounterIncrement();
		restore_identity(lfirst(cell), RangeVarGetRelid(name, NoLock, false));
	}
}

/* Is a table being created whose sequences must not get the default method? */
bool
sl_citus_is_converting(void)
{
	return is_converting;
}
