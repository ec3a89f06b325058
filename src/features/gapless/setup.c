/*-------------------------------------------------------------------------
 *
 * setup.c
 *	  Refusing a set-up whose numbers could not be checked
 *
 * The command has run by the time we look, and our error undoes it.  A restore
 * gets a warning instead: the dump has what an earlier release or another
 * server has accepted, and its rows matter more.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "access/xact.h"
#include "catalog/pg_type.h"
#include "optimizer/optimizer.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/ddl/label.h"
#include "core/dispatch/registry.h"
#include "features/gapless/next_in.h"
#include "features/gapless/numbering.h"
#include "features/gapless/setup.h"
#include "features/gapless/tables.h"
#include "lib/arguments.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/shmem.h"

static void
refuse_or_warn(void (*check)(void *arg), void *arg)
{
	ErrorData *error;

	if (IsBinaryUpgrade)
		return;
	if (!sl_is_restoring())
		check(arg);
	else if ((error = sl_catch(check, arg, SL_ANY_ERROR)) != NULL)
	{
		error->elevel = WARNING;
		ThrowErrorData(error);
	}
}

static bool
refuses_nulls(Oid type)
{
	HeapTuple tuple = SearchSysCacheCopy1(TYPEOID, ObjectIdGetDatum(type));
	Form_pg_type form = tuple ? (Form_pg_type) GETSTRUCT(tuple) : NULL;

	return form != NULL &&
		   (form->typnotnull || refuses_nulls(form->typbasetype));
}

/* Fails unless a trigger can number a column, and returns its layout. */
SlLayout *
sl_check_numbered_column(Oid table, const char *column,
						 const List *scope_columns)
{
	SlLayout *layout = sl_layout_of(table, column, scope_columns, NULL);
	const FormData_pg_attribute *number = &layout->number;

	/* Each row would seem to bring its own number. */
	if (number->atthasdef || number->attidentity ||
		get_typdefault(number->atttypid) != NULL)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
			errmsg(
				"column \"%s\" cannot both have a default and be numbered by a trigger",
				column),
			errhint(
				"A column that a trigger numbers must be a plain one, and no identity or generated column."));
	if (refuses_nulls(number->atttypid))
		ereport(
			ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
			errmsg("the type of column \"%s\" must allow nulls", column),
			errdetail(
				"A domain is checked before a trigger can number the row."));
	for (int i = 0; i < layout->ncolumns; i++)
	{
		const FormData_pg_attribute *part = &layout->columns[i].attribute;
		bool is_repeated = part->attnum == number->attnum;
		Bitmapset *used = NULL;

		for (int earlier = 0; earlier < i; earlier++)
			is_repeated |=
				layout->columns[earlier].attribute.attnum == part->attnum;
		if (is_repeated)
			ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
					errmsg("column \"%s\" specified more than once",
						   NameStr(part->attname)));
		if (part->attgenerated)
			pull_varattnos(sl_read_default(table, part->attnum), 1, &used);
		if (bms_is_member(number->attnum - FirstLowInvalidHeapAttributeNumber,
						  used))
			ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
					errmsg("scope column \"%s\" is generated from the number",
						   NameStr(part->attname)));
	}
	return layout;
}

/* A partition's copy has been checked with the trigger that it copies. */
static void
check_columns_of_trigger(void *arg)
{
	const SlTrigger *trigger = arg;

	if (!OidIsValid(trigger->parent))
		(void) sl_check_numbered_column(trigger->table,
										lsecond(trigger->arguments),
										list_copy_tail(trigger->arguments, 2));
}

/* The sequence of number_rows may have another method for a while. */
static void
check_sequence_of_trigger(void *arg)
{
	const SlTrigger *trigger = arg;
	Oid sequence = sl_tied_sequence(trigger->oid);

	if (trigger->kind == SL_NUMBER_ROWS || OidIsValid(trigger->parent))
		return;
	sl_require_scopes(sequence,
					  sl_method_routine(sl_sequence_method(sequence)));
	sl_require_owned(sl_binding_of(sequence), trigger->table,
					 get_attnum(trigger->table, lsecond(trigger->arguments)));
}

static bool
has_same_scope(const SlTrigger *a, const SlTrigger *b)
{
	ListCell *first;
	ListCell *second;

	forboth(first, a->arguments, second, b->arguments)
	{
		if (foreach_current_index(first) >= 2 &&
			strcmp(lfirst(first), lfirst(second)) != 0)
			return false;
	}
	return list_length(a->arguments) == list_length(b->arguments);
}

