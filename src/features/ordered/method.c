/*-------------------------------------------------------------------------
 *
 * method.c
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

typedef struct OrderedSequence
{
	SequenceAmState seq;
	int64 for_now; /* the value of the latest block */
} OrderedSequence;

PG_FUNCTION_INFO_V1(seqlocal_ordered_handler);

static const SequenceAmServices *services;

/* Only for a block can the services tell that nobody has drawn since. */
static int64
ordered_nextval_for_now(SequenceAmState *state)
{
	int64 count = 1;

	return ((OrderedSequence *) state)->for_now =
			   services->take_block(state, &count);
}

static bool
ordered_take_back(SequenceAmState *state, const char *scope, int64 value)
{
	return value == ((OrderedSequence *) state)->for_now &&
		   services->give_back(state, 1);
}

Datum
seqlocal_ordered_handler(PG_FUNCTION_ARGS)
{
	static SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(OrderedSequence),
		.on_page = true,
		.ignores_cache = true,
		.take_back = ordered_take_back,
		.nextval_for_now = ordered_nextval_for_now,
	};

	services = (const SequenceAmServices *) PG_GETARG_POINTER(0);
	routine.nextval = services->take;
	routine.reserve = services->take_range;
	PG_RETURN_POINTER(&routine);
}
