/*-------------------------------------------------------------------------
 *
 * excluded.c
 *	  Showing the WHERE of an upsert a row without its offer
 *
 * A row that conflicts takes no number, but EXCLUDED still holds the one that
 * it was offered.  A condition such as "excluded.number IS NULL" must see what
 * the client has sent.  No hook lies between the conflict and that condition,
 * so we put an expression of our own in its place.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"

#include "features/gapless/excluded.h"
#include "features/gapless/offer.h"

typedef struct Condition
{
	ExprState state; /* must come first */
	ExprState *original;
	Oid sequence;
	AttrNumber attnum;
} Condition;

/* After an error, nobody looks at the row again. */
static Datum
evaluate(ExprState *state, ExprContext *context, bool *isnull)
{
	const Condition *condition = (Condition *) state;
	TupleTableSlot *excluded = context->ecxt_innertuple;
	bool *has_no_number = &excluded->tts_isnull[condition->attnum - 1];
	bool had_no_number;
	Datum result;

	slot_getallattrs(excluded);
	had_no_number = *has_no_number;
	*has_no_number |= sl_has_offer(excluded, condition->sequence);
	result = ExecEvalExpr(condition->original, context, isnull);
	*has_no_number = had_no_number;
	return result;
}

/*
 * To be called once for a table of an upsert, in the memory of its statement
 */
void
sl_hide_offers(ResultRelInfo *table, Oid sequence, AttrNumber attnum)
{
	ExprState *original =
		table->ri_onConflict ? table->ri_onConflict->oc_WhereClause : NULL;
	Condition *condition;

	if (original == NULL)
		return;
	condition = palloc(sizeof(Condition));
	*condition = (Condition){*original, original, sequence, attnum};
	condition->state.evalfunc = evaluate;
	table->ri_onConflict->oc_WhereClause = &condition->state;
}
