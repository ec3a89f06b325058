/*-------------------------------------------------------------------------
 *
 * triggers.c
 *	  The catalog rows of the triggers that number a table's rows
 *
 * Such a trigger's arguments name its sequence and its columns.  We record a
 * dependency on the sequence, and go by that.  But a dump has only the names,
 * so they are kept up to date, and must mean the same under any search_path.
 * A sequence's name without a schema is looked for beside the table first, and
 * any other sequence is given its full name.
 *
 * The columns get no dependency, since that would forbid changing their types.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "lib/stringinfo.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "core/dispatch/registry.h"
#include "features/gapless/generation.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"
#include "lib/compat.h"

static const struct
{
	const char *schema;
	const char *name;
	SlTriggerKind kind;
} functions[] = {
	{SL_NAME, "number_rows", SL_NUMBER_ROWS},
	{SL_INTERNAL_SCHEMA, "issue_number", SL_ISSUE_NUMBER},
	{SL_INTERNAL_SCHEMA, "keep_number", SL_KEEP_NUMBER},
	{SL_INTERNAL_SCHEMA, "keep_number_unless_deleted", SL_KEEP_NUMBER}};

/* InvalidOid if this version of the extension lacks it */
static Oid
function_at(int place)
{
	return sl_find_function(functions[place].schema, functions[place].name, 0,
							NULL);
}

SlTriggerKind
sl_trigger_kind(Oid function)
{
	for (int i = 0; i < lengthof(functions); i++)
	{
		if (function_at(i) == function)
			return functions[i].kind;
	}
	return SL_OTHER_TRIGGER;
}

/* Returns a copy of a trigger's row, or NULL. */
static HeapTuple
find_trigger(Relation catalog, Oid trigger)
{
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&key, Anum_pg_trigger_oid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(trigger));
	scan = systable_beginscan(catalog, TriggerOidIndexId, true, NULL, 1, &key);
	tuple = heap_copytuple(systable_getnext(scan));
	systable_endscan(scan);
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

/* Returns NULL unless the trigger is one of ours. */
SlTrigger *
sl_read_trigger(Oid oid)
{
	Relation catalog = table_open(TriggerRelationId, AccessShareLock);
	HeapTuple tuple = find_trigger(catalog, oid);
	Form_pg_trigger form = tuple ? (Form_pg_trigger) GETSTRUCT(tuple) : NULL;
	SlTriggerKind kind =
		form ? sl_trigger_kind(form->tgfoid) : SL_OTHER_TRIGGER;
	SlTrigger *trigger = NULL;

	if (kind != SL_OTHER_TRIGGER)
	{
		trigger = palloc(sizeof(SlTrigger));
		*trigger = (SlTrigger){oid,
							   form->tgrelid,
							   kind,
							   form->tgtype,
							   form->tgenabled == TRIGGER_FIRES_ON_ORIGIN ||
								   form->tgenabled == TRIGGER_FIRES_ALWAYS,
							   form->tgparentid,
							   arguments_of(catalog, tuple)};
	}
	table_close(catalog, AccessShareLock);
	return trigger;
}

static List *
add_if_ours(List *triggers, Oid oid)
{
	SlTrigger *trigger = sl_read_trigger(oid);

	return trigger && list_length(trigger->arguments) >= 2 ?
			   lappend(triggers, trigger) :
			   triggers;
}

/* These two return a list of SlTrigger, each with at least two arguments. */
List *
sl_triggers_on(Oid table)
{
	List *triggers = NIL;
	ListCell *cell;

	foreach(cell, sl_catalog_rows(TriggerRelationId, TriggerRelidNameIndexId,
								  Anum_pg_trigger_tgrelid, table))
	{
		Form_pg_trigger row = lfirst(cell);

		if (row->tgnargs > 0)
			triggers = add_if_ours(triggers, row->oid);
	}
	return triggers;
}

List *
sl_all_triggers(void)
{
	List *triggers = NIL;
	ListCell *cell;

	for (int i = 0; i < lengthof(functions); i++)
	{
		foreach(cell, sl_dependents(ProcedureRelationId, function_at(i), 0))
		{
			Form_pg_depend row = lfirst(cell);

			if (row->classid == TriggerRelationId)
				triggers = add_if_ours(triggers, row->objid);
		}
	}
	return triggers;
}

