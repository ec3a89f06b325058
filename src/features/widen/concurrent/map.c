/*-------------------------------------------------------------------------
 *
 * map.c
 *	  Where in a shadow the rows of each block are
 *
 * A shadow's pages change for good at once, but its map is an ordinary table.
 * So after an error, a crash or a failover, the map says how far the work had
 * got.  It has rows of three kinds, each with a number as its key:
 *
 * 	from 0 up	the places of a block's versions, as runs
 * 	-1			the state of the whole
 * 	below that	the toasted values that we made for the version at a place
 *
 * The caller's lock on the shadow keeps other writers out.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/heapam.h"
#include "access/toast_internals.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_am.h"
#include "catalog/pg_opclass.h"
#include "catalog/pg_type.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"

#include "features/widen/concurrent/index_shape.h"
#include "features/widen/concurrent/map.h"
#include "lib/compat.h"

/* A map of another format reads as empty, so that the copying starts over. */
#define FORMAT 1

#define STATE_KEY (-1)

/* Versions at consecutive offsets, whose copies are so too */
typedef struct Run
{
	OffsetNumber first;
	uint16 count;
	ItemPointerData place;
} Run;

TupleDesc
sl_map_columns(void)
{
	TupleDesc desc = CreateTemplateTupleDesc(2);

	TupleDescInitEntry(desc, 1, "key", INT8OID, -1, 0);
	TupleDescInitEntry(desc, 2, "data", BYTEAOID, -1, 0);
	TupleDescAttr(desc, 1)->attstorage = TYPSTORAGE_PLAIN;
	return desc;
}

void
sl_map_create_index(Relation table)
{
	SlIndexShape shape = {.plain = {.method = BTREE_AM_OID,
									.tablespace = table->rd_rel->reltablespace,
									.columns = 1,
									.key_columns = 1,
									.attnums = {1},
									.classes = {INT8_BTREE_OPS_OID}},
						  .class_options = list_make1(NIL)};

	sl_build_index(
		table, sl_create_index(
				   table, psprintf("%s_index", RelationGetRelationName(table)),
				   &shape));
}

static SysScanDesc
begin_scan(const SlMap *map, StrategyNumber strategy, int64 key)
{
	ScanKeyData *scan_key = palloc(sizeof(ScanKeyData));

	ScanKeyInit(scan_key, 1, strategy,
				strategy == BTEqualStrategyNumber ? F_INT8EQ : F_INT8LT,
				Int64GetDatum(key));
	return systable_beginscan(map->table, RelationGetRelid(map->index), true,
							  SnapshotSelf, 1, scan_key);
}

static bytea *
data_of(const SlMap *map, HeapTuple tuple)
{
	bool isnull;

	return DatumGetByteaPCopy(
		heap_getattr(tuple, 2, RelationGetDescr(map->table), &isnull));
}

/* Returns a row's data and says where it is, or returns NULL. */
static bytea *
get(const SlMap *map, int64 key, ItemPointer row)
{
	SysScanDesc scan = begin_scan(map, BTEqualStrategyNumber, key);
	HeapTuple tuple = systable_getnext(scan);
	bytea *data = NULL;

	ItemPointerSetInvalid(row);
	if (HeapTupleIsValid(tuple))
	{
		data = data_of(map, tuple);
		*row = tuple->t_self;
	}
	systable_endscan(scan);
	return data;
}

/*
 * Replaces a row, or adds one if its place is invalid.  Logical decoding would
 * take a new row of a relation in pg_toast for part of a value.
 */
static void
put(const SlMap *map, int64 key, ItemPointerData row, const void *data,
	Size size)
{
	bytea *value = palloc(VARHDRSZ + size);
	Datum values[] = {Int64GetDatum(key), PointerGetDatum(value)};
	bool nulls[] = {false, false};
	HeapTuple tuple;

	SET_VARSIZE(value, VARHDRSZ + size);
	memcpy(VARDATA(value), data, size);
	tuple = heap_form_tuple(RelationGetDescr(map->table), values, nulls);
	if (ItemPointerIsValid(&row))
	{
		CatalogTupleUpdate(map->table, &row, tuple);
		return;
	}
	heap_insert(map->table, tuple, GetCurrentCommandId(true),
				HEAP_INSERT_NO_LOGICAL, NULL);
	(void) index_insert(map->index, values, nulls, &tuple->t_self, map->table,
						UNIQUE_CHECK_NO, false, map->index_info);
}

/*
 * The state is all zeros if there is none, as in an unlogged map after a
 * crash.
 */
