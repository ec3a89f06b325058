/*-------------------------------------------------------------------------
 *
 * limits.c
 *	  What keeps a sequence from going on
 *
 * A limit is a range of values for which an insert would fail.  Every tool
 * gets its limits here, so that they agree: health and metrics count the
 * values up to the nearest, catch_up and following stay before it, and widen
 * names those that it cannot lift.
 *
 * The limits of a partition hold only for the values that can reach it.  So we
 * go down each tree of partitions with the set of those values.  Only range
 * partitions count, and only if the id is the first column of their key. Those
 * of a list are made as their values come into use.
 *
 * This goes by the catalogs, and neither reads nor locks a table.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/pg_attrdef.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_index.h"
#include "catalog/pg_partitioned_table.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_coerce.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "core/columns/limits.h"
#include "core/columns/refusals.h"
#include "core/columns/series.h"
#include "core/columns/width.h"
#include "lib/catalog.h"
#include "lib/compat.h"

/* A column whose limits are being collected */
typedef struct Place
{
	const SlSequenceInfo *info;
	const SlColumn *column;
	const List *reach; /* the spans of the values that can come here */
	bool is_local;	   /* does something else than the id lead here? */
	List **limits;
} Place;

static void add_dependents(const Place *place,
						   const FormData_pg_attribute *attribute,
						   const SlVariable *id);
static void add_tree(Place place);

/* The end of the bigints that a step leads to */
static int64
far_end(int64 step)
{
	return step > 0 ? PG_INT64_MAX : PG_INT64_MIN;
}

/*
 * Makes a limit that nothing lies beyond.  Its range begins where the
 * sequence's does, or the column's if that is later.
 */
SlLimit *
sl_make_limit(const SequenceAmState *options, SlLimitKind kind,
			  const SlColumn *column, int64 last)
{
	int64 step = options->increment;
	int64 first = step > 0 ? options->min : options->max;
	SlLimit *limit = palloc(sizeof(SlLimit));

	if (column != NULL)
		first = step > 0 ? Max(first, column->column.min) :
						   Min(first, column->column.max);
	*limit = (SlLimit){.kind = kind,
					   .column = column,
					   .first = first,
					   .last = last,
					   .until = far_end(step)};
	return limit;
}

/* Adds a limit for each span that an object refuses, and returns those. */
static List *
add_spans(const Place *place, const List *refused, SlLimitKind kind,
		  ObjectAddress object)
{
	const SequenceAmState *options = &place->info->options;
	int64 step = options->increment;
	int64 unit = step > 0 ? 1 : -1;
	List *spans = sl_complement_spans(
		sl_complement_spans(sl_intersect_spans(refused, place->reach)));
	const SlLimit *previous = NULL;
	List *added = NIL;

	for (int i = 0; i < list_length(spans); i++)
	{
		const SlSpan *span =
			list_nth(spans, step > 0 ? i : list_length(spans) - 1 - i);
		int64 begin = step > 0 ? span->low : span->high;
		bool is_at_start = begin == far_end(-unit);
		SlLimit *limit = sl_make_limit(options, kind, place->column,
									   is_at_start ? begin : begin - unit);

		limit->object = object;
		limit->until = step > 0 ? span->high : span->low;
		limit->is_at_start = is_at_start;
		limit->is_local = place->is_local && kind == SL_CHECK_LIMIT;
		if (previous != NULL &&
			sl_is_beyond(step, previous->until + unit, limit->first))
			limit->first = previous->until + unit;
		previous = limit;

		/*
		 * A foreign key need not be able to refer to the earliest rows, and a
		 * check that admits only the first value is meant for a single row.
		 */
		if (is_at_start ?
				place->column->link != SL_FOREIGN_KEY :
				kind != SL_CHECK_LIMIT || limit->first != limit->last ||
					limit->until != far_end(step))
			added = lappend(added, limit);
	}
	*place->limits = list_concat(*place->limits, added);
	return added;
}

/* A stored tree, or NULL if the column is null or its row is gone */
static Node *
read_tree(SlCacheId cache, Oid oid, AttrNumber column)
{
	HeapTuple tuple = SearchSysCache1(cache, ObjectIdGetDatum(oid));
	bool isnull;
	Datum stored;
	Node *tree;

	if (!HeapTupleIsValid(tuple))
		return NULL;
	stored = SysCacheGetAttr(cache, tuple, column, &isnull);
	tree = isnull ? NULL : stringToNode(TextDatumGetCString(stored));
	ReleaseSysCache(tuple);
	return tree;
}

