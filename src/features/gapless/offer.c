/*-------------------------------------------------------------------------
 *
 * offer.c
 *	  Numbers that only a stored row takes
 *
 * A BEFORE trigger cannot know whether its row will be stored.  A conflict may
 * skip it, and a later trigger may drop it.  So its number is only an offer,
 * which is withdrawn unless the row arrives, and goes to the next row instead.
 *
 * Whatever runs the trigger, a plan or COPY, frees the trigger's memory when
 * it is done with the row, and before it touches the next.  At that moment the
 * row's slot has an address if the row was stored.  That needs no index, and
 * it tells a row that was dropped from one whose scope a later trigger has
 * changed.  A nested insert comes while the offer is open, and gets the next
 * number.
 *
 * A row can also arrive by way of another slot: an UPDATE moves it to another
 * partition, or a later trigger inserts it into another table.  The counts
 * that the server keeps for its statistics show that.
 *
 * We only ever guess here.  A wrong guess fails the commit; see verify.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "lib/ilist.h"
#include "utils/fmgrprotos.h"
#include "utils/snapmgr.h"

#include "features/gapless/offer.h"
#include "lib/compat.h"

/* It lives in the memory of its row. */
typedef struct Offer
{
	MemoryContextCallback callback;
	dlist_node link;
	bool is_open;
	MemoryContext memory;
	LocalTransactionId transaction;
	SubTransactionId subtransaction;

	/* The state outlasts even a DISCARD, until the transaction ends. */
	const SequenceAmRoutine *routine;
	SlSequence *seq;
	const char *scope;
	int64 number;
	bool *withdrawn;

	Relation rel;
	TupleTableSlot *row;
	bool may_move;
	const List *other_tables;
	int64 written_elsewhere;
} Offer;

static dlist_head open_offers = DLIST_STATIC_INIT(open_offers);

/* A number that rises if the row goes to another table */
static int64
count_written_elsewhere(const Offer *offer)
{
	MemoryContext caller = MemoryContextSwitchTo(offer->memory);
	int64 count = 0;
	ListCell *cell;

	if (offer->may_move)
		count = DatumGetInt64(DirectFunctionCall1(
			pg_stat_get_xact_tuples_deleted,
			ObjectIdGetDatum(RelationGetRelid(offer->rel))));
	foreach(cell, offer->other_tables)
		count += DatumGetInt64(
			DirectFunctionCall1(pg_stat_get_xact_tuples_inserted,
								ObjectIdGetDatum(lfirst_oid(cell))));
	MemoryContextSwitchTo(caller);
	return count;
}

static void
close_offer(Offer *offer)
{
	dlist_delete(&offer->link);
	offer->is_open = false;
}

static void
withdraw_unless_elsewhere(const Offer *offer)
{
	if (count_written_elsewhere(offer) != offer->written_elsewhere)
		return;
	if (offer->routine->take_back(&offer->seq->state, offer->scope,
								  offer->number))
		offer->seq->counts[SL_RETURNED]++;
	if (offer->withdrawn != NULL)
		*offer->withdrawn = true;
}

/*
 * After an error, the rollback sees to the number, and the slot may be gone.
 * An empty slot belongs to a caller that has cleaned up first.
 */
static void
row_is_done(void *arg)
{
	Offer *offer = arg;

	if (!offer->is_open)
		return;
	close_offer(offer);
	if (offer->transaction == MyLocalXid && IsTransactionState() &&
		offer->subtransaction == GetCurrentSubTransactionId() &&
		!TTS_EMPTY(offer->row) && !ItemPointerIsValid(&offer->row->tts_tid))
		withdraw_unless_elsewhere(offer);
}

/* An upsert may store a row, find a conflict after all, and remove it. */
static bool
is_in_table(const Offer *offer)
{
	TupleTableSlot *stored;
	bool found;

	if (!ItemPointerIsValid(&offer->row->tts_tid))
		return false;
	stored = table_slot_create(offer->rel, NULL);
	found = table_tuple_fetch_row_version(offer->rel, &offer->row->tts_tid,
										  SnapshotSelf, stored);
	ExecDropSingleTupleTableSlot(stored);
	return found;
}

/* To be called when a row is known to have conflicted */
void
sl_withdraw_offer(const TupleTableSlot *row, Oid sequence)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &open_offers)
	{
		Offer *offer = dlist_container(Offer, link, iter.cur);

		if (offer->row != row || offer->seq->state.relid != sequence)
			continue;
		close_offer(offer);
		withdraw_unless_elsewhere(offer);
	}
}

/*
 * Was this number offered to a row from which the trigger's caller has turned
 * to the present one, as DO UPDATE does?
 */
bool
sl_is_replaced_offer(const TupleTableSlot *row, Oid sequence, int64 number)
{
	dlist_iter iter;

	dlist_foreach(iter, &open_offers)
	{
		const Offer *offer = dlist_container(Offer, link, iter.cur);

		if (offer->memory == CurrentMemoryContext && offer->row != row &&
			offer->seq->state.relid == sequence && offer->number == number &&
			!is_in_table(offer))
			return true;
	}
	return false;
}

/*
 * To be called before a trigger draws for a row.  If its caller has turned to
 * that row from another, as DO UPDATE does, it is done with the other. Another
 * sequence's offer stays, for that one's triggers to recognize.
 */
void
sl_close_replaced_offers(const TupleTableSlot *row, Oid sequence)
{
	dlist_mutable_iter iter;

	dlist_foreach_modify(iter, &open_offers)
	{
		Offer *offer = dlist_container(Offer, link, iter.cur);

		if (offer->memory != CurrentMemoryContext || offer->row == row ||
			offer->seq->state.relid != sequence)
			continue;
		close_offer(offer);
		if (!is_in_table(offer))
			withdraw_unless_elsewhere(offer);
	}
}

/*
 * To be called by a trigger that has drawn a number for its row.  It names the
 * tables that a later trigger might put the row into instead.  "withdrawn" may
 * be NULL, and is otherwise set if the row does not arrive.
 */
void
sl_open_offer(const TriggerData *call, TupleTableSlot *row, SlEntry *entry,
			  const char *scope, int64 number, const List *other_tables,
			  bool *withdrawn)
{
	Offer *offer;

	if (entry->routine->take_back == NULL || entry->subscriber == NULL)
		return;
	offer = palloc(sizeof(Offer));
	*offer = (Offer){.callback = {row_is_done, offer},
					 .is_open = true,
					 .memory = CurrentMemoryContext,
					 .transaction = MyLocalXid,
					 .subtransaction = GetCurrentSubTransactionId(),
					 .routine = entry->routine,
					 .seq = entry->seq,
					 .scope = scope ? pstrdup(scope) : NULL,
					 .number = number,
					 .withdrawn = withdrawn,
					 .rel = call->tg_relation,
					 .row = row,
					 .may_move = TRIGGER_FIRED_BY_UPDATE(call->tg_event) &&
								 call->tg_relation->rd_rel->relispartition,
					 .other_tables = other_tables};
	offer->written_elsewhere = count_written_elsewhere(offer);
	MemoryContextRegisterResetCallback(offer->memory, &offer->callback);
	dlist_push_head(&open_offers, &offer->link);
}
