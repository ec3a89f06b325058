/*-------------------------------------------------------------------------
 *
 * sequence.h
 *	  Filling an SlSequence, and its part in a transaction
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SEQUENCE_H
#define SEQLOCAL_SEQUENCE_H

#include "core/page/durability.h"
#include "core/page/types.h"

/*
 * The sequences that this transaction has drawn from.  It is exported for
 * sl_sequence_begin, below.
 */
extern sl_hot_global dlist_head sl_in_transaction;

extern Oid sl_read_options(Oid relid, SequenceAmState *options);
extern bool sl_sequence_read(SlSequence *seq, Oid relid);
extern void sl_lock_and_read(SlSequence *seq, Oid relid);
extern void sl_sequence_publish(SlSequence *seq);
extern void sl_sequence_end(SlSequence *seq);

/* To be called before a statement's first draw */
static inline void
sl_sequence_begin(SlSequence *seq)
{
	if (likely(!seq->in_transaction))
	{
		if (unlikely(!sl_is_slot_of(seq->stats, seq->state.relid)))
			seq->stats = sl_stats_claim(seq->state.relid);
		dlist_push_tail(&sl_in_transaction, &seq->transaction_node);
		seq->in_transaction = true;

		/* The method may serve values that an earlier transaction took. */
		sl_durability_require(seq->lsn);
	}
	seq->counts[SL_STATEMENTS]++;
	seq->visited = false;
}

#endif /* SEQLOCAL_SEQUENCE_H */