void
sl_map_open(SlMap *map, Oid relid)
{
	ItemPointerData row;
	const bytea *data;

	*map = (SlMap){.table = table_open(relid, RowExclusiveLock)};
	map->index = index_open(linitial_oid(RelationGetIndexList(map->table)),
							RowExclusiveLock);
	map->index_info = BuildIndexInfo(map->index);
	data = get(map, STATE_KEY, &row);
	if (data != NULL && VARSIZE(data) == VARHDRSZ + sizeof(SlMapState))
		memcpy(&map->state, VARDATA(data), sizeof(SlMapState));
	if (map->state.format != FORMAT)
		map->state = (SlMapState){0};
	map->stored = map->state;
}

void
sl_map_close(SlMap *map)
{
	if (memcmp(&map->state, &map->stored, sizeof(SlMapState)) != 0)
	{
		ItemPointerData row;

		map->state.format = FORMAT;
		(void) get(map, STATE_KEY, &row);
		put(map, STATE_KEY, row, &map->state, sizeof(SlMapState));
	}
	index_close(map->index, NoLock);
	table_close(map->table, NoLock);
	CommandCounterIncrement();
}

void
sl_map_read(SlMap *map, BlockNumber block, SlPlaces *places)
{
	bytea *data;
	const Run *runs;

	memset(places, 0, sizeof(SlPlaces));
	places->block = block;
	if (block >= map->state.extent ||
		(data = get(map, block, &places->row)) == NULL)
		return;

	runs = (Run *) VARDATA(data);
	for (Size i = 0; i < (VARSIZE(data) - VARHDRSZ) / sizeof(Run); i++)
	{
		if (runs[i].first + runs[i].count > (int) lengthof(places->of))
			elog(ERROR, "invalid entry for block %u in \"%s\"", block,
				 RelationGetRelationName(map->table));
		for (int j = 0; j < runs[i].count; j++)
		{
			places->of[runs[i].first + j] = runs[i].place;
			places->of[runs[i].first + j].ip_posid += j;
		}
	}
}

void
sl_map_write(SlMap *map, const SlPlaces *places)
{
	Run *runs = palloc(MaxHeapTuplesPerPage * sizeof(Run));
	ItemPointerData expected = {0};
	int count = 0;

	for (OffsetNumber offset = FirstOffsetNumber;
		 offset <= MaxHeapTuplesPerPage; offset++)
	{
		ItemPointerData place = places->of[offset];

		if (place.ip_posid == InvalidOffsetNumber)
		{
			expected = place;
			continue;
		}
		if (memcmp(&place, &expected, sizeof(place)) == 0)
			runs[count - 1].count++;
		else
			runs[count++] = (Run){offset, 1, place};
		expected = place;
		expected.ip_posid++;
	}
	put(map, places->block, places->row, runs, count * sizeof(Run));
	map->state.extent = Max(map->state.extent, places->block + 1);
}

static int64
toasted_key(ItemPointer place)
{
	return STATE_KEY - (((int64) ItemPointerGetBlockNumber(place) << 16) |
						ItemPointerGetOffsetNumber(place));
}

/* Notes the values that were toasted for one version alone. */
void
sl_map_note_toasted(SlMap *map, ItemPointer place, const List *pointers)
{
	StringInfoData data;
	ListCell *cell;

	initStringInfo(&data);
	foreach(cell, pointers)
		appendBinaryStringInfo(&data, lfirst(cell),
							   VARSIZE_EXTERNAL(lfirst(cell)));
	put(map, toasted_key(place), (ItemPointerData){0}, data.data, data.len);
	map->state.toasted++;
	CommandCounterIncrement();
}

/*
 * Deletes such values, of one version or if NULL, of all.  They last for as
 * long as a snapshot that is older than this transaction.
 */
void
sl_map_delete_toasted(SlMap *map, Relation table, ItemPointer place)
{
	SysScanDesc scan;
	HeapTuple tuple;

	if (map->state.toasted == 0)
		return;
	scan = place != NULL ?
			   begin_scan(map, BTEqualStrategyNumber, toasted_key(place)) :
			   begin_scan(map, BTLessStrategyNumber, STATE_KEY);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		bytea *data = data_of(map, tuple);

		CHECK_FOR_INTERRUPTS();
		for (char *pointer = VARDATA(data);
			 pointer < (char *) data + VARSIZE(data);
			 pointer += VARSIZE_EXTERNAL(pointer))
			toast_delete_datum(table, PointerGetDatum(pointer), false);
		simple_heap_delete(map->table, &tuple->t_self);
		map->state.toasted--;
		pfree(data);
	}
	systable_endscan(scan);
}
