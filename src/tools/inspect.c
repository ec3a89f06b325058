/*-------------------------------------------------------------------------
 *
 * inspect.c
 *	  What the views, catch_up and health need to know about a sequence
 *
 * They may ask about more sequences than the lock table has room for, so these
 * functions keep no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"

#include "checks.h"
#include "catalog/feeds.h"
#include "services/position.h"

PG_FUNCTION_INFO_V1(seqlocal_sequence_position);
PG_FUNCTION_INFO_V1(seqlocal_sequence_columns);

/* Returns null for whatever this role or this backend cannot read. */
Datum
seqlocal_sequence_position(PG_FUNCTION_ARGS)
{
	Oid relid = PG_GETARG_OID(0);
	SlSequence seq = {0};
	SlPosition position = {0};
	bool readable;

	if (!OidIsValid(sl_read_options(relid, &seq.state)) ||
		!sl_may_monitor(relid))
		PG_RETURN_NULL();

	LockRelationOid(relid, RowExclusiveLock);
	readable = sl_sequence_read(&seq, relid);
	if (readable)
		position = sl_position_read(&seq);
	UnlockRelationOid(relid, RowExclusiveLock);

	if (!readable)
		PG_RETURN_NULL();
	return sl_result_row(fcinfo, (Datum[]){Int64GetDatum(position.last_value),
										   BoolGetDatum(position.is_called)});
}

Datum
seqlocal_sequence_columns(PG_FUNCTION_ARGS)
{
	static const char *const links[] = {
		[SL_DIRECT] = "direct",
		[SL_DERIVED] = "derived",
		[SL_FOREIGN_KEY] = "foreign key",
	};
	ReturnSetInfo *result = (ReturnSetInfo *) fcinfo->resultinfo;
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, sl_columns_fed_by(PG_GETARG_OID(0)))
	{
		const SlColumn *fed = lfirst(cell);
		Datum values[] = {ObjectIdGetDatum(fed->column.relid),
						  Int16GetDatum(fed->column.attnum),
						  CStringGetTextDatum(links[fed->link]),
						  Int64GetDatum(fed->column.min),
						  Int64GetDatum(fed->column.max)};
		bool nulls[lengthof(values)] = {false};

		tuplestore_putvalues(result->setResult, result->setDesc, values,
							 nulls);
	}
	PG_RETURN_VOID();
}
