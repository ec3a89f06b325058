/*-------------------------------------------------------------------------
 *
 * copies.c
 *	  Which other columns of a row may hold a copy of its number
 *
 * A trigger may make a label such as 'INV-' || number.  If the row then
 * conflicts, and DO UPDATE keeps that label, the number must not go to the
 * next row, which would get the same label.  No check of the numbers would
 * notice.
 *
 * So we take any column that a trigger has changed for a copy, if that trigger
 * can have read the number.  Its text may show that it cannot, and we need
 * that: most triggers only set a time or a total, and must not stop an upsert.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <ctype.h>

#include "access/htup_details.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "commands/proclang.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/formatting.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/executor/conflict.h"
#include "core/executor/flow.h"
#include "features/gapless/copies.h"
#include "features/gapless/triggers.h"
#include "lib/compat.h"

static bool
is_in_word(char c)
{
	return isalnum((unsigned char) c) || c == '_';
}

/* The next place in a text, from some point on, at which a whole word is */
static const char *
find_word(const char *source, const char *from, const char *word)
{
	for (; (from = strstr(from, word)) != NULL; from++)
	{
		if ((from == source || !is_in_word(from[-1])) &&
			!is_in_word(from[strlen(word)]))
			break;
	}
	return from;
}

/* Does a trigger's text use NEW other than in NEW.column or RETURN NEW? */
static bool
uses_whole_row(const char *source)
{
	for (const char *word = source;
		 (word = find_word(source, word, "new")) != NULL; word++)
	{
		const char *before = word;

		while (before > source && isspace((unsigned char) before[-1]))
			before--;
		if (word[3] == '.' ?
				word[4] == '*' :
				before - source < 6 || strncmp(before - 6, "return", 6) != 0)
			return true;
	}
	return false;
}

static bool
function_may_read(Oid function, const char *column)
{
	HeapTuple tuple = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function));
	const char *source;
	bool isnull;

	if (tuple == NULL || ((Form_pg_proc) GETSTRUCT(tuple))->prolang !=
							 get_language_oid("plpgsql", true))
		return true;
	source = TextDatumGetCString(
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
	source = asc_tolower(source, strlen(source));
	return find_word(source, source, asc_tolower(column, strlen(column))) ||
		   find_word(source, source, "currval") ||
		   find_word(source, source, "lastval") || uses_whole_row(source);
}

/*
 * May a BEFORE INSERT trigger read a column?  Only those count whose names
 * come after the given one.
 */
bool
sl_trigger_may_read(Relation rel, const char *column, const char *after)
{
	for (int i = 0; rel->trigdesc != NULL && i < rel->trigdesc->numtriggers;
		 i++)
	{
		const Trigger *trigger = &rel->trigdesc->triggers[i];

		if (TRIGGER_TYPE_MATCHES(trigger->tgtype, TRIGGER_TYPE_ROW,
								 TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT) &&
			strcmp(trigger->tgname, after) > 0 &&
			sl_trigger_kind(trigger->tgfoid) == SL_OTHER_TRIGGER &&
			(function_may_read(trigger->tgfoid, column) ||
			 (trigger->tgqual != NULL &&
			  sl_mentions(stringToNode(trigger->tgqual), PRS2_NEW_VARNO,
						  bms_make_singleton(
							  get_attnum(RelationGetRelid(rel), column))))))
			return true;
	}
	return false;
}

static bool
find_currval(Node *node, Oid *sequence)
{
	const FuncExpr *call = (FuncExpr *) node;

	if (node != NULL && IsA(node, FuncExpr) &&
		(call->funcid == F_LASTVAL || call->funcid == F_CURRVAL))
		return call->args == NIL || !IsA(linitial(call->args), Const) ||
			   DatumGetObjectId(
				   ((Const *) linitial(call->args))->constvalue) == *sequence;
	return expression_tree_walker(node, find_currval, sequence);
}

/* Does an expression ask for what may be this sequence's last number? */
bool
sl_calls_currval(Node *expr, Oid sequence)
{
	return find_currval(expr, &sequence);
}

/*
 * Adds the columns of a node's target that triggers have changed in its last
 * row: since it was "numbered" by a trigger, or if that is NULL, since the
 * source has made it.  No time or truth value is a label.
 */
Bitmapset *
sl_add_changed_columns(Bitmapset *columns, ModifyTableState *node,
					   SlRowPlace row, HeapTuple numbered)
{
	TupleDesc descriptor = RelationGetDescr(row.table->ri_RelationDesc);
	Oid target = RelationGetRelid(node->resultRelInfo->ri_RelationDesc);
	TupleTableSlot *source = numbered ? NULL : sl_row_of_source(node);

	for (int attnum = 1; attnum <= descriptor->natts; attnum++)
	{
		Form_pg_attribute column = TupleDescAttr(descriptor, attnum - 1);
		int in_target;
		bool was_null = true;
		bool is_null;
		Datum was = 0;
		Datum is;

		if (column->attisdropped || column->attgenerated ||
			column->atttypid == BOOLOID ||
			TypeCategory(column->atttypid) == TYPCATEGORY_DATETIME)
			continue;
		in_target = get_attnum(target, NameStr(column->attname));
		if (numbered != NULL)
			was = heap_getattr(numbered, attnum, descriptor, &was_null);
		else if (!TupIsNull(source))
			was = slot_getattr(source, in_target, &was_null);
		is = slot_getattr(row.slot, attnum, &is_null);
		if (!is_null && (was_null || !datum_image_eq(was, is, column->attbyval,
													 column->attlen)))
			columns = bms_add_member(columns, in_target);
	}
	return columns;
}
