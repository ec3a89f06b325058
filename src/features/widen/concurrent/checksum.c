/*-------------------------------------------------------------------------
 *
 * checksum.c
 *	  Comparing a shadow with its table
 *
 * We write a shadow's pages ourselves, so a mistake would corrupt data.
 * Before the switch we therefore read both relations as a query would, under
 * one snapshot, and compare the number of rows and a sum of their hashes.
 * That uses neither the map nor the dirty bits, and pairs the columns by their
 * order.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "catalog/pg_type.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "features/widen/concurrent/progress.h"
#include "features/widen/concurrent/shadow.h"
#include "features/widen/concurrent/yield.h"

/* The most blocks in a visit.  We see no time pass in those without rows. */
#define VISIT_BLOCKS 1000

/* The reading of one of the two */
typedef struct Sum
{
	bool is_of_copy;
	BlockNumber blocks; /* invalid until the first visit */
	BlockNumber next;
	OffsetNumber offset; /* the rows of that block before this are done */
	uint64 rows;
	uint64 hashes;
} Sum;

/* Both steps can be undone, so any one change of input changes the result. */
static inline uint64
mix(uint64 hash, uint64 value)
{
	hash = (hash ^ value) * UINT64CONST(0x9e3779b97f4a7c15);
	return hash ^ (hash >> 29);
}

/* hash_bytes_extended would take a third of the comparison's time. */
static uint64
mix_bytes(uint64 hash, const char *bytes, Size size)
{
	uint64 word;

	hash = mix(hash, size);
	for (; size >= sizeof(word); size -= sizeof(word), bytes += sizeof(word))
	{
		memcpy(&word, bytes, sizeof(word));
		hash = mix(hash, word);
	}
	for (word = 0; size > 0; size--)
		word = word << BITS_PER_BYTE | (uint8) bytes[size - 1];
	return mix(hash, word);
}

/*
 * An integer gives the same at any width, and a long value however it is
 * stored.
 */
static uint64
mix_value(uint64 hash, Datum value, Form_pg_attribute column)
{
	struct varlena *whole;

	if (column->attbyval || column->atttypid == INT8OID)
		return mix(hash, column->attlen == 8 ? DatumGetInt64(value) :
											   DatumGetInt32(value));
	if (column->attlen != -1)
		return mix_bytes(hash, DatumGetPointer(value), column->attlen);

	whole = PG_DETOAST_DATUM_PACKED(value);
	hash = mix_bytes(hash, VARDATA_ANY(whole), VARSIZE_ANY_EXHDR(whole));
	if ((Pointer) whole != DatumGetPointer(value))
		pfree(whole);
	return hash;
}

/*
 * The converter only lends its arrays, and the casts of columns that are no
 * integers.
 */
static uint64
hash_row(SlConverter *converter, HeapTuple row, bool is_of_copy)
{
	TupleDesc desc = is_of_copy ? converter->to : converter->from;
	Datum *values = is_of_copy ? converter->values : converter->old_values;
	bool *nulls = is_of_copy ? converter->nulls : converter->old_nulls;
	uint64 hash = HeapTupleHeaderGetRawXmin(row->t_data);
	int new = -1;

	heap_deform_tuple(row, desc, values, nulls);
	for (int i = 0; i < desc->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(desc, i);

		if (column->attisdropped)
			continue;
		while (TupleDescAttr(converter->to, ++new)->attisdropped)
			;
		hash = mix(hash, nulls[i]);
		if (nulls[i])
			continue;
		if (!is_of_copy && converter->states[new] != NULL)
			hash = mix_value(hash, sl_widen_cast(converter, new, values[i]),
							 TupleDescAttr(converter->to, new));
		else
			hash = mix_value(hash, values[i], column);
	}
	return hash;
}

/* Reads until the visit is to end.  A toasted value can take long. */
static void
add_rows(SlVisit *visit)
{
	SlShadow *shadow = visit->shadow;
	Sum *sum = visit->arg;
	Relation relation = sum->is_of_copy ? visit->copy : visit->table;
	EState *estate = CreateExecutorState();
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	SlConverter *converter = sl_widen_converter(
		RelationGetDescr(visit->table), RelationGetDescr(visit->copy),
		shadow->sources, shadow->description, estate);
	TableScanDesc scan = table_beginscan_strat(relation, GetActiveSnapshot(),
											   0, NULL, true, false);
	uint64 before = sum->rows;
	BlockNumber end;
	HeapTuple row = NULL;

	/* What is added later is not for our snapshot, nor was what is cut off. */
	sum->blocks = Min(sum->blocks, ((HeapScanDesc) scan)->rs_nblocks);
	end = (BlockNumber) Min(sum->blocks, (uint64) sum->next + VISIT_BLOCKS);
	if (sum->next < end)
		heap_setscanlimits(scan, sum->next, end - sum->next);
	while (sum->next < end &&
		   (row = heap_getnext(scan, ForwardScanDirection)) != NULL)
	{
		BlockNumber block = ItemPointerGetBlockNumber(&row->t_self);

		if (block == sum->next && row->t_self.ip_posid < sum->offset)
			continue;
		if (block != sum->next || HeapTupleHasExternal(row))
		{
			sum->next = block;
			sum->offset = row->t_self.ip_posid;
			if (sum->rows > before && GetCurrentTimestamp() >= visit->until)
				break;
			ResetPerTupleExprContext(estate);
			sl_delay_point();
		}
		sum->hashes += hash_row(converter, row, sum->is_of_copy);
		sum->rows++;
	}
	if (row == NULL)
	{
		sum->next = end;
		sum->offset = InvalidOffsetNumber;
	}

	table_endscan(scan);
	if (sum->is_of_copy && sum->next == sum->blocks)
		visibilitymap_count(relation, &shadow->visible_blocks, NULL);
	MemoryContextSwitchTo(caller);
	FreeExecutorState(estate);
}

/*
 * The pass comes after the active snapshot was taken, so it finds committed
 * all that the snapshot sees.
 */
SlVerdict
sl_shadow_compare(SlShadow *shadow)
{
	Sum sums[] = {{false, InvalidBlockNumber}, {true, InvalidBlockNumber}};

	if (!sl_mirror_all(shadow, false))
		return SL_COPY_NOT_COMPARED;
	sl_note_own_locks();
	for (int i = 0; i < (int) lengthof(sums); i++)
	{
		do
		{
			if (sl_own_locks_are_wanted())
			{
				sl_report_yielding();
				return SL_COPY_NOT_COMPARED;
			}
			if (!sl_shadow_visit(shadow, add_rows, &sums[i]))
				return SL_COPY_NOT_COMPARED;
			sl_progress_blocks(shadow->table,
							   (int64) sums[0].next + sums[1].next,
							   (int64) sums[i].blocks - sums[i].next +
								   (i == 0 ? sums[0].blocks : 0));
		} while (sums[i].next < sums[i].blocks);
	}
	shadow->rows = (double) sums[0].rows;
	return sums[0].rows == sums[1].rows && sums[0].hashes == sums[1].hashes ?
			   SL_COPY_AGREES :
			   SL_COPY_DIFFERS;
}
