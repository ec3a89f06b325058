/*-------------------------------------------------------------------------
 *
 * epoch.c
 *	  Telling other backends about setval
 *
 * setval is not transactional and its lock does not conflict with nextval's,
 * so invalidation messages cannot announce it.  Instead it advances a number
 * in shared memory, the epoch, after changing the page.  A backend reads the
 * epoch before its method first caches anything, and resets the method when
 * the epoch has moved.
 *
 * That goes for every sequence, because backends need not agree on which
 * method it has.  Sequences share epochs: a needless advance only costs a
 * reset.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/dispatch/epoch.h"
#include "lib/shmem.h"

static void
init_epoch(void *epoch)
{
	pg_atomic_init_u64(epoch, 0);
}

static SlSharedArray epochs = {
	.name = "seqlocal epochs",
	.element_size = sizeof(pg_atomic_uint64),
	.preloaded_length = 8192,
	.late_length = 512,
	.init_element = init_epoch,
};

static pg_atomic_uint64 *
epoch_of(Oid relid)
{
	return (pg_atomic_uint64 *) epochs.elements +
		   sl_shmem_index(&epochs, relid);
}

void
sl_epoch_init(void)
{
	sl_shmem_register(&epochs);
}

/*
 * Attaches to the epochs, and returns false if shared memory has no room for
 * them.  A setval could then not be announced, so no backend may hold values.
 */
bool
sl_epochs_available(void)
{
	return sl_shmem_attach(&epochs);
}

/*
 * Returns a sequence's present epoch, for sl_epoch_is_current.  If epochs are
 * not available, the result stays current for ever.
 */
SlEpoch
sl_epoch_read(Oid relid)
{
	static pg_atomic_uint64 standstill;
	SlEpoch epoch = {.shared = &standstill};

	if (sl_epochs_available())
		epoch.shared = epoch_of(relid);
	else
		pg_atomic_init_u64(&standstill, 0);
	epoch.seen = pg_atomic_read_u64(epoch.shared);
	return epoch;
}

/* Voids every backend's cached values.  Call it after changing the page. */
void
sl_epoch_advance(Oid relid)
{
	if (sl_epochs_available())
		pg_atomic_fetch_add_u64(epoch_of(relid), 1);
}

/*
 * Voids the cached values of all sequences, for a replication worker that
 * cannot tell which ones it has set.  Such a worker has the library only by
 * preloading, and then the epochs are attached already.
 */
void
sl_epoch_advance_all(void)
{
	for (uint32 i = 0; epochs.elements != NULL && i < epochs.length; i++)
		pg_atomic_fetch_add_u64((pg_atomic_uint64 *) epochs.elements + i, 1);
}
