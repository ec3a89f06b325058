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
#include "executor/nodeModifyTable.h"
#include "utils/rel.h"

#include "features/gapless/excluded.h"
#include "features/gapless/offer.h"

typedef struct Condition
{
	ExprState state; /* must come first */
	ExprState *original;
	ResultRelInfo *table;
	EState *estate;
	TupleTableSlot *sent; /* EXCLUDED without its offers */
	List *sequences;
	List *columns; /* one for each sequence */
} Condition;

static TupleTableSlot *
without_offers(const Condition *condition, TupleTableSlot *excluded)
{
	TupleTableSlot *sent = condition->sent;
	const TupleConstr *constraints = sent->tts_tupleDescriptor->constr;
	ListCell *sequence;
	ListCell *column;

	ExecCopySlot(sent, excluded);
	sent->tts_tableOid = excluded->tts_tableOid;
	forboth(sequence, condition->sequences, column, condition->columns)
		sent->tts_isnull[lfirst_int(column) - 1] |=
		sl_has_offer(excluded, lfirst_oid(sequence));
	if (constraints != NULL && constraints->has_generated_stored)
		ExecComputeStoredGenerated(condition->table, condition->estate, sent,
								   CMD_INSERT);
	return sent;
}

static Datum
evaluate(ExprState *state, ExprContext *context, bool *isnull)
{
	const Condition *condition = (Condition *) state;
	TupleTableSlot *excluded = context->ecxt_innertuple;
	Datum result;

	context->ecxt_innertuple = without_offers(condition, excluded);
	result = ExecEvalExpr(condition->original, context, isnull);
	context->ecxt_innertuple = excluded;
	return result;
}

/*
 * To be called once for a table of an upsert, in the memory of its statement
 */
void
sl_hide_offers(ResultRelInfo *table, EState *estate, Oid sequence,
			   AttrNumber attnum)
{
	ExprState *where =
		table->ri_onConflict ? table->ri_onConflict->oc_WhereClause : NULL;
	Condition *condition = (Condition *) where;

	if (where == NULL)
		return;
	if (where->evalfunc != evaluate)
	{
		condition = palloc(sizeof(Condition));
		*condition =
			(Condition){*where, where, table, estate,
						ExecInitExtraTupleSlot(
							estate, RelationGetDescr(table->ri_RelationDesc),
							&TTSOpsVirtual)};
		condition->state.evalfunc = evaluate;
		table->ri_onConflict->oc_WhereClause = &condition->state;
	}
	condition->sequences = lappend_oid(condition->sequences, sequence);
	condition->columns = lappend_int(condition->columns, attnum);
}
