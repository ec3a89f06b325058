/*-------------------------------------------------------------------------
 *
 * map.h
 *	  Where in a shadow the rows of each block are
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_MAP_H
#define SEQLOCAL_WIDEN_MAP_H

#include "access/htup_details.h"
#include "nodes/execnodes.h"

/* The shadow as of the last batch that has committed */
typedef struct SlMapState
{
	uint64 layout;	 /* a hash of the table's; see shadow.c */
	uint64 appended; /* how many versions the shadow has got */
	uint64 outdated; /* how many of them were later ended or discarded */
	uint64 toasted;	 /* how many have values that only they point to */
	Oid table_file;	 /* the places mean nothing in other files */
	Oid shadow_file;
	BlockNumber
		extent; /* no block of the table from here on has been copied */
	BlockNumber length; /* what the shadow has from here on is not committed */
	TransactionId horizon; /* the latest of a batch or an index build */
	TimeLineID timeline;   /* on which the copying began */
	uint64 format;		   /* so wide that the struct has no padding */
} SlMapState;

typedef struct SlMap
{
	Relation table;
	Relation index;
	IndexInfo *index_info;
	SlMapState state;
	SlMapState stored; /* as it was when the map was opened */
} SlMap;

/* For each offset in a block, where its version's copy is, if it has one */
typedef struct SlPlaces
{
	BlockNumber block;
	ItemPointerData row; /* of the map, if there is one */
	ItemPointerData of[MaxHeapTuplesPerPage + 1];
} SlPlaces;

extern TupleDesc sl_map_columns(void);
extern void sl_map_create_index(Relation table);
extern void sl_map_open(SlMap *map, Oid relid);
extern void sl_map_close(SlMap *map);
extern void sl_map_read(SlMap *map, BlockNumber block, SlPlaces *places);
extern void sl_map_write(SlMap *map, const SlPlaces *places);
extern void sl_map_note_toasted(SlMap *map, ItemPointer place,
								const List *pointers);
extern void sl_map_delete_toasted(SlMap *map, Relation table,
								  ItemPointer place);

#endif /* SEQLOCAL_WIDEN_MAP_H */
