/*-------------------------------------------------------------------------
 *
 * create.c
 *	  The access method of a new sequence
 *
 * The sequences of serial and identity columns come through here too, as
 * subcommands.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "commands/defrem.h"
#include "commands/extension.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/ddl/create.h"
#include "core/ddl/label.h"
#include "core/ddl/validate.h"
#include "core/dispatch/cluster.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "lib/catalog.h"

static char *default_access_method = NULL;

typedef struct Creation
{
	const char *method;
	Oid relid; /* once the sequence has been made */
} Creation;

/* The innermost CREATE SEQUENCE, if it has a method */
static Creation *creation = NULL;

/* One setting serves all databases, so it may name what another one has. */
static bool
check_default_access_method(char **value, void **extra, GucSource source)
{
	if ((*value)[0] == '\0' || strlen(*value) >= NAMEDATALEN)
	{
		GUC_check_errdetail("This is not the name of an access method.");
		return false;
	}
	if (source < PGC_S_INTERACTIVE || !IsTransactionState() ||
		!OidIsValid(MyDatabaseId) || IsInParallelMode() ||
		!sl_extension_installed() || sl_method_exists(*value))
		return true;

	if (source == PGC_S_TEST)
	{
		ereport(
			NOTICE, errcode(ERRCODE_UNDEFINED_OBJECT),
			errmsg("sequence access method \"%s\" does not exist", *value));
		return true;
	}
	GUC_check_errdetail("Sequence access method \"%s\" does not exist.",
						*value);
	GUC_check_errhint(SL_LIST_METHODS_HINT);
	return false;
}

void
sl_create_init(void)
{
	DefineCustomStringVariable("seqlocal.default_access_method",
							   "Sets the access method of new sequences.",
							   NULL, &default_access_method, SL_BUILTIN,
							   PGC_USERSET, 0, check_default_access_method,
							   NULL, NULL);
}

const char *
sl_default_access_method(void)
{
	return default_access_method;
}

/* The query string may hold any number of statements after this one. */
static int
statement_end(const SlUtility *call)
{
	if (call->pstmt->stmt_location >= 0 && call->pstmt->stmt_len > 0)
		return call->pstmt->stmt_location + call->pstmt->stmt_len;
	return (int) strlen(call->query);
}

/* The method that an option names, if it was a USING clause */
static const char *
method_of_option(const DefElem *option, const SlUtility *call)
{
	const TypeName *type = (TypeName *) option->arg;

	if (strcmp(option->defname, "as") != 0 || list_length(type->names) != 2 ||
		strcmp(strVal(linitial(type->names)), SL_USING_SCHEMA) != 0)
		return NULL;

	/* Somebody who types the stand-in gets what the server makes of it. */
	if (option->location < 0 || option->location >= statement_end(call) ||
		pg_strncasecmp(call->query + option->location, "using", 5) != 0)
		return NULL;
	return strVal(lsecond(type->names));
}

/* Removes the USING clause from the statement, and returns its method. */
static const char *
take_using_clause(SlUtility *call)
{
	CreateSeqStmt *stmt = (CreateSeqStmt *) call->pstmt->utilityStmt;
	const char *method = NULL;
	int position = -1;
	ListCell *cell;

	foreach(cell, stmt->options)
	{
		DefElem *option = lfirst_node(DefElem, cell);
		const char *name = method_of_option(option, call);

		if (name == NULL)
			continue;
		if (method != NULL)
			errorConflictingDefElem(option, sl_utility_parse_state(call));
		method = name;
		position = foreach_current_index(cell);
	}

	if (method != NULL)
	{
		stmt = sl_utility_edit(call);
		stmt->options = list_delete_nth_cell(stmt->options, position);
	}
	return method;
}

/*
 * A dump says nothing about a builtin sequence, so restoring one must not
 * apply the default.  Nor would a dump keep the method of an extension's own.
 * And a copy gets the method of its original.
 */
static bool
default_applies(void)
{
	return strcmp(default_access_method, SL_BUILTIN) != 0 &&
		   !sl_is_restoring() && !IsBinaryUpgrade && !creating_extension &&
		   !(sl_cluster != NULL && sl_cluster->is_copying()) &&
		   sl_extension_installed();
}

