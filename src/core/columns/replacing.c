/*-------------------------------------------------------------------------
 *
 * replacing.c
 *	  Whether a trigger may store something else than the sequence's value
 *
 * A BEFORE INSERT trigger can scramble an id, or add a shard's number to it.
 * The rows then say nothing about the sequence, and moving it past them would
 * make it repeat those ids, or use it up.  They look just like an import, so
 * only the trigger can tell.
 *
 * Most such triggers only set a timestamp, or draw the id if it is null.  So
 * for PL/pgSQL we look for an assignment to the column of anything but a
 * nextval.  For another language, or if the row is replaced as a whole, it is
 * enough that the function or the trigger's arguments name the column.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/proclang.h"
#include "commands/trigger.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
#include "utils/varlena.h"

#include "core/columns/replacing.h"
#include "core/dispatch/registry.h"
#include "lib/catalog.h"

#define FLAGS (REG_ADVANCED | REG_ICASE)

/* A comment, or as the first group, a string that could seem to hold one */
#define COMMENT "('[^']*')|--[^\\n]*|/\\*(?:[^*]|\\*(?!/))*\\*/"

/* What comes before a statement, and so tells an assignment from a test */
#define STATEMENT "(?:;|\\m(?:begin|then|else|loop)\\M)\\s*"

/* What comes before one of the targets of INTO */
#define INTO "\\minto\\s+(?:strict\\s+)?(?:[\\w.\"]+\\s*,\\s*)*"

/* A draw, perhaps cast, and perhaps only in place of a null */
#define DRAW                                                                  \
	"(?:\\(\\s*select\\s+|coalesce\\s*\\(\\s*new\\.[\\w\"]+\\s*,\\s*)?"       \
	"(?:pg_catalog\\.)?nextval\\s*\\((?:[^()]|\\([^()]*\\))*\\)"              \
	"(?:[\\s)]|::\\s*\\w+)*"

/* What puts another row in the place of NEW */
#define WHOLE_ROW                                                             \
	STATEMENT "new\\s*:?=|" INTO "new\\M(?!\\.)|"                             \
			  "\\mreturn\\s+(?!(?:new|old|null)\\s*;|\\s)"

static bool
matches(const char *source, const char *pattern)
{
	return RE_compile_and_execute(cstring_to_text(pattern),
								  unconstify(char *, source), strlen(source),
								  FLAGS, C_COLLATION_OID, 0, NULL);
}

/* Replaces each match. */
static char *
replace(const char *source, const char *pattern, const char *replacement)
{
	return text_to_cstring(replace_text_regexp(
		cstring_to_text(source), cstring_to_text(pattern),
		cstring_to_text(replacement), FLAGS, C_COLLATION_OID, 0, 0));
}

/* Does a PL/pgSQL body assign to a field of NEW, other than a plain draw? */
static bool
assigns(const char *body, const char *name)
{
	const char *field = psprintf("new\\s*\\.\\s*\"?%s\"?(?!\\w)", name);

	body = replace(body,
				   psprintf("%s\\s*:?=\\s*" DRAW ";|\\mselect\\s+" DRAW
							"into\\s+%s|\\mselect\\s+into\\s+%s\\s+" DRAW ";",
							field, field, field),
				   ";");
	return matches(body, psprintf(STATEMENT "%s\\s*=|%s\\s*:=|" INTO "%s",
								  field, field, field));
}

/* A trigger's arguments, with a space for the zero byte that ends each */
static char *
arguments_of(HeapTuple trigger, Relation catalog)
{
	bool isnull;
	const bytea *bytes = DatumGetByteaPP(heap_getattr(
		trigger, Anum_pg_trigger_tgargs, RelationGetDescr(catalog), &isnull));
	int length = VARSIZE_ANY_EXHDR(bytes);
	char *arguments = palloc0(length + 1);

	for (int i = 0; i < length; i++)
		arguments[i] = VARDATA_ANY(bytes)[i] ? VARDATA_ANY(bytes)[i] : ' ';
	return arguments;
}

/* Returns a SlTrigger for each row trigger that fires before an INSERT. */
List *
sl_triggers_before_insert(Oid relid)
{
	FormData_pg_class class;
	List *triggers = NIL;
	Relation catalog;
	ScanKeyData key;
	SysScanDesc scan;
	HeapTuple tuple;

	if (!sl_read_class(relid, &class) || !class.relhastriggers)
		return NIL;
	catalog = table_open(TriggerRelationId, AccessShareLock);
	ScanKeyInit(&key, Anum_pg_trigger_tgrelid, BTEqualStrategyNumber, F_OIDEQ,
				ObjectIdGetDatum(relid));
	scan = systable_beginscan(catalog, TriggerRelidNameIndexId, true, NULL, 1,
							  &key);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		Form_pg_trigger form = (Form_pg_trigger) GETSTRUCT(tuple);
		SlTrigger *trigger;

		if (!TRIGGER_TYPE_MATCHES(form->tgtype, TRIGGER_TYPE_ROW,
								  TRIGGER_TYPE_BEFORE, TRIGGER_TYPE_INSERT))
			continue;
		trigger = palloc(sizeof(SlTrigger));
		*trigger = (SlTrigger){pstrdup(NameStr(form->tgname)), form->tgfoid,
							   arguments_of(tuple, catalog)};
		triggers = lappend(triggers, trigger);
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return triggers;
}

/* A function's text, which is empty for one in C or one that is gone */
static char *
source_of(Oid function)
{
	HeapTuple tuple =
		sl_has_source_text(function) ?
			SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(function)) :
			NULL;
	bool isnull;

	if (!HeapTupleIsValid(tuple))
		return "";
	return TextDatumGetCString(
		SysCacheGetAttr(PROCOID, tuple, Anum_pg_proc_prosrc, &isnull));
}

/* The extension's own triggers store a sequence's values as they are. */
static bool
is_ours(Oid function)
{
	Oid schema = get_func_namespace(function);

	return schema == get_namespace_oid(SL_NAME, true) ||
		   schema == get_namespace_oid(SL_INTERNAL_SCHEMA, true);
}

/* Takes the column's name as a regular expression. */
static bool
may_replace(const SlTrigger *trigger, const char *name)
{
	const char *source = source_of(trigger->function);
	const char *word = psprintf("(?<![\\w$])%s(?![\\w$])", name);

	if (matches(trigger->arguments, word) || matches(source, word))
	{
		if (sl_function_language(trigger->function) !=
			get_language_oid("plpgsql", true))
			return true;
		source = replace(source, COMMENT, "\\1 ");
		return assigns(source, name) ||
			   (matches(source, WHOLE_ROW) &&
				(matches(trigger->arguments, word) ||
				 matches(source, psprintf("['\".]%s(?![\\w$])", name))));
	}
	return false;
}

/*
 * Might a trigger of a column's table, or of a parent that passes rows on,
 * replace its value?  A trigger that is disabled for an import still counts.
 */
bool
sl_trigger_may_replace(const SlColumn *column)
{
	ListCell *cell;

	for (; column != NULL;
		 column = column->is_partition ? NULL : column->parent)
	{
		foreach(cell, sl_triggers_before_insert(column->column.relid))
		{
			const SlTrigger *trigger = lfirst(cell);
			const char *name =
				get_attname(column->column.relid, column->column.attnum, true);

			if (name != NULL && !is_ours(trigger->function) &&
				may_replace(trigger,
							replace(name, "[[:punct:]](?<!_)", "\\\\\\&")))
				return true;
		}
	}
	return false;
}
