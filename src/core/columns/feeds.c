/*-------------------------------------------------------------------------
 *
 * feeds.c
 *	  Which columns a sequence feeds, how, and who owns them
 *
 * The DDL checks and every tool get their answer here, so that they agree.
 *
 * Values start in the columns that are tied to the sequence; see defaults.c.
 * From there they go on to the table's partitions, to inheritance children
 * that a trigger may fill, and to the columns that refer to any of these by a
 * foreign key.  All of that is found by index, in either direction, and each
 * column is visited once, so the time is linear in the number of columns.
 *
 * No table is locked, and whatever is dropped meanwhile is passed over.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/dependency.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/columns/defaults.h"
#include "core/columns/feeds.h"
#include "core/columns/width.h"
#include "lib/catalog.h"

typedef struct Visit
{
	uint64 key;
	char status;
	SlColumn *column;
} Visit;

#define SH_PREFIX visits
#define SH_ELEMENT_TYPE Visit
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) hash_bytes((void *) &(key), sizeof(uint64))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* The columns found so far.  The list grows while it is being walked. */
typedef struct Walk
{
	List *columns;
	visits_hash *visits;
} Walk;

SlTriggerHook sl_trigger_hook = NULL;

static Walk
begin_walk(void)
{
	return (Walk){.visits = visits_create(CurrentMemoryContext, 4, NULL)};
}

static uint64
key_of(Oid relid, int16 attnum, SlLink link)
{
	return (uint64) relid << 32 | (uint32) (uint16) attnum << 1 |
		   (link == SL_DERIVED);
}

static bool
was_visited(Walk *walk, Oid relid, int16 attnum)
{
	return visits_lookup(walk->visits, key_of(relid, attnum, SL_DIRECT)) ||
		   visits_lookup(walk->visits, key_of(relid, attnum, SL_DERIVED));
}

/*
 * Returns a column's place in the walk, adding it if need be, or NULL if it
 * does not exist or can hold no value.  A partition can get plain values from
 * its parent and derived ones from its own default, and is then listed twice.
 */
static SlColumn *
visit(Walk *walk, Oid relid, int16 attnum, SlLink link)
{
	bool found;
	Visit *entry =
		visits_insert(walk->visits, key_of(relid, attnum, link), &found);
	FormData_pg_attribute attribute;
	FormData_pg_class class;
	SlColumn *column;

	if (found)
		return entry->column;
	entry->column = NULL;
	if (attnum <= 0 || !sl_read_class(relid, &class) ||
		(class.relkind != RELKIND_RELATION &&
		 class.relkind != RELKIND_PARTITIONED_TABLE &&
		 class.relkind != RELKIND_FOREIGN_TABLE &&
		 class.relkind != RELKIND_VIEW) ||
		!sl_read_attribute(relid, attnum, &attribute))
		return NULL;

	column = palloc(sizeof(SlColumn));
	*column = (SlColumn){.column = {.relid = relid, .attnum = attnum},
						 .link = link,
						 .relkind = class.relkind,
						 .owner = class.relowner,
						 .is_partition = class.relispartition,
						 .has_children = class.relhassubclass};
	column->origin = column;
	sl_describe_type(&column->column, attribute.atttypid, attribute.atttypmod);
	walk->columns = lappend(walk->columns, column);
	return entry->column = column;
}

/* Like visit, for a column that gets its values from another */
static SlColumn *
visit_after(Walk *walk, Oid relid, int16 attnum, SlLink link,
			const SlColumn *from)
{
	int known = list_length(walk->columns);
	SlColumn *column = visit(walk, relid, attnum, link);

	if (list_length(walk->columns) > known)
		column->origin = from->origin;
	return column;
}

/* Notes that a walk against the flow of values has led from "from" to here. */
static void
visit_source(Walk *walk, Oid relid, int16 attnum, SlColumn *from)
{
	SlColumn *source = visit(walk, relid, attnum, SL_DIRECT);

	if (source != NULL)
		source->reached_from = lappend(source->reached_from, from);
}

/*
 * If a constraint is a foreign key with "from" at one end, visits the column
 * at the other: the referring one if "onward", or else the referenced one.
 */
