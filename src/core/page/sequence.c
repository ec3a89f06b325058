/*-------------------------------------------------------------------------
 *
 * sequence.c
 *	  Filling an SlSequence, and its part in a transaction
 *
 * Opening a relation costs more than drawing a value, so whatever a draw needs
 * to know about the sequence is copied into an SlSequence.  The copy holds for
 * as long as no invalidation arrives for the relation; noticing that is the
 * caller's job.  A function that touches a sequence only once can use a zeroed
 * SlSequence on its stack.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/pg_sequence.h"
#include "utils/syscache.h"

#include "core/page/buffer.h"
#include "core/page/durability.h"
#include "core/page/sequence.h"
#include "core/page/stamp.h"
#include "lib/arguments.h"

dlist_head sl_in_transaction = DLIST_STATIC_INIT(sl_in_transaction);

/* Returns the sequence's type, or InvalidOid if there is no such sequence. */
Oid
sl_read_options(Oid relid, SequenceAmState *options)
{
	HeapTuple tuple = SearchSysCache1(SEQRELID, ObjectIdGetDatum(relid));
	Form_pg_sequence form;
	Oid type;

	if (!HeapTupleIsValid(tuple))
		return InvalidOid;
	form = (Form_pg_sequence) GETSTRUCT(tuple);
	type = form->seqtypid;
	options->relid = relid;
	options->cycle = form->seqcycle;
	options->start = form->seqstart;
	options->increment = form->seqincrement;
	options->min = form->seqmin;
	options->max = form->seqmax;
	options->cache = form->seqcache;
	ReleaseSysCache(tuple);
	return type;
}

/*
 * Did the current transaction create the relation's storage?  The answer may
 * be kept like the rest of an SlSequence: however that transaction ends, this
 * backend too receives its invalidation for the relation.
 */
static bool
storage_is_uncommitted(Relation rel)
{
	return rel->rd_createSubid != InvalidSubTransactionId ||
		   sl_first_storage_subid(rel) != InvalidSubTransactionId;
}

static void transaction_event(XactEvent event, void *arg);

/*
 * Reads the options and the storage of a sequence that the caller has locked.
 * Returns false if it is no sequence, or one whose page this backend cannot
 * read.
 */
bool
sl_sequence_read(SlSequence *seq, Oid relid)
{
	static bool registered = false;
	Relation rel;
	bool readable;

	if (!registered)
		RegisterXactCallback(transaction_event, NULL);
	registered = true;

	sl_buffer_unpin(seq);
	if (!OidIsValid(sl_read_options(relid, &seq->state)))
		return false;

	rel = relation_open(relid, NoLock);
	seq->locator = sl_relation_locator(rel);
	seq->storage_tag =
		sl_stamp_storage_tag(seq->locator, storage_is_uncommitted(rel));
	seq->persistence = rel->rd_rel->relpersistence;
	seq->skips_wal_in =
		RelationNeedsWAL(rel) ? InvalidLocalTransactionId : MyLocalXid;
	readable = !RELATION_IS_OTHER_TEMP(rel) &&
			   (RelationIsPermanent(rel) || !RecoveryInProgress());
	relation_close(rel, NoLock);
	return readable;
}

/* Takes RowExclusiveLock, which the caller may release when it is done. */
void
sl_lock_and_read(SlSequence *seq, Oid relid)
{
	*seq = (SlSequence){0};
	LockRelationOid(relid, RowExclusiveLock);
	if (!sl_sequence_read(seq, relid))
		sl_report_missing(relid);
}

/* The body of sl_sequence_publish, of which each commit runs its own copy */
static pg_attribute_always_inline void
publish(SlSequence *seq)
{
	sl_stats_add(seq->stats, seq->state.relid, seq->counts);
	memset(seq->counts, 0, sizeof(seq->counts));
}

/* Adds what this backend has counted to the shared statistics. */
void
sl_sequence_publish(SlSequence *seq)
{
	publish(seq);
}

/* To be called before an SlSequence is freed */
void
sl_sequence_end(SlSequence *seq)
{
	if (unlikely(seq->pinned))
		sl_buffer_unpin(seq);
	if (likely(seq->in_transaction))
		dlist_delete(&seq->transaction_node);
	seq->in_transaction = false;
}

static pg_attribute_hot void
transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT)
		sl_durability_before_commit();
	else if (event != XACT_EVENT_PRE_PREPARE)
	{
		sl_durability_end(event == XACT_EVENT_COMMIT);
		while (!dlist_is_empty(&sl_in_transaction))
		{
			SlSequence *seq = dlist_head_element(SlSequence, transaction_node,
												 &sl_in_transaction);

			publish(seq);
			sl_sequence_end(seq);
		}
	}
}