/* Runs a CREATE SEQUENCE, and gives the sequence its method. */
void
sl_create_sequence(SlUtility *call)
{
	Creation *outer = creation;
	const SlStore *store;
	Creation this = {.method = take_using_clause(call)};

	if (this.method == NULL && default_applies())
		this.method = pstrdup(default_access_method);
	if (this.method != NULL)
		sl_require_method(this.method);

	PG_TRY();
	{
		creation = this.method ? &this : NULL;
		sl_utility_run(call);
	}
	PG_FINALLY();
	{
		creation = outer;
	}
	PG_END_TRY();

	if (OidIsValid(this.relid))
	{
		CommandCounterIncrement();
		sl_validate(sl_validator_of(this.relid), this.relid,
					SEQUENCE_AM_CREATE);
		if ((store = sl_store_of(this.relid)) != NULL)
			store->attach(this.relid, false, false);
	}
}

/*
 * Called as any relation is made, so IF NOT EXISTS labels nothing else.  Its
 * catalog rows are not visible yet, but its relcache entry is.
 */
void
sl_note_new_relation(Oid relid)
{
	Relation rel;

	if (creation == NULL || (rel = RelationIdGetRelation(relid)) == NULL)
		return;
	if (rel->rd_rel->relkind == RELKIND_SEQUENCE)
	{
		sl_write_label(relid, creation->method);
		creation->relid = relid;
	}
	RelationClose(rel);
}

/*
 * LIKE ... INCLUDING IDENTITY copies a sequence's options, but not its label.
 * A method that has a say in those options gives them their meaning: without
 * it, the copies of a snowflake sequence would count from 1 on every node.  So
 * such a method goes along.  Any other copy gets the default method.
 */
static void
copy_methods(Oid original, Oid copy)
{
	ListCell *cell;

	foreach(cell, getOwnedSequences(copy))
	{
		Oid table;
		int32 attnum;
		ListCell *model;

		if (!sequenceIsOwned(lfirst_oid(cell), DEPENDENCY_INTERNAL, &table,
							 &attnum))
			continue;
		attnum = get_attnum(original, get_attname(copy, attnum, false));
		foreach(model, sl_dependents(RelationRelationId, original, attnum))
		{
			Form_pg_depend row = lfirst(model);

			if (attnum > 0 && row->deptype == DEPENDENCY_INTERNAL &&
				row->classid == RelationRelationId &&
				sl_validator_of(row->objid) != NULL)
			{
				sl_require_method(sl_sequence_method(row->objid));
				sl_switch_method(lfirst_oid(cell),
								 sl_sequence_method(row->objid));
			}
		}
	}
}

/* Runs CREATE TABLE or CREATE FOREIGN TABLE. */
void
sl_create_table(const SlUtility *call)
{
	const CreateStmt *stmt = (CreateStmt *) call->pstmt->utilityStmt;
	List *originals = NIL;
	Oid schema = InvalidOid;
	Oid copy;
	ListCell *cell;

	/* The new table may hide an original, so the names are looked up first. */
	foreach(cell, stmt->tableElts)
	{
		const TableLikeClause *like = lfirst(cell);

		if (IsA(like, TableLikeClause) &&
			(like->options & CREATE_TABLE_LIKE_IDENTITY) &&
			sl_extension_installed())
			originals = lappend_oid(
				originals, RangeVarGetRelid(like->relation, NoLock, true));
	}
	if (originals != NIL && !XactReadOnly)
		schema = RangeVarGetCreationNamespace(stmt->relation);
	if (OidIsValid(schema) &&
		OidIsValid(get_relname_relid(stmt->relation->relname, schema)))
		schema = InvalidOid;

	sl_utility_run(call);
	if (!OidIsValid(schema))
		return;
	CommandCounterIncrement();
	copy = get_relname_relid(stmt->relation->relname, schema);
	foreach(cell, originals)
		copy_methods(lfirst_oid(cell), copy);
}