static void
follow_constraint(Walk *walk, Oid constraint, SlColumn *from, bool onward)
{
	HeapTuple tuple = SearchSysCache1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;
	AttrNumber referring[INDEX_MAX_KEYS];
	AttrNumber referenced[INDEX_MAX_KEYS];
	int count = 0;

	if (!HeapTupleIsValid(tuple))
		return;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	if (form->contype == CONSTRAINT_FOREIGN &&
		(onward ? form->confrelid : form->conrelid) == from->column.relid)
		DeconstructFkConstraintRow(tuple, &count, referring, referenced, NULL,
								   NULL, NULL, NULL, NULL);

	for (int i = 0; i < count; i++)
	{
		if (onward && referenced[i] == from->column.attnum)
			(void) visit_after(walk, form->conrelid, referring[i],
							   SL_FOREIGN_KEY, from);
		else if (!onward && referring[i] == from->column.attnum)
			visit_source(walk, form->confrelid, referenced[i], from);
	}
	ReleaseSysCache(tuple);
}

static void
visit_referring(Walk *walk, SlColumn *from)
{
	ListCell *cell;

	from->dependents = sl_dependents(RelationRelationId, from->column.relid,
									 from->column.attnum);
	foreach(cell, from->dependents)
	{
		Form_pg_depend row = lfirst(cell);

		/* The column's own keys depend on it too, but automatically. */
		if (row->classid == ConstraintRelationId &&
			row->deptype == DEPENDENCY_NORMAL)
			follow_constraint(walk, row->objid, from, true);
	}
}

static void
visit_referenced(Walk *walk, SlColumn *from)
{
	ListCell *cell;

	foreach(cell, sl_catalog_rows(
					  ConstraintRelationId, ConstraintRelidTypidNameIndexId,
					  Anum_pg_constraint_conrelid, from->column.relid))
	{
		Form_pg_constraint row = lfirst(cell);

		if (row->contype == CONSTRAINT_FOREIGN)
			follow_constraint(walk, row->oid, from, false);
	}
}

/* The number that a column has in a parent or child of its table */
static int16
same_column(const SlColumn *column, Oid relative)
{
	const char *name =
		get_attname(column->column.relid, column->column.attnum, true);

	return name ? get_attnum(relative, name) : InvalidAttrNumber;
}

/*
 * Rows that are inserted into a parent reach its partitions, and by way of a
 * trigger its inheritance children.  But a child that has a default of its own
 * is taken to use that.
 */
static bool
takes_parents_values(Oid child, int16 attnum)
{
	FormData_pg_attribute attribute;

	return sl_read_attribute(child, attnum, &attribute) &&
		   attribute.attinhcount > 0 &&
		   (get_rel_relispartition(child) ||
			(!attribute.atthasdef && !attribute.attidentity));
}

static void
visit_children(Walk *walk, SlColumn *from)
{
	ListCell *cell;

	if (!from->has_children)
		return;
	foreach(cell, sl_children_of(from->column.relid))
	{
		Oid relid = lfirst_oid(cell);
		int16 attnum = same_column(from, relid);
		SlColumn *child;

		if (takes_parents_values(relid, attnum) &&
			(child = visit_after(walk, relid, attnum, from->link, from)) !=
				NULL)
		{
			if (child->parent != from)
				from->children = lappend(from->children, child);
			child->parent = from;
			if (from->link == SL_SCOPED)
			{
				child->link = SL_SCOPED;
				child->scope_columns = from->scope_columns;
			}
		}
		else if (from->link == SL_DIRECT &&
				 !was_visited(walk, relid, attnum) &&
				 (child = visit(walk, relid, attnum, SL_DERIVED)) != NULL)
			child->overrides_parent = true;
	}
}

static void
visit_parents(Walk *walk, SlColumn *from)
{
	ListCell *cell;

	if (!takes_parents_values(from->column.relid, from->column.attnum))
		return;
	foreach(cell, sl_parents_of(from->column.relid))
	{
		Oid relid = lfirst_oid(cell);

		visit_source(walk, relid, same_column(from, relid), from);
	}
}

/*
 * Adds the columns that the walk's pass their values on to.  Children come
 * first, so that none is taken for a column that merely refers to another.
 */
static List *
walk_onward(Walk *walk)
{
	ListCell *cell;

	foreach(cell, walk->columns)
	{
		CHECK_FOR_INTERRUPTS();
		visit_children(walk, lfirst(cell));
	}
	foreach(cell, walk->columns)
	{
		SlColumn *column = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (column->link == SL_FOREIGN_KEY)
			visit_children(walk, column);
		if (column->link != SL_DERIVED)
			visit_referring(walk, column);
	}
	return walk->columns;
}

