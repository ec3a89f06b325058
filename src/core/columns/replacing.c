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
#include "catalog/pg_type.h"
#include "commands/proclang.h"
#include "commands/trigger.h"
#include "regex/regex.h"
#include "utils/builtins.h"
#include "utils/catcache.h"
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
			  "\\mreturn\\s+(?:\\w*populate_record|new\\s*#=)"

/* What returns the row under another name */
#define RENAMED                                                               \
	"\\malias\\s+for\\s+new\\M|\\mreturn\\s+(?!(?:new|old|null)\\M)\\w+\\s*;"

/* What leaves that to a function, whose text we do not see */
#define BY_FUNCTION                                                           \
	"(?:" STATEMENT "new\\s*:?=\\s*|\\mreturn\\s+)"                           \
	"(?!coalesce\\M|case\\M|\\w*populate_record\\M)[\\w.\"]+\\s*\\("

/* What comes before a name, if that has a schema or quotes */
#define QUALIFIER "(?:[\\w\"%$]+\\.)?\"?"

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

/* A regular expression that matches just this name */
static char *
as_pattern(const char *name)
{
	return replace(name, "[[:punct:]](?<!_)", "\\\\\\&");
}

/*
 * Does a PL/pgSQL body assign to a field of a row, other than a plain draw or
 * the value that it had before an UPDATE?
 */
static bool
assigns(const char *body, const char *row, const char *name)
{
	const char *field = psprintf("%s\\s*\\.\\s*\"?%s\"?(?!\\w)", row, name);

	body = replace(body,
				   psprintf("%s\\s*:?=\\s*(?:" DRAW "|old\\.\"?%s\"?\\s*);|"
							"\\mselect\\s+" DRAW "into\\s+%s|"
							"\\mselect\\s+into\\s+%s\\s+" DRAW ";",
							field, name, field, field),
				   ";");
	return matches(body, psprintf(STATEMENT "%s\\s*=|%s\\s*:=|(?:" INTO
											"|\\mfor(?:each)?\\s+)%s",
								  field, field, field));
}

/* Does any procedure of this name have an output parameter? */
static bool
has_output(const char *name)
{
	CatCList *found =
		SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum(name));
	bool has = false;

	for (int i = 0; i < found->n_members; i++)
	{
		Form_pg_proc form =
			(Form_pg_proc) GETSTRUCT(&found->members[i]->tuple);

		has |=
			form->prokind == PROKIND_PROCEDURE && form->prorettype != VOIDOID;
	}
	ReleaseSysCacheList(found);
	return has;
}

/* Does a PL/pgSQL body hand the row or its field to such a procedure? */
static bool
calls_with_output(const char *body, const char *name)
{
	const char *call = psprintf(
		"\\mcall\\s+(?:[\\w\"]+\\.)?(\"[^\"]+\"|\\w+)\\s*\\([^;]*\\mnew\\M(?:\\.\"?%s\\M|(?!\\.))",
		name);
	List *procedures;
	ListCell *cell;

	/* This keeps nothing but the procedures' names. */
	if (!matches(body, call) ||
		!SplitIdentifierString(
			replace(replace(body, psprintf("%s|.", call), "\\1,"),
					"^,+|,+$|(,),+", "\\1"),
			',', &procedures))
		return false;
	foreach(cell, procedures)
	{
		if (has_output(lfirst(cell)))
			return true;
	}
	return false;
}

/*
 * Does a PL/pgSQL body update the column in one of these tables, perhaps by
 * putting the name of its own together?
 */
