/*-------------------------------------------------------------------------
 *
 * triggers.c
 *	  The triggers that number a table's rows from a sequence
 *
 * Such a trigger names its sequence in a string, which must mean the same
 * under any search_path, and after a dump.  So a name without a schema is
 * looked for beside the table first, and any other sequence is given its full
 * name.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_trigger.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/*
 * Returns a copy of a trigger's row, if it calls number_rows with arguments.
 */
static HeapTuple
find_trigger(Relation catalog, Oid trigger)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;
	Form_pg_trigger form;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));
	scan = systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
	tuple = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
	form = tuple ? (Form_pg_trigger) GETSTRUCT(tuple) : NULL;
	if (form == NULL || form->tgnargs < 2 ||
		form->tgfoid != sl_find_function("seqlocal", "number_rows", 0, NULL))
		return NULL;
	return tuple;
}

/* The arguments are stored one after another, each with its terminator. */
static List *
arguments_of(Relation catalog, HeapTuple tuple)
{
	bool isnull;
	const char *next = VARDATA(DatumGetByteaP(heap_getattr(
		tuple, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &isnull)));
	List *arguments = NIL;

	for (int i = 0; i < ((Form_pg_trigger) GETSTRUCT(tuple))->tgnargs;
		 i++, next += strlen(next) + 1)
		arguments = lappend(arguments, pstrdup(next));
	return arguments;
}

/* Returns false for any other trigger. */
bool
sl_read_numbering(Oid trigger, SlNumbering *numbering)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	HeapTuple tuple = find_trigger(catalog, trigger);

	if (tuple != NULL)
	{
		Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);

		*numbering = (SlNumbering){form->tgrelid, OidIsValid(form->tgparentid),
								   arguments_of(catalog, tuple)};
	}
	table_close(catalog, AccessShareLock);
	return tuple != NULL;
}

/* The SlTriggerHook.  A partition's column is found through its parent's. */
bool
sl_column_of_trigger(Oid trigger, SlColumnId *filled, List **scope_columns)
{
	SlNumbering numbering;

	if (!sl_read_numbering(trigger, &numbering) || numbering.is_clone)
		return false;
	*filled = (SlColumnId){
		numbering.table,
		get_attnum(numbering.table, lsecond(numbering.arguments))};
	*scope_columns = list_copy_tail(numbering.arguments, 2);
	return true;
}

/* The table on which a trigger, or the one that it copies, was created */
Oid
sl_trigger_origin(Oid trigger)
{
	Oid table = InvalidOid;
	List *rows;

	while ((rows = sl_catalog_rows(TriggerRelationId, TriggerOidIndexId,
								   Anum_pg_trigger_oid, trigger)) != NIL)
	{
		table = ((Form_pg_trigger) linitial(rows))->tgrelid;
		trigger = ((Form_pg_trigger) linitial(rows))->tgparentid;
	}
	return table;
}

/* A partition's trigger is a copy of its root's, wherever the partition is. */
static Oid
home_of(Oid table)
{
	return get_rel_namespace(get_rel_relispartition(table) ?
								 llast_oid(get_partition_ancestors(table)) :
								 table);
}

/* The relation that a trigger on this table means by a name, or InvalidOid */
Oid
sl_numbering_sequence(Oid table, const char *name)
{
	List *parts;
	Oid relid;

	if (!SplitIdentifierString(pstrdup(name), '.', &parts) || parts == NIL ||
		list_length(parts) > 2)
		return InvalidOid;
	if (list_length(parts) == 2)
		return get_relname_relid(lsecond(parts),
								 get_namespace_oid(linitial(parts), true));
	relid = get_relname_relid(linitial(parts), home_of(table));
	return OidIsValid(relid) ? relid : RelnameGetRelid(linitial(parts));
}

/* Makes a trigger's first argument the present name of its sequence. */
void
sl_name_sequence_in(Oid trigger, Oid sequence)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple tuple = find_trigger(catalog, trigger);
	Oid table =
		tuple ? ((Form_pg_trigger) GETSTRUCT(tuple))->tgrelid : InvalidOid;
	List *arguments = tuple ? arguments_of(catalog, tuple) : NIL;
	bool is_beside =
		tuple != NULL && get_rel_namespace(sequence) == home_of(table);

	if (tuple != NULL &&
		(sl_numbering_sequence(table, linitial(arguments)) != sequence ||
		 !is_beside))
	{
		const char *name = is_beside ?
							   quote_identifier(get_rel_name(sequence)) :
							   sl_relation_name(sequence);
		int column = Anum_pg_trigger_tgargs;
		bool isnull = false;
		StringInfoData stored;
		Datum value;
		ListCell *cell;

		initStringInfo(&stored);
		linitial(arguments) = pstrdup(name);
		foreach(cell, arguments)
			appendBinaryStringInfo(&stored, lfirst(cell),
								   strlen(lfirst(cell)) + 1);
		value =
			PointerGetDatum(cstring_to_text_with_len(stored.data, stored.len));
		CatalogTupleUpdate(
			catalog, &tuple->t_self,
			heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), 1,
									  &column, &value, &isnull));
		CacheInvalidateRelcacheByRelid(table);
	}
	table_close(catalog, RowExclusiveLock);
}