/*
 * The checks of an inheritance child are the old way to say which rows go
 * there, and another child takes the rest.
 */
static void
add_check(const Place *place, Oid constraint, Oid table, const SlVariable *id,
		  bool is_in_child)
{
	HeapTuple tuple =
		SearchSysCacheCopy1(CONSTROID, ObjectIdGetDatum(constraint));
	Form_pg_constraint form;
	Node *condition;

	if (!HeapTupleIsValid(tuple))
		return;
	form = (Form_pg_constraint) GETSTRUCT(tuple);
	if (form->contype != CONSTRAINT_CHECK || !sl_is_enforced(form) ||
		form->conrelid != table ||
		(form->coninhcount > 0 ? place->column->parent != NULL : is_in_child))
		return;
	condition = read_tree(CONSTROID, constraint, Anum_pg_constraint_conbin);
	if (condition != NULL)
		add_spans(place, sl_ids_rejected_by(condition, id), SL_CHECK_LIMIT,
				  (ObjectAddress){ConstraintRelationId, constraint});
}

static void
add_domains(const Place *place, Oid type, const SlVariable *id)
{
	ListCell *cell;

	for (; type >= FirstGenbkiObjectId;
		 type = GetSysCacheOid1(TYPEOID, Anum_pg_type_typbasetype,
								ObjectIdGetDatum(type)))
	{
		foreach(cell,
				sl_catalog_rows(ConstraintRelationId, ConstraintTypidIndexId,
								Anum_pg_constraint_contypid, type))
			add_check(place, ((Form_pg_constraint) lfirst(cell))->oid,
					  InvalidOid, id, false);
	}
}

/* A partial index computes its expressions only for the rows that it takes. */
static void
add_index(const Place *place, Oid index, const SlVariable *id)
{
	Node *predicate = read_tree(INDEXRELID, index, Anum_pg_index_indpred);
	Node *keys = read_tree(INDEXRELID, index, Anum_pg_index_indexprs);
	List *failing;

	if (IndexGetRelation(index, true) != place->column->column.relid ||
		(place->column->parent != NULL && get_rel_relispartition(index)))
		return;
	failing = sl_ids_failing_in(keys, id);
	if (failing != NIL && predicate != NULL)
		failing = sl_intersect_spans(
			failing, sl_complement_spans(sl_ids_rejected_by(predicate, id)));
	add_spans(place, list_concat(failing, sl_ids_failing_in(predicate, id)),
			  SL_CAST_LIMIT, (ObjectAddress){RelationRelationId, index});
}

/*
 * Adds the limits of a column that stores an expression of the id, or refers
 * to one that does.
 */
static void
add_result(const Place *source, SlColumn *column, Node *expr,
		   const SlVariable *id)
{
	Place place = *source;
	FormData_pg_attribute attribute;
	SlVariable computed;
	Oid type;

	place.column = column;
	column->origin = source->column->origin;
	if (!sl_read_attribute(column->column.relid, column->column.attnum,
						   &attribute))
		return;
	if (column->link == SL_FOREIGN_KEY)
	{
		type = getBaseTypeAndTypmod(attribute.atttypid, &attribute.atttypmod);
		expr = coerce_to_target_type(NULL, expr, exprType(expr), type,
									 attribute.atttypmod, COERCION_ASSIGNMENT,
									 COERCE_IMPLICIT_CAST, -1);
		add_spans(&place, sl_ids_failing_in(expr, id), SL_CAST_LIMIT,
				  InvalidObjectAddress);
	}
	if (sl_compute_variable(id, expr, attribute.attnum, &computed))
		add_dependents(&place, &attribute, &computed);
}

/* A generated column, or for a derived column its own default */
static void
add_computed(const Place *place, ObjectAddress column, const SlVariable *id)
{
	FormData_pg_attribute attribute;
	Node *expr;
	ListCell *cell;

	if (column.objectId != place->column->column.relid ||
		!sl_read_attribute(column.objectId, column.objectSubId, &attribute) ||
		(attribute.attinhcount > 0 && place->column->parent != NULL) ||
		(expr = sl_read_default(column.objectId, column.objectSubId)) == NULL)
		return;
	while (IsA(expr, CoerceToDomain))
		expr = (Node *) ((CoerceToDomain *) expr)->arg;
	add_spans(place, sl_ids_failing_in(expr, id), SL_CAST_LIMIT, column);

	foreach(cell, sl_columns_from(column.objectId, column.objectSubId))
	{
		SlColumn *result = lfirst(cell);

		if (result->parent == NULL)
			add_result(place, result, expr, id);
	}
}