/* Visits a column that is tied to a sequence and has the default "expr". */
static SlColumn *
visit_tied(Walk *walk, Oid relid, int16 attnum, Node *expr, Oid sequence)
{
	bool plain = sl_default_is_plain(expr, sequence);
	SlColumn *fed = visit(walk, relid, attnum, plain ? SL_DIRECT : SL_DERIVED);

	if (fed != NULL && plain)
		sl_narrow_by_casts(&fed->column, expr);
	return fed;
}

/* A domain over this one has a copy of the default, and is found by itself. */
static void
visit_columns_of_domain(Walk *walk, Oid domain, Oid sequence)
{
	Node *expr = get_typdefault(domain);
	SlColumn *fed;
	ListCell *cell;

	foreach(cell, sl_dependents(TypeRelationId, domain, SL_ANY_PART))
	{
		Form_pg_depend row = lfirst(cell);
		FormData_pg_attribute attribute;

		if (row->classid == RelationRelationId && row->objsubid > 0 &&
			sl_read_attribute(row->objid, row->objsubid, &attribute) &&
			!attribute.atthasdef &&
			get_rel_relkind(row->objid) != RELKIND_VIEW &&
			(fed = visit_tied(walk, row->objid, row->objsubid, expr,
							  sequence)) != NULL)
			fed->domain_owner = sl_type_owner(domain);
	}
}

/* Visits the column that a trigger fills, if a feature knows the trigger. */
static void
visit_numbered(Walk *walk, Oid trigger)
{
	SlColumn filled;
	SlColumn *fed;

	if (sl_trigger_hook != NULL && sl_trigger_hook(trigger, &filled) &&
		(fed = visit(walk, filled.column.relid, filled.column.attnum,
					 filled.link)) != NULL)
	{
		fed->link = filled.link;
		fed->scope_columns = filled.scope_columns;
	}
}

/* Visits the column that owns a sequence, unless its default led there. */
static void
visit_owner(Walk *walk, Oid sequence)
{
	ListCell *cell;

	foreach(cell, sl_dependencies(RelationRelationId, sequence))
	{
		Form_pg_depend row = lfirst(cell);
		const SlColumn *first = walk->columns ? linitial(walk->columns) : NULL;
		int known = list_length(walk->columns);
		SlColumn *fed;

		if (row->refclassid != RelationRelationId || row->refobjsubid == 0 ||
			(first != NULL && first->column.relid == row->refobjid &&
			 first->column.attnum == row->refobjsubid))
			continue;
		fed = visit_tied(walk, row->refobjid, row->refobjsubid,
						 sl_read_default(row->refobjid, row->refobjsubid),
						 sequence);
		if (list_length(walk->columns) > known && fed->link == SL_DERIVED)
			fed->is_opaque = sl_calls_function(
				AttrDefaultRelationId,
				GetAttrDefaultOid(row->refobjid, row->refobjsubid));
	}
}

/* Returns a list of SlColumn: all that a sequence feeds. */
List *
sl_columns_fed_by(Oid sequence)
{
	Walk walk = begin_walk();
	ListCell *cell;

	if (get_rel_relkind(sequence) != RELKIND_SEQUENCE)
		return NIL;

	foreach(cell, sl_dependents(RelationRelationId, sequence, SL_ANY_PART))
	{
		Form_pg_depend row = lfirst(cell);

		if (row->classid == TypeRelationId &&
			get_typtype(row->objid) == TYPTYPE_DOMAIN)
			visit_columns_of_domain(&walk, row->objid, sequence);
		else if (row->classid == TriggerRelationId)
			visit_numbered(&walk, row->objid);
		else if (row->classid == AttrDefaultRelationId)
		{
			ObjectAddress column = GetAttrDefaultColumnAddress(row->objid);
			Node *expr = sl_read_default(column.objectId, column.objectSubId);

			if (expr != NULL)
				visit_tied(&walk, column.objectId, column.objectSubId, expr,
						   sequence);
		}
	}
	visit_owner(&walk, sequence);
	return walk_onward(&walk);
}

/* Visits a column as one that values are known to arrive in. */
static void
visit_fed(Walk *walk, Oid relid, int16 attnum)
{
	SlColumn *fed = visit(walk, relid, attnum, SL_DIRECT);

	if (fed != NULL)
		sl_narrow_by_casts(&fed->column, sl_read_default(relid, attnum));
}

/* Returns a list of SlColumn: this one, and those that its values go on to. */
List *
sl_columns_from(Oid relid, int16 attnum)
{
	Walk walk = begin_walk();

	visit_fed(&walk, relid, attnum);
	return walk_onward(&walk);
}