bool
sl_has_trigger(Oid table, const char *column, SlTriggerKind kind)
{
	ListCell *cell;

	foreach(cell, sl_triggers_on(table))
	{
		const SlTrigger *trigger = lfirst(cell);

		if (trigger->kind == kind &&
			strcmp(lsecond(trigger->arguments), column) == 0)
			return true;
	}
	return false;
}

/* Is this the column of the number, or one of the scope? */
bool
sl_trigger_has_column(const SlTrigger *trigger, const char *name)
{
	ListCell *cell;

	for_each_from(cell, trigger->arguments, 1)
	{
		if (strcmp(lfirst(cell), name) == 0)
			return true;
	}
	return false;
}

/*
 * The SlTriggerHook.  A partition's column is found through its parent's.
 *
 * Without columns of a scope, add_numbering's triggers use the series of
 * nextval, so that setval and RESTART WITH work.  number_rows has the scope
 * ''.
 */
bool
sl_column_of_trigger(Oid oid, SlColumn *filled)
{
	const SlTrigger *trigger = sl_read_trigger(oid);

	if (trigger == NULL || OidIsValid(trigger->parent) ||
		list_length(trigger->arguments) < 2)
		return false;
	filled->column.relid = trigger->table;
	filled->column.attnum =
		get_attnum(trigger->table, lsecond(trigger->arguments));
	filled->scope_columns = list_copy_tail(trigger->arguments, 2);
	filled->link =
		filled->scope_columns != NIL || trigger->kind == SL_NUMBER_ROWS ?
			SL_SCOPED :
			SL_DIRECT;
	return true;
}

/* A partition is at home with its root, even while it is being detached. */
static Oid
home_of(Oid table)
{
	while (get_rel_relispartition(table))
		table = get_partition_parent(table, true);
	return get_rel_namespace(table);
}

/* The relation that a trigger's first argument names, or InvalidOid */
Oid
sl_named_sequence(const SlTrigger *trigger)
{
	List *parts;
	Oid relid;

	if (!SplitIdentifierString(pstrdup(linitial(trigger->arguments)), '.',
							   &parts) ||
		parts == NIL || list_length(parts) > 2)
		return InvalidOid;
	if (list_length(parts) == 2)
		return get_relname_relid(lsecond(parts),
								 LookupNamespaceNoError(linitial(parts)));
	relid = get_relname_relid(linitial(parts), home_of(trigger->table));
	return OidIsValid(relid) ? relid : RelnameGetRelid(linitial(parts));
}

static List *
add_sequences_of(List *sequences, Oid classid, Oid oid)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(classid, oid))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->refclassid == RelationRelationId &&
			row->deptype == DEPENDENCY_NORMAL &&
			get_rel_relkind(row->refobjid) == RELKIND_SEQUENCE)
			sequences = list_append_unique_oid(sequences, row->refobjid);
	}
	return sequences;
}

/*
 * The sequence that is recorded as a trigger's, or InvalidOid.  Each statement
 * asks, and reading pg_depend would cost it as much as its insert.
 */
Oid
sl_tied_sequence(Oid trigger)
{
	static struct
	{
		Oid trigger;
		Oid sequence;
		uint64 read_in;
	} known[64];
	int place = trigger % lengthof(known);
	uint64 generation = sl_gapless_generation();

	if (known[place].trigger != trigger ||
		known[place].read_in != generation ||
		!OidIsValid(known[place].sequence))
	{
		List *sequences = add_sequences_of(NIL, TriggerRelationId, trigger);

		known[place].trigger = trigger;
		known[place].sequence =
			sequences ? linitial_oid(sequences) : InvalidOid;
		known[place].read_in = generation;
	}
	return known[place].sequence;
}

/*
 * The sequences that a column owns, or that its default or a trigger for it
 * names.  SL_ANY_PART stands for all columns.
 */
