/*-------------------------------------------------------------------------
 *
 * recompile.c
 *	  Making every connection compile its PL/pgSQL functions anew
 *
 * A compiled function remembers the type of each field of a record that it has
 * read, and fails once that type has changed.  PL/pgSQL compiles it anew only
 * if its row in pg_proc has been updated.  So we update the row, and change
 * nothing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/tableam.h"
#include "access/transam.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/proclang.h"
#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/fmgroids.h"
#include "utils/regproc.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "features/widen/recompile.h"

/*
 * How many deadlock_timeouts we try for busy functions, and the microseconds
 * between two tries.  To fail instead would throw the rewritten tables away.
 */
#define PATIENCE 2
#define RETRY_INTERVAL 10000

/*
 * Updates the functions with an OID in a range.  We must not queue for a lock,
 * so this passes over those that somebody else is updating, and returns them.
 */
static List *
touch(Oid lowest, Oid highest)
{
	Relation catalog = table_open(ProcedureRelationId, RowExclusiveLock);
	TupleTableSlot *slot = table_slot_create(catalog, NULL);
	Oid plpgsql = get_language_oid("plpgsql", false);
	List *busy = NIL;
	ScanKeyData keys[2];
	SysScanDesc scan;
	HeapTuple tuple;

	ScanKeyInit(&keys[0], Anum_pg_proc_oid, BTGreaterEqualStrategyNumber,
				F_OIDGE, ObjectIdGetDatum(lowest));
	ScanKeyInit(&keys[1], Anum_pg_proc_oid, BTLessEqualStrategyNumber, F_OIDLE,
				ObjectIdGetDatum(highest));
	scan = systable_beginscan(catalog, ProcedureOidIndexId, true, NULL,
							  lengthof(keys), keys);
	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		TM_FailureData failure;

		/* Our update would make another session's DISCARD ALL fail. */
		if (((Form_pg_proc) GETSTRUCT(tuple))->prolang != plpgsql ||
			isOtherTempNamespace(
				((Form_pg_proc) GETSTRUCT(tuple))->pronamespace))
			continue;
		tuple = heap_copytuple(tuple);
		if (table_tuple_lock(catalog, &tuple->t_self, SnapshotAny, slot,
							 GetCurrentCommandId(true),
							 LockTupleNoKeyExclusive, LockWaitSkip, 0,
							 &failure) == TM_Ok)
			CatalogTupleUpdate(catalog, &tuple->t_self, tuple);
		else
			busy = lappend_oid(busy, ((Form_pg_proc) GETSTRUCT(tuple))->oid);
		heap_freetuple(tuple);
	}
	systable_endscan(scan);
	ExecDropSingleTupleTableSlot(slot);
	table_close(catalog, RowExclusiveLock);
	CommandCounterIncrement();
	return busy;
}

void
sl_widen_recompile(Oid function)
{
	if (touch(function, function) != NIL)
		ereport(ERROR, errcode(ERRCODE_LOCK_NOT_AVAILABLE),
				errmsg("function %s is being changed by another transaction",
					   format_procedure_qualified(function)));
}

/*
 * A function can get a row by dynamic SQL, or as an argument of type record,
 * so its text does not tell whether it has seen one of ours.  Unless it may
 * wait for a busy one, this raises 55P03.
 */
void
sl_widen_recompile_all(bool may_wait)
{
	TimestampTz end = TimestampTzPlusMilliseconds(GetCurrentTimestamp(),
												  PATIENCE * DeadlockTimeout);
	ListCell *cell;

	foreach(cell, touch(FirstNormalObjectId, OID_MAX))
	{
		Oid function = lfirst_oid(cell);

		if (!may_wait)
			sl_widen_recompile(function);
		while (may_wait && touch(function, function) != NIL)
		{
			if (GetCurrentTimestamp() >= end)
			{
				ereport(
					WARNING,
					errmsg(
						"function %s is being changed by another transaction",
						format_procedure_qualified(function)),
					errhint(
						"If it reads the widened columns from a record, have the open connections reconnect."));
				break;
			}
			pg_usleep(RETRY_INTERVAL);
			CHECK_FOR_INTERRUPTS();
			InvalidateCatalogSnapshot();
		}
	}
}
