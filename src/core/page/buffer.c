/*-------------------------------------------------------------------------
 *
 * buffer.c
 *	  Finding, pinning and locking a sequence's page
 *
 * Pinning a buffer costs as much as the rest of a draw, so a statement that
 * comes back to a page keeps its pin, for a few sequences.  SlSequence.pinned
 * is set for those.  Any other pin is released together with the buffer's
 * lock.
 *
 * A kept pin belongs to the top transaction, because the next draw may come
 * under another resource owner.  The dispatcher releases all of them when a
 * statement ends.  We release them ourselves when a transaction ends, and when
 * a subtransaction aborts, since that may delete the storage.
 *
 * The caller holds a lock on the sequence that keeps its storage in place.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "access/xact.h"
#include "storage/s_lock.h"
#include "utils/lsyscache.h"
#include "utils/resowner.h"

#include "core/page/buffer.h"

/* Before version 19, the server keeps this number private. */
#define SEQUENCE_PAGE_MAGIC 0x1717

#define MAX_KEPT_PINS 8

/* For sl_buffer_contend.  The pause is in the processor's spin delays. */
#define MAX_TRIES 12
#define FIRST_PAUSE 4

/*
 * Before version 19, ReadRecentBuffer does not count as use of a buffer, so a
 * page that was always found by it would be evicted as if it were idle.
 */
#define PINS_PER_LOOKUP 64

static SlSequence *kept[MAX_KEPT_PINS];
int sl_kept_pins = 0;

/* Releases a sequence's kept pin, if it has one. */
void
sl_buffer_unpin(SlSequence *seq)
{
	ResourceOwner owner = CurrentResourceOwner;
	int i = 0;

	if (!seq->pinned)
		return;
	while (kept[i] != seq)
		i++;
	Assert(i < sl_kept_pins);
	kept[i] = kept[--sl_kept_pins];
	seq->pinned = false;

	CurrentResourceOwner = TopTransactionResourceOwner;
	ReleaseBuffer(seq->buffer);
	CurrentResourceOwner = owner;
}

void
sl_buffer_unpin_all(void)
{
	while (sl_kept_pins > 0)
		sl_buffer_unpin(kept[0]);
}

/* The server calls these two before it releases a transaction's resources. */
static void
transaction_event(XactEvent event, void *arg)
{
	sl_buffer_unpin_all();
}

static void
subtransaction_event(SubXactEvent event, SubTransactionId self,
					 SubTransactionId parent, void *arg)
{
	if (event == SUBXACT_EVENT_ABORT_SUB)
		sl_buffer_unpin_all();
}

/*
 * How many pins this backend may keep.  A kept pin takes a buffer out of the
 * pool even while its statement sleeps, and the server fails a query that
 * finds no unpinned buffer.  So all backends together may keep a quarter of
 * the pool, which in a very small one means none at all.
 */
static int
pin_limit(void)
{
	return Min(MAX_KEPT_PINS, NBuffers / MaxBackends / 4);
}

/*
 * Turns the pin that was just taken into a kept one, if there is room.  The
 * page is read under the caller's resource owner, which has to clean up if
 * that fails, so the pin is handed to the top transaction only afterwards.
 */
static pg_noinline void
keep_pin(SlSequence *seq)
{
	static int limit = -1;

	if (limit < 0)
	{
		RegisterXactCallback(transaction_event, NULL);
		RegisterSubXactCallback(subtransaction_event, NULL);
		limit = pin_limit();
	}
	if (sl_kept_pins < limit)
	{
		ResourceOwner owner = CurrentResourceOwner;

		CurrentResourceOwner = TopTransactionResourceOwner;
		IncrBufferRefCount(seq->buffer);
		CurrentResourceOwner = owner;
		ReleaseBuffer(seq->buffer);

		kept[sl_kept_pins++] = seq;
		seq->pinned = true;
	}
}

/*
 * A tail may be given back at exit, where nothing may wait.  Opening a
 * relation could wait for a lock on the catalogs, so only a temporary one,
 * whose tail is not given back then, is opened.  That must not leave the trace
 * that makes PREPARE TRANSACTION fail, since giving back is no use of the
 * sequence.
 */
static pg_noinline Buffer
look_up(const SlSequence *seq)
{
	int flags = MyXactFlags;
	Relation rel;
	Buffer buffer;

	if (seq->persistence != RELPERSISTENCE_TEMP)
		return ReadBufferWithoutRelcache(
			seq->locator, MAIN_FORKNUM, 0, RBM_NORMAL, NULL,
			seq->persistence == RELPERSISTENCE_PERMANENT);

	rel = relation_open(seq->state.relid, NoLock);
	buffer = ReadBuffer(rel, 0);
	relation_close(rel, NoLock);
	MyXactFlags = flags;
	return buffer;
}

/*
 * Locks a page that was just found busy.  A draw holds the lock for a few
 * nanoseconds, and sleeping for it costs both sides microseconds, so we try
 * again a few times first.  The pauses grow, which lets the holder make many
 * draws while the page stays in its processor's cache.
 *
 * Trying is useless if the holder is not running, as on a single core.  So a
 * backend that had to sleep after all makes fewer tries the next time.
 */
void
sl_buffer_contend(Buffer buffer)
{
	static int tries = MAX_TRIES;

	for (int i = 0; i < tries; i++)
	{
		for (int pauses = FIRST_PAUSE << Min(i, 5); pauses > 0; pauses--)
			SPIN_DELAY();
		if (sl_try_lock_buffer(buffer))
		{
			tries = MAX_TRIES;
			return;
		}
	}
	tries = Max(tries - 1, 1);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
}

static pg_attribute_cold pg_noinline void
report_invalid_page(SlSequence *seq)
{
	sl_buffer_unlock(seq);
	sl_buffer_unpin(seq);
	ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
			errmsg("sequence \"%s\" has an invalid page",
				   get_rel_name(seq->state.relid)));
}

/* Pins the page, perhaps for the rest of the statement, and locks it. */
pg_attribute_hot void
sl_buffer_pin_and_lock(SlSequence *seq)
{
	Page page;
	HeapTupleHeader tuple;

	Assert(!seq->pinned);
	if (unlikely(!BufferIsValid(seq->buffer)) ||
		unlikely(++seq->pins % PINS_PER_LOOKUP == 0) ||
		unlikely(
			!ReadRecentBuffer(seq->locator, MAIN_FORKNUM, 0, seq->buffer)))
		seq->buffer = look_up(seq);

	seq->redo_checked = false;
	if (unlikely(seq->visited) && seq->keeps_pin)
		keep_pin(seq);
	seq->visited = true;
	if (unlikely(!sl_try_lock_buffer(seq->buffer)))
		sl_buffer_contend(seq->buffer);

	seq->page = page = BufferGetPage(seq->buffer);
	if (PageIsNew(page) ||
		*(uint32 *) PageGetSpecialPointer(page) != SEQUENCE_PAGE_MAGIC)
		report_invalid_page(seq);
	tuple = (HeapTupleHeader) PageGetItem(
		page, PageGetItemId(page, FirstOffsetNumber));
	seq->data = (Form_pg_sequence_data) ((char *) tuple + tuple->t_hoff);
}