/*
 * Adds the limits of all the expressions that are given a column's value.
 * Another table's expression can depend on the column too, by selecting it
 * from a value of the row type, and is passed over.
 */
static void
add_dependents(const Place *place, const FormData_pg_attribute *attribute,
			   const SlVariable *id)
{
	const SlColumn *column = place->column;
	ListCell *cell;

	if (column->parent == NULL)
		add_domains(place, attribute->atttypid, id);
	foreach(cell, column->dependents)
	{
		Form_pg_depend row = lfirst(cell);

		/* A check depends on its columns twice. */
		if (row->classid == ConstraintRelationId &&
			row->deptype == DEPENDENCY_NORMAL)
			add_check(place, row->objid, column->column.relid, id,
					  attribute->attinhcount > 0 && !column->is_partition);
		else if (row->classid == AttrDefaultRelationId &&
				 row->deptype == DEPENDENCY_NORMAL)
			add_computed(place, GetAttrDefaultColumnAddress(row->objid), id);
		else if (row->classid == RelationRelationId)
			add_index(place, row->objid, id);
	}
}

/* The same, for a column that stores the ids as they are */
static void
add_expressions(const Place *place)
{
	const SequenceAmColumn *column = &place->column->column;
	const SequenceAmState *options = &place->info->options;
	SlVariable id = {.attnum = column->attnum,
					 .range = {Max(options->min, column->min),
							   Min(options->max, column->max)},
					 .position = place->info->position.last_value};
	FormData_pg_attribute attribute;

	if (id.range.low <= id.range.high &&
		sl_read_attribute(column->relid, id.attnum, &attribute) &&
		sl_type_holds_ids(id.type = getBaseType(attribute.atttypid)))
		add_dependents(place, &attribute, &id);
}

/* Is this column the first of its table's key for range partitions? */
static bool
leads_range_key(Oid relid, int16 attnum)
{
	HeapTuple tuple = SearchSysCache1(PARTRELID, ObjectIdGetDatum(relid));
	Form_pg_partitioned_table key;
	bool leads;

	if (!HeapTupleIsValid(tuple))
		return false;
	key = (Form_pg_partitioned_table) GETSTRUCT(tuple);
	leads = key->partstrat == PARTITION_STRATEGY_RANGE &&
			key->partattrs.values[0] == attnum;
	ReleaseSysCache(tuple);
	return leads;
}

/*
 * The first or the last integer that one of a partition's bounds lets in.  In
 * a key of several columns, the id at a bound is shared by two partitions,
 * unless the next column's bound is infinite.
 */
static int64
integer_at(const List *bound, bool is_upper)
{
	const PartitionRangeDatum *datum = linitial(bound);
	const Const *value = (Const *) datum->value;
	PartitionRangeDatumKind rest =
		list_length(bound) > 1 ?
			((PartitionRangeDatum *) lsecond(bound))->kind :
			PARTITION_RANGE_DATUM_MINVALUE;
	int64 id;

	if (datum->kind != PARTITION_RANGE_DATUM_VALUE)
		return far_end(datum->kind);
	if (!sl_value_to_id(value->constvalue, getBaseType(value->consttype), -1,
						&id))
		return far_end(is_upper ? 1 : -1);
	if (is_upper)
		return id -
			   (rest == PARTITION_RANGE_DATUM_MINVALUE && id > PG_INT64_MIN);
	return id + (rest == PARTITION_RANGE_DATUM_MAXVALUE && id < PG_INT64_MAX);
}

/* Reads a range partition's bounds.  Returns false for a default partition. */
static bool
read_bounds(Oid relid, SlSpan *span)
{
	const PartitionBoundSpec *spec = (PartitionBoundSpec *) read_tree(
		RELOID, relid, Anum_pg_class_relpartbound);

	/* One that has just been dropped or detached holds nothing. */
	*span = (SlSpan){1, 0};
	if (spec != NULL && spec->is_default)
		return false;
	if (spec != NULL && spec->strategy == PARTITION_STRATEGY_RANGE)
		*span = (SlSpan){integer_at(spec->lowerdatums, false),
						 integer_at(spec->upperdatums, true)};
	return true;
}

