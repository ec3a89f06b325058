/*-------------------------------------------------------------------------
 *
 * pool.c
 *	  Memory for the objects that a backend keeps for each sequence
 *
 * An ordinary context rounds each object up to a power of two, and grows by
 * doubling.  There can be very many of these objects, in very few sizes, so
 * each size gets a slab.
 *
 * Most backends have only a few, for which setting up the slabs would touch
 * several new pages of memory.  So the first ones are ordinary allocations.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "lib/ilist.h"
#include "utils/memutils.h"

#include "core/dispatch/pool.h"

#define OBJECTS_WITHOUT_SLAB 16

typedef struct Pool
{
	Size size;
	MemoryContext slab;
	slist_node node;
} Pool;

static slist_head pools = SLIST_STATIC_INIT(pools);

/* Finds or makes the context for objects of this size. */
static MemoryContext
slab_for(Size size)
{
	slist_iter iter;
	Pool *pool;

	slist_foreach(iter, &pools)
	{
		pool = slist_container(Pool, node, iter.cur);
		if (pool->size == size)
			return pool->slab;
	}

	pool = MemoryContextAlloc(TopMemoryContext, sizeof(Pool));
	pool->size = size;
	pool->slab =
		SlabContextCreate(TopMemoryContext, "seqlocal pool",
						  Max(SLAB_DEFAULT_BLOCK_SIZE, 2 * size), size);
	slist_push_head(&pools, &pool->node);
	return pool->slab;
}

/* Returns zeroed memory that lasts until it is passed to pfree. */
void *
sl_pool_alloc(Size size)
{
	static int without_slab = 0;

	if (without_slab == OBJECTS_WITHOUT_SLAB)
		return MemoryContextAllocZero(slab_for(size), size);
	without_slab++;
	return MemoryContextAllocZero(TopMemoryContext, size);
}
