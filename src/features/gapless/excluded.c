/*-------------------------------------------------------------------------
 *
 * excluded.c
 *	  Showing DO UPDATE a row without the offers of add_numbering
 *
 * A row that conflicts takes no number, but EXCLUDED still holds the one that
 * it was offered.  WHERE and SET must see what the client has sent.  No hook
 * lies between the conflict and those expressions, so we put our own in their
 * place.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "executor/executor.h"
#include "executor/nodeModifyTable.h"
#include "utils/rel.h"

#include "core/executor/conflict.h"
#include "features/gapless/excluded.h"
#include "features/gapless/watch.h"

typedef struct Wrapper
{
	ProjectionInfo projection; /* for WHERE, only its expression is used */
	ExprState *original;
	ModifyTableState *node;
	ResultRelInfo *table;
	TupleTableSlot *sent; /* the result of SET may point into it */
	bool reads_generated;
} Wrapper;

static Datum
evaluate(ExprState *state, ExprContext *context, bool *isnull)
{
	const Wrapper *wrapper =
		(Wrapper *) ((char *) state - offsetof(Wrapper, projection.pi_state));
	TupleTableSlot *excluded = context->ecxt_innertuple;
	TupleTableSlot *sent = ExecCopySlot(wrapper->sent, excluded);

	Datum result;

	sent->tts_tableOid = excluded->tts_tableOid;
	sl_drop_hidden_offers(wrapper->node, excluded, sent->tts_isnull);
	if (wrapper->reads_generated)
		ExecComputeStoredGenerated(wrapper->table, wrapper->node->ps.state,
								   sent, CMD_INSERT);
	context->ecxt_innertuple = sent;
	result = ExecEvalExpr(wrapper->original, context, isnull);
	context->ecxt_innertuple = excluded;
	return result;
}

/* We compute those only if we must, since they may reject a null. */
static bool
reads_generated(const ExprState *state, TupleDesc columns)
{
	Bitmapset *generated = NULL;

	for (int i = 0; i < columns->natts; i++)
	{
		if (TupleDescAttr(columns, i)->attgenerated ==
			ATTRIBUTE_GENERATED_STORED)
			generated = bms_add_member(generated, i + 1);
	}
	return generated != NULL && sl_mentions(state->expr, INNER_VAR, generated);
}

static ProjectionInfo *
wrap(ExprState *original, ModifyTableState *node, ResultRelInfo *table)
{
	Wrapper *wrapper = palloc(sizeof(Wrapper));
	TupleDesc columns = RelationGetDescr(table->ri_RelationDesc);

	*wrapper = (Wrapper){
		{T_ProjectionInfo, *original, node->ps.ps_ExprContext},
		original,
		node,
		table,
		ExecInitExtraTupleSlot(node->ps.state, columns, &TTSOpsVirtual),
		reads_generated(original, columns)};
	wrapper->projection.pi_state.evalfunc = evaluate;
	return &wrapper->projection;
}

/* To be called for a table of an upsert, in the memory of its statement */
void
sl_hide_offers(ModifyTableState *node, ResultRelInfo *table)
{
	ExprState **where;
	ProjectionInfo **set;

	if (table->ri_onConflict == NULL)
		return;
	where = &table->ri_onConflict->oc_WhereClause;
	set = &table->ri_onConflict->oc_ProjInfo;
	if (*where != NULL && (*where)->evalfunc != evaluate)
		*where = &wrap(*where, node, table)->pi_state;
	if (*set != NULL && (*set)->pi_state.evalfunc != evaluate)
		*set = wrap(&(*set)->pi_state, node, table);
}
