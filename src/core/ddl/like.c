/*-------------------------------------------------------------------------
 *
 * like.c
 *	  The access method of an identity column that LIKE has copied
 *
 * LIKE ... INCLUDING IDENTITY copies a sequence's options, but not its label.
 * A method that has a say in those options gives them their meaning: without
 * it, the copies of a snowflake sequence would count from 1 on every node.  So
 * such a method goes along.  Any other copy gets the default method.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/namespace.h"
#include "utils/lsyscache.h"

#include "core/ddl/label.h"
#include "core/ddl/like.h"
#include "core/ddl/validate.h"
#include "core/dispatch/registry.h"
#include "lib/catalog.h"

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