/* The size of the larger of the last two partitions before a limit */
static uint64
size_before(const List *bounds, int64 last, int64 step)
{
	uint64 size = 0;
	ListCell *cell;

	for (int i = 0; i < 2; i++)
	{
		foreach(cell, bounds)
		{
			const SlSpan *span = lfirst(cell);
			int64 begin = step > 0 ? span->low : span->high;

			if (last < span->low || last > span->high)
				continue;
			if (begin == far_end(step > 0 ? -1 : 1))
				return i == 0 ? PG_UINT64_MAX : size;
			size = Max(size, sl_distance(span->low, span->high) + 1);
			last = begin - (step > 0 ? 1 : -1);
			break;
		}
	}
	return size;
}

/* Goes down to the partitions of a table whose key is the id. */
static void
add_ranges(const Place *place)
{
	Place below = *place;
	const SlColumn *by_default = NULL;
	List *bounds = NIL;
	ListCell *cell;

	foreach(cell, place->column->children)
	{
		SlSpan span;

		below.column = lfirst(cell);
		if (!read_bounds(below.column->column.relid, &span))
		{
			by_default = below.column;
			continue;
		}
		bounds = sl_add_span(bounds, span.low, span.high);
		below.reach = sl_intersect_spans(
			place->reach, sl_add_span(NIL, span.low, span.high));
		add_tree(below);
	}

	if (by_default != NULL)
	{
		below.column = by_default;
		below.reach =
			sl_intersect_spans(place->reach, sl_complement_spans(bounds));
		add_tree(below);
	}
	else if (bounds != NIL)
	{
		foreach(cell, add_spans(place, sl_complement_spans(bounds),
								SL_PARTITION_LIMIT, InvalidObjectAddress))
		{
			SlLimit *limit = lfirst(cell);

			limit->partition_size = size_before(
				bounds, limit->last, place->info->options.increment);
		}
	}
}

/* Adds the limits of a column, and of those that inherit from it. */
static void
add_tree(Place place)
{
	const SlColumn *column = place.column;
	ListCell *cell;

	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	add_expressions(&place);
	if (sl_is_number(column->column.type) &&
		leads_range_key(column->column.relid, column->column.attnum))
	{
		add_ranges(&place);
		return;
	}
	place.is_local = true;
	foreach(cell, column->children)
	{
		place.column = lfirst(cell);
		add_tree(place);
	}
}

/* A partition that has a sequence to itself must keep to its own bounds. */
static void
add_own_bounds(const Place *place)
{
	const SequenceAmColumn *column = &place->column->column;
	const List *parents = sl_parents_of(column->relid);
	const char *name = get_attname(column->relid, column->attnum, true);
	SlSpan span;
	ListCell *cell;

	if (parents == NIL || name == NULL || !sl_is_number(column->type) ||
		!leads_range_key(linitial_oid(parents),
						 get_attnum(linitial_oid(parents), name)) ||
		!read_bounds(column->relid, &span) || span.low > span.high)
		return;
	foreach(cell, add_spans(place,
							sl_complement_spans(
								sl_add_span(NIL, span.low, span.high)),
							SL_PARTITION_LIMIT, InvalidObjectAddress))
		((SlLimit *) lfirst(cell))->partition_size = PG_UINT64_MAX;
}

/* Adds the limits of a column that inherits its values from no other. */
static void
add_root(const SlSequenceInfo *info, const SlColumn *column, List **limits)
{
	const SequenceAmState *options = &info->options;
	Place place = {info, column, sl_all_integers(), false, limits};

	if (column->link == SL_DERIVED)
		add_computed(&place,
					 (ObjectAddress){RelationRelationId, column->column.relid,
									 column->column.attnum},
					 &(SlVariable){.sequence = options->relid,
								   .type = INT8OID,
								   .range = {options->min, options->max},
								   .position = info->position.last_value});
	else
		add_tree(place);
	if (column->link == SL_DIRECT && column->is_partition)
		add_own_bounds(&place);
}

/*
 * Whoever gives a sequence both a START and an end of its own has given it a
 * range.  A START alone often just carries on from another database.
 */
static SlLimit *
own_limit(const SlSequenceInfo *info)
{
	const SequenceAmState *options = &info->options;
	int64 last = sl_limit_of(options);
	int64 size = options->increment > 0 ? last : ~last;
	SlLimit *limit = sl_make_limit(options, SL_OWN_LIMIT, NULL, last);

	if (size != PG_INT16_MAX && size != PG_INT32_MAX && size != PG_INT64_MAX &&
		!sl_is_beyond(options->increment, options->start,
					  info->position.last_value))
		limit->first = options->start;
	return limit;
}

/*
 * Returns a list of SlLimit, given the columns that a sequence feeds.  It
 * includes those that the sequence has left behind.
 *
 * A sequence that cycles never runs out, but it can still outgrow a column.
 * One that is on the other side of zero from its START has been restarted
 * there to buy time, and will run into its own first ids.
 */
