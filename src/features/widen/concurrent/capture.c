/*-------------------------------------------------------------------------
 *
 * capture.c
 *	  Which blocks of a table have changed since they were copied
 *
 * A trigger sets a block's bit after a row there has changed, and before that
 * can commit.  The copier clears the bit before it reads the block, and sets
 * it again if it sees a change that is not yet committed.  So a committed
 * change is in the copy, or its bit is set.
 *
 * The bits are in a segment of dynamic shared memory, which is published for
 * as long as the call runs.  Without one the trigger does nothing, and so each
 * call begins with all bits set.  Nothing here needs to survive an error.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "commands/trigger.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/rel.h"

#include "features/widen/concurrent/capture.h"
#include "features/widen/concurrent/progress.h"

PG_FUNCTION_INFO_V1(seqlocal_widen_capture);

/* A table can double, and grow by this many blocks, before any share a bit. */
#define SPARE_BITS 16384

#define WORD_BITS 64

typedef struct Segment
{
	int count;
	SlDirty tables[FLEXIBLE_ARRAY_MEMBER]; /* by OID; the bits follow */
} Segment;

/* The segment of this backend's own call, and those that it has marked in */
static dsm_segment *published = NULL;
static dsm_segment *attached[SL_MAX_CALLS];

static pg_atomic_uint64 *
word_of(SlDirty *dirty, uint64 bit)
{
	return (pg_atomic_uint64 *) ((char *) dirty + dirty->distance) +
		   bit / WORD_BITS;
}

static uint64
mask_of(uint64 bit)
{
	return UINT64CONST(1) << (bit % WORD_BITS);
}

void
sl_dirty_mark(SlDirty *dirty, BlockNumber block)
{
	uint64 bit = block % dirty->length;

	(void) pg_atomic_fetch_or_u64(word_of(dirty, bit), mask_of(bit));
}

/* Marks that many blocks, from the first on. */
void
sl_dirty_mark_all(SlDirty *dirty, BlockNumber blocks)
{
	uint64 end = Min(blocks, dirty->length);

	for (uint64 bit = 0; bit < end; bit += WORD_BITS)
		(void) pg_atomic_fetch_or_u64(
			word_of(dirty, bit),
			end - bit < WORD_BITS ? mask_of(end) - 1 : PG_UINT64_MAX);
}

void
sl_dirty_clear(SlDirty *dirty, uint64 bit)
{
	(void) pg_atomic_fetch_and_u64(word_of(dirty, bit), ~mask_of(bit));
}

/* The first bit that is set, from this one on, or else the length */
uint64
sl_dirty_next(SlDirty *dirty, uint64 bit)
{
	for (; bit < dirty->length; bit += WORD_BITS - bit % WORD_BITS)
	{
		uint64 rest =
			pg_atomic_read_u64(word_of(dirty, bit)) >> (bit % WORD_BITS);

		if (rest != 0)
			return bit + pg_rightmost_one_pos64(rest);
	}
	return dirty->length;
}

/* About how many are marked, in a table of that many blocks */
int64
sl_dirty_count(SlDirty *dirty, BlockNumber blocks)
{
	uint64 count = 0;

	for (uint64 bit = 0; bit < dirty->length; bit += WORD_BITS)
		count += pg_popcount64(pg_atomic_read_u64(word_of(dirty, bit)));
	return (int64) (count * Max(blocks, dirty->length) / dirty->length);
}

static uint64
bits_for(BlockNumber size)
{
	return TYPEALIGN64(WORD_BITS,
					   Min(2 * (uint64) size + SPARE_BITS, MaxBlockNumber));
}

static Size
space_for(BlockNumber size)
{
	return bits_for(size) / WORD_BITS * sizeof(pg_atomic_uint64);
}

/*
 * Has the writers of these tables mark their blocks.  Takes the OIDs in order,
 * and returns an array in the same order, with no bit set.
 */
SlDirty *
sl_capture_begin(const Oid *relids, const BlockNumber *sizes, int count)
{
	Size head =
		CACHELINEALIGN(offsetof(Segment, tables) + count * sizeof(SlDirty));
	Size total = head;
	Segment *segment;
	char *bits;

	for (int i = 0; i < count; i++)
		total = add_size(total, space_for(sizes[i]));
	published = dsm_create(total, 0);
	dsm_pin_mapping(published);

	segment = dsm_segment_address(published);
	segment->count = count;
	bits = (char *) segment + head;
	for (int i = 0; i < count; i++)
	{
		SlDirty *dirty = &segment->tables[i];

		*dirty =
			(SlDirty){relids[i], bits_for(sizes[i]), bits - (char *) dirty};
		for (uint64 bit = 0; bit < dirty->length; bit += WORD_BITS)
			pg_atomic_init_u64(word_of(dirty, bit), 0);
		bits += space_for(sizes[i]);
	}
	sl_progress_publish(dsm_segment_handle(published));
	return segment->tables;
}

/* The segment goes away once the writers have let go of it too. */
void
sl_capture_end(void)
{
	if (published == NULL)
		return;
	sl_progress_publish(DSM_HANDLE_INVALID);
	dsm_detach(published);
	published = NULL;
}

/* The segment of the call in a slot, or NULL.  Lets go of an earlier one. */
static dsm_segment *
segment_of(int call)
{
	dsm_handle handle = sl_progress_segment(call);

	if (attached[call] != NULL)
	{
		if (dsm_segment_handle(attached[call]) == handle)
			return attached[call];
		dsm_detach(attached[call]);
		attached[call] = NULL;
	}
	if (handle == DSM_HANDLE_INVALID)
		return NULL;
	if (published != NULL && dsm_segment_handle(published) == handle)
		return published;
	if ((attached[call] = dsm_attach(handle)) == NULL)
		return NULL;
	dsm_pin_mapping(attached[call]);
	return segment_of(call);
}

/* The trigger, which fires after each row that is written */
Datum
seqlocal_widen_capture(PG_FUNCTION_ARGS)
{
	const TriggerData *event = (TriggerData *) fcinfo->context;
	Oid relid;

	if (!CALLED_AS_TRIGGER(fcinfo) || !event->tg_trigger->tgisinternal)
		ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
				errmsg("only widen_concurrently may use this function"));
	relid = RelationGetRelid(event->tg_relation);

	/* A call that we do not see yet will find our change in the block. */
	pg_memory_barrier();
	for (int call = 0; call < SL_MAX_CALLS; call++)
	{
		dsm_segment *mapping = segment_of(call);
		const Segment *segment;
		SlDirty *dirty;

		if (mapping == NULL)
			continue;
		segment = dsm_segment_address(mapping);
		dirty = bsearch(&relid, segment->tables, segment->count,
						sizeof(SlDirty), oid_cmp);
		if (dirty == NULL)
			continue;
		sl_dirty_mark(dirty,
					  ItemPointerGetBlockNumber(&event->tg_trigslot->tts_tid));
		if (TRIGGER_FIRED_BY_UPDATE(event->tg_event))
			sl_dirty_mark(
				dirty, ItemPointerGetBlockNumber(&event->tg_newslot->tts_tid));
	}
	return PointerGetDatum(NULL);
}
