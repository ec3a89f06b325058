/*
 * seqlocal_floor.c
 *		The least that a sequence with a strict order can cost
 *
 * All backends increment one counter in shared memory, and do nothing else.
 */
#include "postgres.h"

#include "fmgr.h"
#include "port/atomics.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(seqlocal_floor);

Datum
seqlocal_floor(PG_FUNCTION_ARGS)
{
	static pg_atomic_uint64 *counter = NULL;

	if (unlikely(counter == NULL))
	{
		bool found;

		LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
		counter = ShmemInitStruct("seqlocal floor", sizeof(*counter), &found);
		if (!found)
			pg_atomic_init_u64(counter, 0);
		LWLockRelease(AddinShmemInitLock);
	}
	PG_RETURN_INT64((int64) pg_atomic_add_fetch_u64(counter, 1));
}