List *
sl_limits_of(const SlSequenceInfo *info, const List *columns)
{
	const SequenceAmState *options = &info->options;
	int64 step = options->increment;
	int64 own = sl_limit_of(options);
	List *limits = NIL;
	ListCell *cell;

	foreach(cell, columns)
	{
		const SlColumn *fed = lfirst(cell);

		/* A function that hides nextval is unlikely to make the values
		 * smaller. */
		if (fed->link != SL_DERIVED ||
			(fed->is_opaque && sl_is_integer(fed->column.type)))
			limits =
				lappend(limits, sl_make_limit(options, SL_TYPE_LIMIT, fed,
											  step > 0 ? fed->column.max :
														 fed->column.min));
		if (fed->parent == NULL)
			add_root(info, fed, &limits);
	}

	if (options->cycle)
	{
		foreach(cell, limits)
		{
			if (!sl_is_beyond(step, own, ((SlLimit *) lfirst(cell))->last))
				limits = foreach_delete_current(limits, cell);
		}
		return limits;
	}
	limits = lappend(limits, own_limit(info));
	if (sl_is_beyond(step, 0, info->position.last_value) &&
		!sl_is_beyond(step, 0, options->start))
		limits = lappend(limits,
						 sl_make_limit(options, SL_OLD_IDS, NULL,
									   options->start - (step > 0 ? 1 : -1)));
	return limits;
}

bool
sl_refuses(const SlLimit *limit, int64 step, int64 value)
{
	return (limit->is_at_start || sl_is_beyond(step, value, limit->last)) &&
		   !sl_is_beyond(step, value, limit->until);
}

/* Will any value from "next" on be refused?  A long step can jump a gap. */
bool
sl_will_meet(const SlLimit *limit, int64 step, int64 next)
{
	if (limit->is_at_start || sl_is_beyond(step, next, limit->last))
		return !limit->is_local && sl_refuses(limit, step, next);
	return limit->until == far_end(step) ||
		   sl_distance(next, limit->until) / sl_stride(step) >
			   sl_distance(next, limit->last) / sl_stride(step);
}

/*
 * Returns those limits that may hold back a tool which moves the sequence.
 * Any role can name a sequence in the default of a narrow column, and must not
 * be able to stop the tools in that way.
 */
List *
sl_limits_on_moves(const List *limits, Oid sequence)
{
	List *binding = NIL;
	ListCell *cell;

	foreach(cell, limits)
	{
		SlLimit *limit = lfirst(cell);

		if (!limit->is_local && (limit->column == NULL ||
								 sl_column_may_draw(limit->column, sequence)))
			binding = lappend(binding, limit);
	}
	return binding;
}

/*
 * Returns the nearest limit that has values left before it, or NULL.  One that
 * the next draw is beyond anyway is no reason to stay behind the rows.
 */
const SlLimit *
sl_limit_ahead(const List *limits, const SlSequenceInfo *info)
{
	int64 step = info->options.increment;
	const SlLimit *nearest = NULL;
	int64 next;
	ListCell *cell;

	if (!sl_info_next(info, false, &next))
		return NULL;
	foreach(cell, limits)
	{
		const SlLimit *limit = lfirst(cell);

		if (!limit->is_at_start && !sl_is_beyond(step, next, limit->last) &&
			sl_will_meet(limit, step, next) &&
			(nearest == NULL ||
			 sl_is_beyond(step, nearest->last, limit->last)))
			nearest = limit;
	}
	return nearest;
}

/* A limit's name, for messages and for seqlocal.metrics */
char *
sl_limit_name(const SlLimit *limit, int64 step)
{
	const char *identity;

	if (limit->kind == SL_OWN_LIMIT)
		return pstrdup(step > 0 ? "MAXVALUE" : "MINVALUE");
	if (limit->kind == SL_OLD_IDS)
		return pstrdup("START");
	if (limit->kind == SL_PARTITION_LIMIT)
		return psprintf(limit->column->children != NIL ?
							"the partitions of %s" :
							"partition %s",
						sl_relation_name(limit->column->column.relid));
	if (!OidIsValid(limit->object.objectId))
		return psprintf("column %s", sl_column_name(&limit->column->column));

	identity = getObjectIdentity(&limit->object, true);
	return psprintf("%s %s",
					limit->kind == SL_CHECK_LIMIT  ? "constraint" :
					limit->object.objectSubId == 0 ? "index" :
													 "the expression of",
					identity ? identity : "?");
}