List *
sl_sequences_tied_to(Oid table, int16 attnum)
{
	List *sequences = NIL;
	ListCell *cell;

	foreach(cell, sl_dependents(RelationRelationId, table, attnum))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == AttrDefaultRelationId)
			sequences = add_sequences_of(sequences, row->classid, row->objid);
		else if (row->classid == RelationRelationId &&
				 get_rel_relkind(row->objid) == RELKIND_SEQUENCE)
			sequences = list_append_unique_oid(sequences, row->objid);
	}
	foreach(cell, sl_triggers_on(table))
	{
		const SlTrigger *trigger = lfirst(cell);

		if (attnum == SL_ANY_PART ||
			get_attnum(table, lsecond(trigger->arguments)) == attnum)
			sequences =
				add_sequences_of(sequences, TriggerRelationId, trigger->oid);
	}
	return sequences;
}

static void
store_arguments(const SlTrigger *trigger)
{
	Relation catalog = table_open(TriggerRelationId, RowExclusiveLock);
	HeapTuple tuple = find_trigger(catalog, trigger->oid);
	int column = Anum_pg_trigger_tgargs;
	bool isnull = false;
	StringInfoData stored;
	Datum value;
	ListCell *cell;

	initStringInfo(&stored);
	foreach(cell, trigger->arguments)
		appendBinaryStringInfo(&stored, lfirst(cell),
							   strlen(lfirst(cell)) + 1);
	value = PointerGetDatum(cstring_to_text_with_len(stored.data, stored.len));
	if (tuple != NULL)
	{
		CatalogTupleUpdate(
			catalog, &tuple->t_self,
			heap_modify_tuple_by_cols(tuple, RelationGetDescr(catalog), 1,
									  &column, &value, &isnull));
		CacheInvalidateRelcacheByRelid(trigger->table);
	}
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
}

/* Makes a trigger's first argument the present name of its sequence. */
void
sl_rename_sequence_in(SlTrigger *trigger)
{
	Oid sequence = sl_tied_sequence(trigger->oid);
	const char *name;

	/* No dump has a partition's copy. */
	if (!OidIsValid(sequence) || OidIsValid(trigger->parent))
		return;
	if (get_rel_namespace(sequence) != home_of(trigger->table))
		name = sl_relation_name(sequence);
	else if (sl_named_sequence(trigger) != sequence)
		name = quote_identifier(get_rel_name(sequence));
	else
		return;
	if (strcmp(linitial(trigger->arguments), name) != 0)
	{
		linitial(trigger->arguments) = pstrdup(name);
		store_arguments(trigger);
	}
}

/*
 * Records the sequence that a trigger names, unless one is recorded, and
 * returns it.  A tie has a say in who may see the scopes, so only a role that
 * may draw can make one.  For any other, the result is InvalidOid.
 */
Oid
sl_tie_trigger(SlTrigger *trigger)
{
	Oid sequence = sl_tied_sequence(trigger->oid);
	SlTrigger *parent;

	if (OidIsValid(sequence))
		return sequence;
	if (OidIsValid(trigger->parent) &&
		(parent = sl_read_trigger(trigger->parent)) != NULL)
		sequence = sl_tie_trigger(parent);
	else if (get_rel_relkind(sequence = sl_named_sequence(trigger)) !=
				 RELKIND_SEQUENCE ||
			 pg_class_aclcheck(sequence, GetUserId(),
							   ACL_USAGE | ACL_UPDATE) != ACLCHECK_OK)
		sequence = InvalidOid;
	if (!OidIsValid(sequence))
		return InvalidOid;
	recordDependencyOn(&(ObjectAddress){TriggerRelationId, trigger->oid},
					   &(ObjectAddress){RelationRelationId, sequence},
					   DEPENDENCY_NORMAL);
	CacheInvalidateRelcacheByRelid(trigger->table);
	CommandCounterIncrement();
	sl_rename_sequence_in(trigger);
	return sequence;
}

void
sl_rename_column_in(SlTrigger *trigger, const char *from, const char *to)
{
	ListCell *cell;

	for_each_from(cell, trigger->arguments, 1)
	{
		if (strcmp(lfirst(cell), from) == 0)
			lfirst(cell) = pstrdup(to);
	}
	store_arguments(trigger);
}
