/*-------------------------------------------------------------------------
 *
 * shared_labels.c
 *	  Labels that other backends have read already
 *
 * The server keeps no cache of security labels, and a new backend must build
 * the descriptors of pg_seclabel and its index before it can read one.  That
 * alone would make a short connection several percent slower, even if all its
 * sequences are builtin.  So backends share what they have read.  This needs
 * preloading, because everybody who changes a label has to take part.
 *
 * Locking: a transaction that changes a label first takes a lock that it keeps
 * to its end, also if it is prepared, and then empties the sequence's slot and
 * counts a change there.  A reader fills a slot only if it found that lock
 * free before it read the catalog, and no change was counted since.  So a slot
 * holds a committed label that nobody is changing.  Readers never wait for
 * that lock, and writers do not conflict over it.  Each slot has a spinlock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/pg_seclabel.h"
#include "miscadmin.h"
#include "storage/lock.h"
#include "storage/spin.h"
#include "utils/builtins.h"
#include "utils/inval.h"

#include "core/dispatch/registry.h"
#include "core/dispatch/shared_labels.h"
#include "lib/compat.h"
#include "lib/shmem.h"

typedef struct Slot
{
	slock_t mutex;
	uint32 changes;
	Oid database; /* InvalidOid if the slot is empty */
	Oid relid;
	NameData label; /* empty if the sequence has none */
} Slot;

static void
init_slot(void *element)
{
	Slot *slot = element;

	memset(slot, 0, sizeof(Slot));
	SpinLockInit(&slot->mutex);
}

static SlSharedArray slots = {
	.name = "seqlocal labels",
	.element_size = sizeof(Slot),
	.preloaded_length = 4096,
	.init_element = init_slot,
};

void
sl_shared_labels_init(void)
{
	sl_shmem_register(&slots);
}

static Slot *
slot_of(Oid relid)
{
	return (Slot *) slots.elements + sl_shmem_index(&slots, relid);
}

static LOCKTAG
writers_lock(void)
{
	LOCKTAG tag;

	SET_LOCKTAG_OBJECT(tag, MyDatabaseId, SecLabelRelationId, InvalidOid, 0);
	return tag;
}

/* Has every transaction that changed a label in this database ended? */
static bool
nobody_is_writing(void)
{
	LOCKTAG tag = writers_lock();

	/* Our own lock, or that of our parallel leader, would not stop us. */
	if (IsInParallelMode() || sl_holds_lock_tag(&tag, RowExclusiveLock) ||
		LockAcquire(&tag, ShareLock, false, true) == LOCKACQUIRE_NOT_AVAIL)
		return false;
	LockRelease(&tag, ShareLock, false);
	AcceptInvalidationMessages();
	return true;
}

/* Like sl_sequence_label.  Recovery changes labels without telling us. */
const char *
sl_shared_label(Oid relid)
{
	Slot *slot;
	Slot seen;
	const char *label;
	bool settled;

	if (slots.elements == NULL || RecoveryInProgress())
		return sl_sequence_label(relid);

	slot = slot_of(relid);
	SpinLockAcquire(&slot->mutex);
	seen = *slot;
	SpinLockRelease(&slot->mutex);
	if (seen.database == MyDatabaseId && seen.relid == relid)
		return NameStr(seen.label)[0] ? pstrdup(NameStr(seen.label)) : NULL;

	settled = nobody_is_writing();
	label = sl_sequence_label(relid);
	if (!settled || (label != NULL && strlen(label) >= NAMEDATALEN))
		return label;

	namestrcpy(&seen.label, label ? label : "");
	SpinLockAcquire(&slot->mutex);
	if (slot->changes == seen.changes)
	{
		slot->database = MyDatabaseId;
		slot->relid = relid;
		slot->label = seen.label;
	}
	SpinLockRelease(&slot->mutex);
	return label;
}

static void
empty_slot(Slot *slot)
{
	SpinLockAcquire(&slot->mutex);
	slot->changes++;
	slot->database = InvalidOid;
	SpinLockRelease(&slot->mutex);
}

/* To be called before a label is written, or its sequence dropped */
void
sl_label_will_change(Oid relid)
{
	LOCKTAG tag = writers_lock();

	/* A prepared transaction may outlast a restart that brings preloading. */
	(void) LockAcquire(&tag, RowExclusiveLock, false, false);
	if (slots.elements != NULL)
		empty_slot(slot_of(relid));
}

/* For a new database, which may have the OID of one that was dropped */
void
sl_forget_labels_of(Oid database)
{
	for (uint32 i = 0; slots.elements != NULL && i < slots.length; i++)
	{
		Slot *slot = (Slot *) slots.elements + i;

		if (slot->database == database)
			empty_slot(slot);
	}
}
