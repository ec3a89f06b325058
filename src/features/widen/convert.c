/*-------------------------------------------------------------------------
 *
 * convert.c
 *	  Giving a row the types that its table has once it is wide
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/transam.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "parser/parse_coerce.h"
#include "utils/lsyscache.h"

#include "features/widen/convert.h"
#include "features/widen/plan.h"
#include "lib/catalog.h"

/* Goes by name, since a generated column has another number now. */
static SlSource
find_source(TupleDesc from, Form_pg_attribute column, int start,
			const char *description)
{
	if (column->attisdropped)
		return (SlSource){.index = -1};
	for (int i = 0; i < from->natts; i++)
	{
		int index = (start + i) % from->natts;
		Form_pg_attribute old = TupleDescAttr(from, index);
		SlSource source = {.index = index,
						   .is_newly_not_null =
							   column->attnotnull && !old->attnotnull};
		CaseTestExpr *value;

		if (old->attisdropped ||
			strcmp(NameStr(old->attname), NameStr(column->attname)) != 0)
			continue;
		if (old->atttypid == column->atttypid)
			return source;

		if (column->atttypid == INT8OID && sl_is_narrow_integer(old->atttypid))
		{
			source.narrow_size = old->attlen;
			return source;
		}

		value = makeNode(CaseTestExpr);
		value->typeId = getBaseType(old->atttypid);
		value->typeMod = -1;

		/* A cast from an array of a domain could be a user's function. */
		if (type_is_array(value->typeId))
			value->typeId =
				get_array_type(getBaseType(get_element_type(value->typeId)));
		if (value->typeId >= FirstNormalObjectId)
			break;
		source.conversion = (Expr *) coerce_to_target_type(
			NULL, (Node *) value, value->typeId, column->atttypid, -1,
			COERCION_IMPLICIT, COERCE_IMPLICIT_CAST, -1);
		if (source.conversion != NULL)
			return source;
		break;
	}
	sl_widen_obstacle(
		description,
		psprintf("The values of column \"%s\" cannot be carried over.",
				 NameStr(column->attname)),
		NULL);
	pg_unreachable();
}

/* Returns one source for each new column. */
SlSource *
sl_widen_find_sources(TupleDesc from, TupleDesc to, const char *description)
{
	SlSource *sources = palloc(to->natts * sizeof(SlSource));

	for (int i = 0; i < to->natts; i++)
		sources[i] = find_source(from, TupleDescAttr(to, i), i, description);
	return sources;
}

/* It lasts as long as the executor's state, and uses its per-tuple memory. */
SlConverter *
sl_widen_converter(TupleDesc from, TupleDesc to, const SlSource *sources,
				   const char *description, EState *estate)
{
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	SlConverter *converter = palloc(sizeof(SlConverter));

	*converter =
		(SlConverter){.from = from,
					  .to = to,
					  .sources = sources,
					  .description = description,
					  .context = GetPerTupleExprContext(estate),
					  .states = palloc(to->natts * sizeof(ExprState *)),
					  .old_values = palloc(from->natts * sizeof(Datum)),
					  .old_nulls = palloc(from->natts * sizeof(bool)),
					  .values = palloc(to->natts * sizeof(Datum)),
					  .nulls = palloc(to->natts * sizeof(bool))};
	for (int i = 0; i < to->natts; i++)
		converter->states[i] = ExecPrepareExpr(sources[i].conversion, estate);
	MemoryContextSwitchTo(caller);
	return converter;
}

/*
 * Applies the conversion of a column that has one to a value that is not null.
 */
Datum
sl_widen_cast(const SlConverter *converter, int column, Datum value)
{
	bool isnull;

	converter->context->caseValue_datum = value;
	converter->context->caseValue_isNull = false;
	return ExecEvalExpr(converter->states[column], converter->context,
						&isnull);
}

/* Leaves the new row in the converter's values and nulls. */
void
sl_widen_convert(SlConverter *converter, HeapTuple row)
{
	heap_deform_tuple(row, converter->from, converter->old_values,
					  converter->old_nulls);
	for (int i = 0; i < converter->to->natts; i++)
	{
		const SlSource *source = &converter->sources[i];
		Datum value;

		converter->nulls[i] =
			source->index < 0 || converter->old_nulls[source->index];
		if (converter->nulls[i])
		{
			/* A column can hold nulls in spite of its domain. */
			if (source->is_newly_not_null)
				ereport(
					ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
					errmsg("column \"%s\" of %s contains null values",
						   NameStr(TupleDescAttr(converter->to, i)->attname),
						   converter->description));
			continue;
		}

		value = converter->old_values[source->index];
		if (source->narrow_size == sizeof(int32))
			value = Int64GetDatum(DatumGetInt32(value));
		else if (source->narrow_size == sizeof(int16))
			value = Int64GetDatum(DatumGetInt16(value));
		else if (source->conversion != NULL)
			value = sl_widen_cast(converter, i, value);
		converter->values[i] = value;
	}
}