static void
visit_starts(Walk *walk, SlColumnId id)
{
	FormData_pg_class class;
	int last = id.attnum;

	if (id.attnum == 0 && sl_read_class(id.relid, &class))
		last = class.relnatts;
	for (int attnum = Max(id.attnum, 1); attnum <= last; attnum++)
	{
		SlColumn *start = visit(walk, id.relid, attnum, SL_DIRECT);

		if (start != NULL)
			start->is_start = true;
	}
}

/*
 * Takes the columns that a walk against the flow has found tied to a sequence.
 * Retraces that walk to those of its starting columns that the sequence feeds,
 * and returns them with the columns that they pass their values on to.
 */
static List *
retrace(List *tied, Oid sequence)
{
	Walk walk = begin_walk();
	ListCell *cell;

	foreach(cell, tied)
	{
		SlColumn *column = lfirst(cell);

		if (column->traced_for == sequence)
			continue;
		column->traced_for = sequence;
		if (column->is_start)
			visit_fed(&walk, column->column.relid, column->column.attnum);
		tied = list_concat(tied, column->reached_from);
	}
	return walk_onward(&walk);
}

static SlFeed *
find_feed(const List *feeds, Oid sequence)
{
	ListCell *cell;

	foreach(cell, feeds)
	{
		if (((SlFeed *) lfirst(cell))->sequence == sequence)
			return lfirst(cell);
	}
	return NULL;
}

/*
 * Takes a list of SlColumnId, and returns an SlFeed for each wanted sequence
 * whose values end up in any of them as they are, perhaps by way of foreign
 * keys.  It lists those columns, and the ones that their values go on to.
 */
List *
sl_feeds_into(const List *ids, bool (*wanted)(Oid sequence))
{
	Walk walk = begin_walk();
	List *feeds = NIL;
	ListCell *cell;
	ListCell *inner;

	foreach(cell, ids)
		visit_starts(&walk, *(SlColumnId *) lfirst(cell));

	foreach(cell, walk.columns)
	{
		SlColumn *column = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		visit_parents(&walk, column);
		visit_referenced(&walk, column);
		foreach(inner, sl_sequences_of_column(column->column.relid,
											  column->column.attnum))
		{
			SlFeed *feed = find_feed(feeds, lfirst_oid(inner));

			if (feed == NULL && wanted(lfirst_oid(inner)))
			{
				feed = palloc0(sizeof(SlFeed));
				feed->sequence = lfirst_oid(inner);
				feeds = lappend(feeds, feed);
			}
			if (feed != NULL)
				feed->columns = lappend(feed->columns, column);
		}
	}

	foreach(cell, feeds)
	{
		SlFeed *feed = lfirst(cell);

		feed->columns = retrace(feed->columns, feed->sequence);
	}
	return feeds;
}

/* Does a role own a sequence, or have any of some privileges on it? */
static bool
role_may(Oid role, Oid sequence, AclMode privileges)
{
	FormData_pg_class class;
	bool missing = false;

	return sl_read_class(sequence, &class) &&
		   (has_privs_of_role(role, class.relowner) ||
			pg_class_aclcheck_ext(sequence, role, privileges, &missing) ==
				ACLCHECK_OK);
}

/*
 * May a column's rows move a sequence?  Any role can name any sequence in a
 * default, and store what it likes in its own table.  So whoever could have
 * tied the two, or stored the rows, must be able to move it anyway: the owners
 * of the table, of its parents, and of the column's domain.
 */
bool
sl_column_is_trusted(const SlColumn *column, Oid sequence)
{
	for (; column != NULL; column = column->parent)
	{
		if (!role_may(column->owner, sequence, ACL_UPDATE) ||
			(OidIsValid(column->domain_owner) &&
			 !role_may(column->domain_owner, sequence, ACL_UPDATE)))
			return false;
	}
	return true;
}

/* Do a column's values come from a table whose owner may draw them? */
bool
sl_column_may_draw(const SlColumn *column, Oid sequence)
{
	return role_may(column->origin->owner, sequence, ACL_USAGE | ACL_UPDATE);
}

/* schema.table.column, quoted for SQL */
char *
sl_column_name(const SequenceAmColumn *column)
{
	const char *name = get_attname(column->relid, column->attnum, true);

	return psprintf("%s.%s", sl_relation_name(column->relid),
					name ? quote_identifier(name) : "?");
}