static void
check_new_trigger(void *arg)
{
	const SlTrigger *trigger = arg;
	Oid sequence;
	SlBoundColumn *bound;
	ListCell *cell;

	sl_require_trigger_type(trigger->kind, trigger->type,
							list_length(trigger->arguments));
	if (!OidIsValid(sequence = sl_tied_sequence(trigger->oid)) &&
		!OidIsValid(sequence = sl_named_sequence(trigger)))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE),
				errmsg("sequence \"%s\" does not exist",
					   (char *) linitial(trigger->arguments)));
	if (get_rel_relkind(trigger->table) == RELKIND_FOREIGN_TABLE)
		sl_report_foreign(sequence, trigger->table);
	if (OidIsValid(trigger->parent))
		return;

	sl_require_sequence(sequence, ACL_USAGE | ACL_UPDATE);
	sl_require_scopes(sequence,
					  sl_method_routine(sl_sequence_method(sequence)));
	check_columns_of_trigger(arg);
	check_sequence_of_trigger(arg);
	sl_refuse_rival(sl_binding_of(sequence));
	bound =
		sl_find_bound(sl_binding_of(sequence), trigger->table,
					  get_attnum(trigger->table, lsecond(trigger->arguments)));
	if (bound != NULL)
		sl_require_readable(sequence, bound);
	foreach(cell, sl_triggers_on(trigger->table))
	{
		const SlTrigger *other = lfirst(cell);

		if (strcmp(lsecond(other->arguments), lsecond(trigger->arguments)) ==
				0 &&
			sl_tied_sequence(other->oid) == sequence &&
			!has_same_scope(other, trigger))
			ereport(
				ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
				errmsg("another trigger numbers column \"%s\" in other scopes",
					   (char *) lsecond(trigger->arguments)));
	}
}

void
sl_validate_new_trigger(SlTrigger *trigger)
{
	refuse_or_warn(check_new_trigger, trigger);
}

/* For a trigger one of whose columns has changed */
void
sl_validate_trigger_columns(SlTrigger *trigger)
{
	refuse_or_warn(check_columns_of_trigger, trigger);
}

/* For a trigger whose sequence has been altered */
void
sl_validate_trigger_sequence(SlTrigger *trigger)
{
	refuse_or_warn(check_sequence_of_trigger, trigger);
}

/*
 * The triggers of add_numbering do not fire for an inheritance child's rows.
 */
static void
refuse_unguarded_child(const SlBoundColumn *bound)
{
	const char *name =
		get_attname(bound->relid, bound->column->column.attnum, false);

	if (bound != bound->root && !bound->column->is_partition &&
		sl_has_trigger(bound->root->relid, name, SL_KEEP_NUMBER))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"table \"%s\" cannot have inheritance children, since its rows are numbered",
				get_rel_name(bound->root->relid)),
			errhint("Use partitions."));
}

static void
check_bound(void *arg)
{
	const SlFeed *feed = arg;
	const SlBinding *binding = sl_binding_of(feed->sequence);
	ListCell *cell;

	foreach(cell, feed->columns)
	{
		const SequenceAmColumn *column = &((SlColumn *) lfirst(cell))->column;
		SlBoundColumn *bound =
			sl_find_bound(binding, column->relid, column->attnum);

		if (bound == NULL)
			continue;
		refuse_unguarded_child(bound);
		sl_require_readable(feed->sequence, bound);
		if (bound->by_default && !sl_preloaded)
			ereport(
				ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg(
					"column %s cannot draw from sequence \"%s\" by default unless seqlocal is preloaded",
					sl_column_name(column), get_rel_name(feed->sequence)),
				errdetail("A session without the library would leave gaps."),
				errhint(
					"Add seqlocal to shared_preload_libraries, and restart the server. Or drop the default or identity, and use seqlocal.add_numbering, whose trigger loads the library."));
	}
}

/* Takes some of the SlColumns that a sequence with counters feeds. */
void
sl_validate_bound(Oid sequence, const List *columns)
{
	CommandCounterIncrement();
	refuse_or_warn(check_bound,
				   &(SlFeed){sequence, unconstify(List *, columns)});
}