static bool
updates(const char *body, const char *name, const List *tables)
{
	const char *names =
		matches(body, "\\mtg_(?:table_name|relid|relname)\\M") ? "%[\\w$]+|'" :
																 "(?!)";
	ListCell *cell;

	foreach(cell, tables)
	{
		const char *table = get_rel_name(lfirst_oid(cell));

		if (table != NULL)
			names = psprintf("%s|%s\\M", names, as_pattern(table));
	}
	return matches(
		body,
		psprintf("\\mupdate\\s+(?:only\\s+)?%s(?:%s)[^;]*\\mset\\M"
				 "(?:(?:(?!\\mwhere\\M)[^;])*,)?[\\s(]*\"?%s(?![\\w$])\"?\\s*"
				 "(?:[\\w\\s,\"]*\\)\\s*)?=",
				 QUALIFIER, names, name));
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

/* Returns an SlInsertTrigger for each of a user's triggers on INSERT. */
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
		SlInsertTrigger *trigger;

		if (form->tgisinternal || !TRIGGER_FOR_INSERT(form->tgtype))
			continue;
		trigger = palloc(sizeof(SlInsertTrigger));
		*trigger = (SlInsertTrigger){
			pstrdup(NameStr(form->tgname)), form->tgfoid,
			arguments_of(tuple, catalog),
			TRIGGER_FOR_ROW(form->tgtype) && TRIGGER_FOR_BEFORE(form->tgtype),
			OidIsValid(form->tgparentid)};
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

/*
 * Takes the column's name as a pattern, and its table.  The
 * patterns that contain a name are slow to compile, so they come last.
 */
static bool
may_replace(const SlInsertTrigger *trigger, const char *name, Oid relid)
{
	const char *source = source_of(trigger->function);
	const char *word = psprintf("(?<![\\w$])%s(?![\\w$])", name);
	bool is_argument =
		trigger->arguments[0] != '\0' && matches(trigger->arguments, word);

	if (sl_function_language(trigger->function) !=
		get_language_oid("plpgsql", true))
		return trigger->is_before && (is_argument || matches(source, word));

	source = replace(source, COMMENT, "\\1 ");
	if (!trigger->is_before)
		return matches(source, "\\mupdate\\s[^;]*\\mset\\M") &&
			   (is_argument ?
					updates(source, psprintf("(?:%s|%%[\\w$]+)", name),
							sl_lineage_of(relid)) :
					matches(source, word) &&
						updates(source, name, sl_lineage_of(relid)));
	if (matches(source, BY_FUNCTION) ||
		(matches(source, "\\mcall\\s") && calls_with_output(source, name)))
		return true;
	if (matches(source, WHOLE_ROW) &&
		(is_argument || matches(source, psprintf("['\".]%s(?![\\w$])", name))))
		return true;
	if (matches(source, RENAMED))
		return is_argument || matches(source, psprintf("'%s'", name)) ||
			   assigns(source, "\\w+", name);
	return matches(source, word) && assigns(source, "new", name);
}

/*
 * Might a trigger of a column's table, or of a parent that passes rows on,
 * replace its value?  A parent that the sequence feeds is asked by itself.  A
 * trigger that is disabled for an import still counts, as the rows may come
 * from where it was not.
 */
static bool
is_replaced(const SlColumn *column)
{
	Oid relid = column->column.relid;
	FormData_pg_attribute attribute;
	ListCell *table;
	ListCell *cell;

	if (!sl_read_attribute(relid, column->column.attnum, &attribute))
		return false;
	foreach(table, attribute.attinhcount > 0 && column->parent == NULL ?
					   sl_lineage_of(relid) :
					   list_make1_oid(relid))
	{
		foreach(cell, sl_insert_triggers(lfirst_oid(table)))
		{
			const SlInsertTrigger *trigger = lfirst(cell);

			if (!trigger->is_inherited && !is_ours(trigger->function) &&
				may_replace(trigger, as_pattern(NameStr(attribute.attname)),
							relid))
				return true;
		}
	}
	return false;
}

/*
 * Returns one of a sequence's columns whose values a trigger may replace, or
 * NULL.  Then no other column counts either: an archive that was made LIKE the
 * table has its default and its ids, but not its trigger.
 */
const SlColumn *
sl_replaced_column(const List *columns, Oid sequence)
{
	ListCell *cell;

	foreach(cell, columns)
	{
		const SlColumn *column = lfirst(cell);

		if (column->link == SL_DIRECT && is_replaced(column) &&
			sl_column_may_draw(column, sequence))
			return column;
	}
	return NULL;
}
