/*-------------------------------------------------------------------------
 *
 * ddl.c
 *	  What happens before and after the commands that affect sequences
 *
 * Commands that give a sequence new storage copy its position and leave the
 * old storage to come back on rollback.  So this backend's cached values are
 * released first, and both positions are what a builtin sequence's would be.
 * Other backends learn of the change from the relcache invalidation.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "catalog/pg_database.h"
#include "catalog/pg_namespace.h"
#include "commands/tablecmds.h"
#include "nodes/makefuncs.h"
#include "parser/parse_type.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"

#include "core/ddl/alter.h"
#include "core/ddl/changes.h"
#include "core/ddl/create.h"
#include "core/ddl/ddl.h"
#include "core/ddl/grants.h"
#include "core/ddl/label.h"
#include "core/ddl/validate.h"
#include "core/dispatch/info.h"
#include "core/dispatch/lookup.h"
#include "core/dispatch/shared_labels.h"
#include "core/dispatch/state.h"
#include "core/dispatch/store.h"
#include "core/routing/arguments.h"
#include "core/routing/targets.h"
#include "lib/lock.h"

/*
 * A table takes its sequences along when it becomes logged or unlogged. Before
 * 15.8 and 16.4, the server gives them new storage without keeping draws out,
 * so values drawn meanwhile would be drawn again.
 */
static void
lock_owned_sequences(AlterTableStmt *stmt)
{
	Oid table = AlterTableLookupRelation(stmt, AccessExclusiveLock);
	char wanted = sl_has_subcommand((Node *) stmt, AT_SetLogged) ?
					  RELPERSISTENCE_PERMANENT :
					  RELPERSISTENCE_UNLOGGED;
	ListCell *cell;

	if (!OidIsValid(table) || get_rel_persistence(table) == wanted)
		return;
	foreach(cell, getOwnedSequences(table))
	{
		if (sl_is_labelled(lfirst_oid(cell)))
			LockRelationOid(lfirst_oid(cell), AccessExclusiveLock);
	}
}

/* Runs ALTER TABLE, and the forms of ALTER SEQUENCE that share its grammar. */
static void
alter_relation(SlUtility *call)
{
	AlterTableStmt *stmt = (AlterTableStmt *) call->pstmt->utilityStmt;

	if (sl_has_subcommand((Node *) stmt, AT_SetLogged) ||
		sl_has_subcommand((Node *) stmt, AT_SetUnLogged))
	{
		if (!XactReadOnly && sl_extension_installed())
			lock_owned_sequences(stmt);
		sl_release_all();
	}
	if (stmt->objtype == OBJECT_SEQUENCE &&
		sl_has_subcommand((Node *) stmt, AT_SetAccessMethod))
		sl_set_access_method(call);
	sl_run_and_validate(call, sl_utility_run);
}

/* A new default may tie all the domain's columns to a sequence. */
static void
alter_domain(const SlUtility *call)
{
	const AlterDomainStmt *stmt = (AlterDomainStmt *) call->pstmt->utilityStmt;

	sl_utility_run(call);
	if (stmt->def != NULL && sl_extension_installed())
	{
		CommandCounterIncrement();
		sl_validate_domain(
			typenameTypeId(NULL, makeTypeNameFromNameList(stmt->typeName)));
	}
}

static bool
has_option(const AlterSeqStmt *stmt, const char *name)
{
	ListCell *cell;

	foreach(cell, stmt->options)
	{
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return true;
	}
	return false;
}

static bool
changes_bounds(const AlterSeqStmt *stmt)
{
	return has_option(stmt, "as") || has_option(stmt, "maxvalue") ||
		   has_option(stmt, "minvalue");
}

/*
 * The server refuses bounds that the position lies outside of before the
 * method has a say, and in terms of a RESTART that the user did not write.
 */
static void
explain_position(void *method)
{
	if (geterrcode() == ERRCODE_INVALID_PARAMETER_VALUE)
		errhint("Access method \"%s\" chooses the sequence's position. Keep "
				"the type and bounds wide enough for it, or give the sequence "
				"another access method.",
				(const char *) method);
}

/* Runs an ALTER SEQUENCE with options, and has the method approve of them. */
static void
alter_sequence(const SlUtility *call)
{
	const AlterSeqStmt *stmt = (AlterSeqStmt *) call->pstmt->utilityStmt;
	ErrorContextCallback hint = {error_context_stack, explain_position};
	Oid relid = InvalidOid;

	/*
	 * The sequence is looked up and locked as the server is about to, so that
	 * the name cannot pass to another one in between.
	 */
	if (!XactReadOnly && !IsInParallelMode() && sl_extension_installed())
		relid = RangeVarGetRelidExtended(stmt->sequence, SL_ALTER_LOCK,
										 RVR_MISSING_OK,
										 RangeVarCallbackOwnsRelation, NULL);
	sl_release(relid);
	if (get_rel_relkind(relid) == RELKIND_SEQUENCE)
		sl_before_alter(relid);
	if (OidIsValid(relid) && changes_bounds(stmt) && !IsBinaryUpgrade &&
		sl_corrects_positions(sl_traits_of(sl_sequence_method(relid))))
	{
		hint.arg = unconstify(char *, sl_sequence_method(relid));
		error_context_stack = &hint;
	}
	sl_utility_run(call);
	error_context_stack = hint.previous;

	if (get_rel_relkind(relid) == RELKIND_SEQUENCE)
	{
		/* OWNED BY alone would send no invalidation. */
		CacheInvalidateRelcacheByRelid(relid);
		CommandCounterIncrement();
		sl_validate(sl_validator_of(relid), relid, SEQUENCE_AM_ALTER);
		sl_after_alter(relid, has_option(stmt, "restart"));
	}
}

