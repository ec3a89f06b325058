/*-------------------------------------------------------------------------
 *
 * entry.c
 *	  What this backend knows about each sequence it has touched
 *
 * This is a cache of the catalogs, and nothing else.  state.c keeps a method's
 * state in an entry, and lookup.c makes, fills and removes entries.
 *
 * An invalidation can arrive in the middle of any catalog access, so its
 * callback only sets flags.  Nothing that happens for each call or transaction
 * walks over all entries.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/hsearch.h"

#include "core/dispatch/entry.h"
#include "core/dispatch/pool.h"
#include "lib/invalidation.h"

/* Like SL_STALE, a number that no catalog generation equals */
#define BEING_READ PG_UINT64_MAX

typedef struct TableItem
{
	Oid relid; /* hash key */
	SlEntry *entry;
} TableItem;

uint64 sl_entry_invalidations = 0;
SlEntry *sl_recent_entries[64];

static HTAB *table = NULL;

/* All entries, in the order in which they were added or last requeued */
static dlist_head entries = DLIST_STATIC_INIT(entries);

/* Removed entries, which call sites may still point at */
static dlist_head free_entries = DLIST_STATIC_INIT(free_entries);

/* Makes the entry's next user read the catalogs again. */
static void
invalidate(SlEntry *entry)
{
	entry->armed = 0;
	entry->changed = true;
	entry->exists = false;
	entry->label_read = entry->state_read = SL_STALE;
	if (entry->seq != NULL)
		entry->seq->vouched_in = InvalidLocalTransactionId;
	sl_entry_invalidations++;
}

/* The relcache callback.  InvalidOid stands for all relations. */
static void
relation_changed(Oid relid)
{
	SlEntry *entry;
	dlist_iter iter;

	if (!OidIsValid(relid))
	{
		dlist_foreach(iter, &entries)
			invalidate(dlist_container(SlEntry, node, iter.cur));
	}
	else if ((entry = sl_entry_find(relid)) != NULL)
		invalidate(entry);
}

/* The slow way of sl_entry_find */
SlEntry *
sl_entry_search(Oid relid)
{
	const TableItem *item =
		table ? hash_search(table, &relid, HASH_FIND, NULL) : NULL;
	SlEntry *entry = item ? item->entry : NULL;

	sl_recent_entries[relid % lengthof(sl_recent_entries)] = entry;
	return entry;
}

/*
 * Makes an entry for an OID that has none, and that need not be a sequence's.
 */
SlEntry *
sl_entry_add(Oid relid)
{
	SlEntry *entry;
	TableItem *item;

	if (table == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(TableItem)};

		table = hash_create("seqlocal entries", 16, &control,
							HASH_ELEM | HASH_BLOBS);
		sl_on_relation_change(relation_changed);
	}

	/* In this order, running out of memory leaves nothing half made. */
	if (dlist_is_empty(&free_entries))
	{
		entry = sl_pool_alloc(sizeof(SlEntry));
		dlist_push_head(&free_entries, &entry->node);
	}
	item = hash_search(table, &relid, HASH_ENTER, NULL);

	entry = dlist_container(SlEntry, node, dlist_pop_head_node(&free_entries));
	*entry = (SlEntry){.relid = relid};
	item->entry = entry;
	dlist_push_tail(&entries, &entry->node);
	return entry;
}

/* The entry that was added or requeued longest ago, or NULL if none is left */
SlEntry *
sl_entry_oldest(void)
{
	if (dlist_is_empty(&entries))
		return NULL;
	return dlist_head_element(SlEntry, node, &entries);
}

/* Makes an entry the last that sl_entry_oldest will come to. */
void
sl_entry_requeue(SlEntry *entry)
{
	dlist_move_tail(&entries, &entry->node);
}

/*
 * Removes an entry whose method's state is gone already.  A call site may
 * still point at it, so its memory is kept for reuse and never freed.
 */
void
sl_entry_remove(SlEntry *entry)
{
	Assert(entry->seq == NULL && entry->armed == 0);
	sl_recent_entries[entry->relid % lengthof(sl_recent_entries)] = NULL;
	dlist_delete(&entry->node);
	dlist_push_head(&free_entries, &entry->node);
	(void) hash_search(table, &entry->relid, HASH_REMOVE, NULL);
}

/*
 * Has "read" fill part of an entry from the catalogs, and notes the catalog
 * generation in *read_in.  That part is up to date for as long as *read_in
 * equals sl_catalog_generation.  An invalidation that arrives during the
 * reading may concern what has been read already, so it leaves the part out of
 * date, as an error does.
 */
void
sl_entry_read(SlEntry *entry, uint64 *read_in, void (*read)(SlEntry *entry))
{
	uint64 generation = sl_catalog_generation;

	*read_in = BEING_READ;
	read(entry);
	if (*read_in == BEING_READ)
		*read_in = generation;
}
