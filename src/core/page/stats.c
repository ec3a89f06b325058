/*-------------------------------------------------------------------------
 *
 * stats.c
 *	  The statistics behind seqlocal.stats
 *
 * A sequence claims a slot among the few that follow its hash position.  If
 * they are all taken, it goes uncounted.
 *
 * Locking: none, as counts arrive after commit, where nothing may wait or
 * fail.  Two backends may therefore claim two slots for one sequence, which
 * the view adds up, and a count that races with a reset may go astray.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_authid.h"
#include "catalog/pg_class.h"
#include "funcapi.h"
#include "port/atomics.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"

#include "core/page/stats.h"
#include "lib/compat.h"
#include "lib/shmem.h"

#define NEIGHBORS 16
#define FREE_KEY UINT64CONST(0)

PG_FUNCTION_INFO_V1(seqlocal_get_stats);
PG_FUNCTION_INFO_V1(seqlocal_reset_stats);

static void
init_slot(void *element)
{
	SlStatsSlot *slot = element;

	pg_atomic_init_u64(&slot->key, FREE_KEY);
	for (int i = 0; i < SL_NUM_STATISTICS; i++)
		pg_atomic_init_u64(&slot->counts[i], 0);
}

/*
 * Without preloading, an older library may be running in other backends.  So
 * slots of another size need another name.
 */
static SlSharedArray slots = {
	.name = "seqlocal statistics 1.1",
	.element_size = sizeof(SlStatsSlot),
	.preloaded_length = 32768,
	.late_length = 256,
	.init_element = init_slot,
};

static SlStatsSlot *
slot_at(uint32 index)
{
	return (SlStatsSlot *) slots.elements + (index & (slots.length - 1));
}

static Oid
key_database(uint64 key)
{
	return (Oid) (key >> 32);
}

static SlStatsSlot *
find_slot(Oid relid, uint64 key)
{
	uint32 home = sl_shmem_index(&slots, relid);

	for (uint32 i = 0; i < NEIGHBORS; i++)
		if (pg_atomic_read_u64(&slot_at(home + i)->key) == key)
			return slot_at(home + i);
	return NULL;
}

/*
 * Finds or claims a sequence's slot, and returns NULL if none is to be had.
 * The caller's lock on the sequence ensures that a DROP will free it.
 */
SlStatsSlot *
sl_stats_claim(Oid relid)
{
	uint64 key = sl_stats_key(relid);
	SlStatsSlot *slot;

	if (!sl_stats_available())
		return NULL;
	while ((slot = find_slot(relid, key)) == NULL &&
		   (slot = find_slot(relid, FREE_KEY)) != NULL)
	{
		uint64 expected = FREE_KEY;

		if (pg_atomic_compare_exchange_u64(&slot->key, &expected, key))
			break;
	}
	return slot;
}

static void
zero_slot(SlStatsSlot *slot)
{
	for (int i = 0; i < SL_NUM_STATISTICS; i++)
		pg_atomic_write_u64(&slot->counts[i], 0);
}

static void
free_slot(SlStatsSlot *slot)
{
	zero_slot(slot);
	pg_write_barrier();
	pg_atomic_write_u64(&slot->key, FREE_KEY);
}

void
sl_stats_forget_database(Oid dbid)
{
	for (uint32 i = 0; slots.elements && i < slots.length; i++)
		if (key_database(pg_atomic_read_u64(&slot_at(i)->key)) == dbid)
			free_slot(slot_at(i));
}

void
sl_stats_forget(Oid relid)
{
	SlStatsSlot *slot;

	while (slots.elements && (slot = find_slot(relid, sl_stats_key(relid))))
		free_slot(slot);
}

/* Nothing is counted until this has been called. */
bool
sl_stats_available(void)
{
	return sl_shmem_attach(&slots);
}

void
sl_stats_init(void)
{
	sl_shmem_register(&slots);
}

/* May this role see a sequence's position and counts? */
bool
sl_may_monitor(Oid relid)
{
	bool missing = false;

	return pg_class_aclcheck_ext(relid, GetUserId(), ACL_SELECT | ACL_USAGE,
								 &missing) == ACLCHECK_OK ||
		   (!missing &&
			has_privs_of_role(GetUserId(), ROLE_PG_READ_ALL_STATS));
}

/* Also serves get_stats(), whose result lacks the last column. */
Datum
seqlocal_get_stats(PG_FUNCTION_ARGS)
{
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;

	InitMaterializedSRF(fcinfo, 0);
	if (!sl_stats_available())
		PG_RETURN_VOID();

	for (uint32 i = 0; i < slots.length; i++)
	{
		SlStatsSlot *slot = slot_at(i);
		uint64 key = pg_atomic_read_u64(&slot->key);
		Datum values[1 + SL_NUM_STATISTICS];
		bool nulls[1 + SL_NUM_STATISTICS] = {false};

		if (key_database(key) != MyDatabaseId || !sl_may_monitor((Oid) key))
			continue;
		values[0] = ObjectIdGetDatum((Oid) key);
		for (int j = 0; j < SL_NUM_STATISTICS; j++)
			values[1 + j] =
				Int64GetDatum((int64) pg_atomic_read_u64(&slot->counts[j]));
		tuplestore_putvalues(result->setResult, result->setDesc, values,
							 nulls);
	}
	PG_RETURN_VOID();
}

/* Also frees the slots that a rolled-back CREATE SEQUENCE has left behind. */
Datum
seqlocal_reset_stats(PG_FUNCTION_ARGS)
{
	if (!sl_stats_available())
		PG_RETURN_VOID();

	for (uint32 i = 0; i < slots.length; i++)
	{
		uint64 key = pg_atomic_read_u64(&slot_at(i)->key);

		if (key_database(key) != MyDatabaseId)
			continue;
		if (get_rel_relkind((Oid) key) == RELKIND_SEQUENCE)
			zero_slot(slot_at(i));
		else
			free_slot(slot_at(i));
	}
	PG_RETURN_VOID();
}