/*
 * The server would take a weaker lock than a switch needs, and waiting for the
 * stronger one while we hold that could close a cycle.
 */
static void
label_object(const SlUtility *call)
{
	const SecLabelStmt *stmt = (SecLabelStmt *) call->pstmt->utilityStmt;

	if (stmt->objtype == OBJECT_SEQUENCE &&
		(stmt->provider == NULL || strcmp(stmt->provider, SL_NAME) == 0) &&
		!XactReadOnly && !IsInParallelMode())
		(void) RangeVarGetRelidExtended(
			makeRangeVarFromNameList((List *) stmt->object), SL_ALTER_LOCK,
			RVR_MISSING_OK, RangeVarCallbackOwnsRelation, NULL);
	sl_utility_run(call);
}

/* The server forgets its sequences at DISCARD, and so do we. */
static void
discard(const SlUtility *call)
{
	DiscardMode target = ((DiscardStmt *) call->pstmt->utilityStmt)->target;

	sl_utility_run(call);
	if (target == DISCARD_ALL || target == DISCARD_SEQUENCES)
		sl_remove_all_entries();
}

static void
truncate_tables(const SlUtility *call)
{
	if (((TruncateStmt *) call->pstmt->utilityStmt)->restart_seqs)
		sl_release_all();
	sl_run_and_validate(call, sl_utility_run);
}

/* The library finds the extension by the names of its schemas. */
static void
check_rename(const RenameStmt *stmt)
{
	if (stmt->renameType == OBJECT_SCHEMA && sl_extension_installed() &&
		(strcmp(stmt->subname, SL_NAME) == 0 ||
		 get_namespace_oid(stmt->subname, false) == sl_target_schema()))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot rename the schema of extension \"%s\"", SL_NAME));
}

/* Runs any utility command. */
void
sl_run_ddl(SlUtility *call)
{
	Node *stmt = call->pstmt->utilityStmt;

	switch (nodeTag(stmt))
	{
		case T_CreateSeqStmt:
			sl_create_sequence(call);
			break;
		case T_AlterSeqStmt:
			alter_sequence(call);
			break;
		case T_CreateStmt:
		case T_CreateForeignTableStmt:
			sl_run_and_validate(call, sl_create_table);
			break;
		case T_CreateTableAsStmt:
			sl_run_and_validate(call, sl_route_execute);
			break;
		case T_GrantStmt:
			sl_run_grant(call);
			break;
		case T_AlterTableStmt:
			alter_relation(call);
			break;
		case T_AlterDomainStmt:
			alter_domain(call);
			break;
		case T_SecLabelStmt:
			label_object(call);
			break;
		case T_DiscardStmt:
			discard(call);
			break;
		case T_RenameStmt:
			check_rename((RenameStmt *) stmt);
			sl_utility_run(call);
			break;
		case T_TruncateStmt:
			truncate_tables(call);
			break;
		default:
			sl_utility_run(call);
			break;
	}
}

/*
 * A method's sequences become builtin when its handler is dropped.  Our own
 * go only with the extension, and then no label may be left behind, since
 * without the library it could be neither restored nor removed.
 */
static void
drop_function(Oid function)
{
	const char *method = sl_method_of_handler(function);

	if (method == NULL)
		return;
	sl_remove_labels(strcmp(method, SL_NAME) == 0 ? NULL : method);

	/* This resets the plan cache, also of plans made before a rollback. */
	CacheInvalidateCatalog(NamespaceRelationId);
}

/* Called before the sequence goes, by a command that may still roll back */
static void
drop_sequence(Oid relid)
{
	sl_release(relid); /* in case of rollback */
	sl_stats_forget(relid);
	sl_label_will_change(relid);
	sl_call_drop_callback(relid);
}

/* To be called for what the object access hook reports */
void
sl_note_object_change(ObjectAccessType access, Oid classid, Oid oid, int subid)
{
	bool is_relation = classid == RelationRelationId && subid == 0;

	sl_note_change(access, classid, oid, subid);
	if (access == OAT_POST_CREATE && is_relation)
		sl_note_new_relation(oid);
	else if (access == OAT_POST_CREATE && classid == DatabaseRelationId)
		sl_forget_labels_of(oid);
	else if (access != OAT_DROP)
		return;
	else if (classid == ProcedureRelationId)
		drop_function(oid);
	else if (classid == DatabaseRelationId)
		sl_stats_forget_database(oid);
	else if (is_relation && get_rel_relkind(oid) == RELKIND_SEQUENCE)
		drop_sequence(oid);
}

void
sl_ddl_init(void)
{
	sl_label_init();
	sl_create_init();
}
