/*-------------------------------------------------------------------------
 *
 * inspect.c
 *	  What the SQL parts of health and catch_up ask about sequences
 *
 * Any role may call these, with any arguments.  They show only what the
 * catalogs would.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "funcapi.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/columns/feeds.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "lib/arguments.h"
#include "lib/catalog.h"

PG_FUNCTION_INFO_V1(seqlocal_sequence_columns);
PG_FUNCTION_INFO_V1(seqlocal_sequences_of);
PG_FUNCTION_INFO_V1(seqlocal_is_drop_in);

Datum
seqlocal_sequence_columns(PG_FUNCTION_ARGS)
{
	static const char *const links[] = {
		[SL_DIRECT] = "direct",
		[SL_DERIVED] = "derived",
		[SL_FOREIGN_KEY] = "foreign key",
		[SL_SCOPED] = "scoped",
	};
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, sl_columns_fed_by(PG_GETARG_OID(0)))
	{
		const SlColumn *fed = lfirst(cell);

		if (fed->overrides_parent)
			continue;
		sl_return_row(fcinfo, (Datum[]){ObjectIdGetDatum(fed->column.relid),
										Int16GetDatum(fed->column.attnum),
										CStringGetTextDatum(links[fed->link]),
										Int64GetDatum(fed->column.min),
										Int64GetDatum(fed->column.max)});
	}
	PG_RETURN_VOID();
}

/*
 * The view seqlocal.sequences would not do for this.  It reads every position,
 * and so waits for DDL on any sequence of any schema.
 */
Datum
seqlocal_sequences_of(PG_FUNCTION_ARGS)
{
	ListCell *cell;

	InitMaterializedSRF(fcinfo, 0);
	foreach(cell, sl_sequences_to_tend(sl_schema_argument(fcinfo, 0), false))
	{
		const SequenceAmRoutine *traits =
			sl_traits_of(sl_sequence_method(lfirst_oid(cell)));

		sl_return_row(fcinfo,
					  (Datum[]){ObjectIdGetDatum(lfirst_oid(cell)),
								BoolGetDatum(traits->inexact_last_value),
								BoolGetDatum(traits->sparse_low_bits),
								BoolGetDatum(sl_corrects_positions(traits))});
	}
	PG_RETURN_VOID();
}

/*
 * Can a method take over any builtin sequence, and change nothing but speed?
 */
Datum
seqlocal_is_drop_in(PG_FUNCTION_ARGS)
{
	const SequenceAmRoutine *traits =
		sl_traits_of(NameStr(*PG_GETARG_NAME(0)));

	PG_RETURN_BOOL(traits->on_page && !traits->inexact_last_value &&
				   !traits->sparse_low_bits && !traits->transactional &&
				   traits->peek == NULL && traits->validate == NULL);
}
