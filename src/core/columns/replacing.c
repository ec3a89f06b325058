/*-------------------------------------------------------------------------
 *
 * replacing.c
 *	  Whether a trigger may store something else than the sequence's value
 *
 * A trigger can scramble an id, or add a shard's number to it.  The rows then
 * say nothing about the sequence, and moving it past them would make it repeat
 * those ids, or use it up.  They look just like an import, so only the trigger
 * can tell.
 *
 * Most triggers only set a timestamp, or draw the id if it is null.  So in
 * PL/pgSQL we look for an assignment to the column of anything but a nextval,
 * or after the insert, for an UPDATE of it.  For another language, or if the
 * row is replaced as a whole, it is enough that the function or the trigger's
 * arguments name the column.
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
			  "\\mreturn\\s+(?!(?:new|old|null|coalesce|[\\s(,)])+;)"

/* What leaves that to a routine, whose text we do not see */
#define BY_ROUTINE                                                            \
	"(?:" STATEMENT "new\\s*:?=\\s*|\\mreturn\\s+)"                           \
	"(?!coalesce\\M|case\\M|\\w*populate_record\\M)[\\w.\"]+\\s*\\(|"         \
	"\\mcall\\s[^;]*\\mnew\\M(?!\\.)"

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

/*
 * Does a PL/pgSQL body assign to a field of NEW, other than a plain draw or
 * the value that it had before an UPDATE?
 */
static bool
assigns(const char *body, const char *name)
{
	const char *field = psprintf("new\\s*\\.\\s*\"?%s\"?(?!\\w)", name);

	body = replace(body,
				   psprintf("%s\\s*:?=\\s*(?:" DRAW "|old\\.\"?%s\"?\\s*);|"
							"\\mselect\\s+" DRAW "into\\s+%s|"
							"\\mselect\\s+into\\s+%s\\s+" DRAW ";",
							field, name, field, field),
				   ";");
	return matches(body, psprintf(STATEMENT
								  "%s\\s*=|%s\\s*:=|(?:" INTO
								  "|\\mfor(?:each)?\\s+|\\mcall\\s[^;]*)%s",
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

/* Returns a SlTrigger for each of a user's row triggers on INSERT. */
List *
sl_insert_triggers(Oid relid)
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

		if (form->tgisinternal || !TRIGGER_FOR_ROW(form->tgtype) ||
			!TRIGGER_FOR_INSERT(form->tgtype))
			continue;
		trigger = palloc(sizeof(SlTrigger));
		*trigger = (SlTrigger){pstrdup(NameStr(form->tgname)), form->tgfoid,
							   arguments_of(tuple, catalog),
							   TRIGGER_FOR_BEFORE(form->tgtype)};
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
	bool is_argument = matches(trigger->arguments, word);

	if (sl_function_language(trigger->function) !=
		get_language_oid("plpgsql", true))
		return trigger->is_before && (is_argument || matches(source, word));

	source = replace(source, COMMENT, "\\1 ");
	if (!trigger->is_before)
		return matches(
			source, psprintf(STATEMENT
							 "update\\s[^;]*(?:\\mset\\s|,)\\s*\"?%s\"?\\s*=",
							 name));
	return assigns(source, name) || matches(source, BY_ROUTINE) ||
		   (matches(source, WHOLE_ROW) &&
			(is_argument ||
			 matches(source, psprintf("['\".]%s(?![\\w$])", name))));
}

/* A partition has copies of its parent's triggers, and a child has none. */
static bool
has_replacing_trigger(Oid relid, const char *column)
{
	FormData_pg_attribute attribute;
	ListCell *cell;

	foreach(cell, sl_insert_triggers(relid))
	{
		const SlTrigger *trigger = lfirst(cell);

		if (!is_ours(trigger->function) &&
			may_replace(trigger,
						replace(column, "[[:punct:]](?<!_)", "\\\\\\&")))
			return true;
	}
	if (!sl_read_attribute(relid, get_attnum(relid, column), &attribute) ||
		attribute.attinhcount == 0 || get_rel_relispartition(relid))
		return false;
	foreach(cell, sl_parents_of(relid))
	{
		if (has_replacing_trigger(lfirst_oid(cell), column))
			return true;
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
	const char *name =
		get_attname(column->column.relid, column->column.attnum, true);

	return name != NULL && has_replacing_trigger(column->column.relid, name);
}
