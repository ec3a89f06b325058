/*-------------------------------------------------------------------------
 *
 * ordered.c
 *	  The ordered access method
 *
 * Every value is taken from the sequence's page, under its lock, as the server
 * takes those of a CACHE 1 sequence.  So there is no state of ours that could
 * disagree with the page.  The speed comes from what the dispatcher and the
 * services do only once in a statement.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"

#include "sequenceam.h"

PG_FUNCTION_INFO_V1(seqlocal_ordered_handler);

Datum
seqlocal_ordered_handler(PG_FUNCTION_ARGS)
{
	const SequenceAmServices *services =
		(const SequenceAmServices *) PG_GETARG_POINTER(0);
	static SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(SequenceAmState),
		.on_page = true,
		.ignores_cache = true,
	};

	routine.nextval = services->take;
	routine.reserve = services->take_range;
	PG_RETURN_POINTER(&routine);
}
