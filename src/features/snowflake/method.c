/*-------------------------------------------------------------------------
 *
 * method.c
 *	  The snowflake access method
 *
 * A snowflake sequence is an ordinary one with INCREMENT 1024, whose position
 * is kept on this node's ids and pushed up to the clock; see id.h.
 * Each value is taken from the page, so uniqueness never depends on the clock.
 * If the clock steps back, or a burst runs ahead of it, ids simply carry on
 * from the position.
 *
 * The server's own nextval keeps to the node that the position is on.  That is
 * why every command that sets the position has to leave it on this node's ids,
 * though a draw of ours would get there from anywhere.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <time.h>

#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "features/snowflake/id.h"
#include "features/snowflake/method.h"
#include "sequenceam.h"

/* A WAL record covers half a second, which a crash therefore skips. */
#define LOG_AHEAD (500 * SNOWFLAKE_IDS_PER_MS)

#define NO_NODE (-1)

/* Where there is no cheaper clock, the precise one serves. */
#ifdef CLOCK_REALTIME_COARSE
#define CHEAP_CLOCK CLOCK_REALTIME_COARSE
#else
#define CHEAP_CLOCK CLOCK_REALTIME
#endif

#define OTHER_METHOD_HINT "Otherwise give it another access method."

typedef struct SnowflakeSequence
{
	SequenceAmState seq;
	struct timespec tick; /* the cheap clock's time when "floor" was set */
	int64 floor;		  /* this node's first id of that moment */
} SnowflakeSequence;

PG_FUNCTION_INFO_V1(seqlocal_snowflake_handler);

static const SequenceAmServices *services;

/* The setting is text, so that it can be empty. */
static char *node_setting;
static int node_id = NO_NODE;

/* Returns false if the text is neither empty nor a node id. */
static bool
parse_node(const char *text, int *node)
{
	char *end;
	long number = strtol(text, &end, 10);

	*node = text[0] == '\0' ? NO_NODE : (int) number;
	return *end == '\0' && number >= 0 && number < SNOWFLAKE_NODES;
}

static bool
check_node_setting(char **value, void **extra, GucSource source)
{
	int node;

	if (parse_node(*value, &node))
		return true;
	GUC_check_errhint("Give each node its own number from 0 to %d.",
					  SNOWFLAKE_NODES - 1);
	return false;
}

static void
assign_node_setting(const char *value, void *extra)
{
	(void) parse_node(value, &node_id);
}

void
sl_snowflake_init(void)
{
	DefineCustomStringVariable(
		"seqlocal.node_id", "Sets the node number in snowflake ids.",
		"Each server or database that writes needs its own, from 0 to 1023.",
		&node_setting, "", PGC_SUSET, 0, check_node_setting,
		assign_node_setting, NULL);
}

/* Returns seqlocal.node_id, and fails if that is not set. */
static int
this_node(Oid relid)
{
	if (node_id == NO_NODE)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("snowflake sequence \"%s\" needs a node id",
					   get_rel_name(relid)),
				errhint("Set seqlocal.node_id to a number from 0 to %d that "
						"no other node has.",
						SNOWFLAKE_NODES - 1));
	return node_id;
}

static void
report_maximum(const SequenceAmState *seq)
{
	ereport(ERROR, errcode(ERRCODE_SEQUENCE_GENERATOR_LIMIT_EXCEEDED),
			errmsg("snowflake ids have passed the maximum value of sequence "
				   "\"%s\" (%lld)",
				   get_rel_name(seq->relid), (long long) seq->max),
			errhint("Give the sequence NO MAXVALUE. " OTHER_METHOD_HINT));
}

/* This node's first id of the present millisecond */
static pg_attribute_hot int64
first_id_now(const SequenceAmState *seq)
{
	TimestampTz now = GetCurrentTimestamp();
	int64 id;

	if (now < SNOWFLAKE_EPOCH || now >= SNOWFLAKE_END)
		ereport(ERROR, errcode(ERRCODE_DATETIME_VALUE_OUT_OF_RANGE),
				errmsg("the clock is out of range for snowflake sequence "
					   "\"%s\"",
					   get_rel_name(seq->relid)),
				errdetail(SNOWFLAKE_RANGE_DETAIL),
				errhint("Correct the server's clock."));

	id = sl_snowflake_floor(now) + this_node(seq->relid);
	if (id > seq->max)
		report_maximum(seq);
	return id;
}

/* Refuses options under which ids would repeat, or stray to another node. */
static pg_attribute_hot void
check_options(const SequenceAmState *seq, int64 increment)
{
	if (seq->cycle)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("snowflake sequence \"%s\" cannot cycle",
					   get_rel_name(seq->relid)),
				errhint("Give the sequence NO CYCLE. " OTHER_METHOD_HINT));
	if (increment != SNOWFLAKE_NODES)
		ereport(
			ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
			errmsg("snowflake sequence \"%s\" cannot have an increment of "
				   "%lld",
				   get_rel_name(seq->relid), (long long) increment),
			errhint("Give the sequence INCREMENT 1024. " OTHER_METHOD_HINT));
}

/* Refuses a sequence, or a column that it feeds, that cannot hold an id. */
static void
check_types(const SequenceAmProposal *proposal)
{
	const char *name = get_rel_name(proposal->options->relid);

	if (proposal->type != INT8OID)
		ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
				errmsg("snowflake sequence \"%s\" cannot be of type %s", name,
					   format_type_be(proposal->type)),
				errhint("Make the sequence and its columns "
						"bigint. " OTHER_METHOD_HINT));

	for (int i = 0; i < proposal->ncolumns; i++)
	{
		const SequenceAmColumn *column = proposal->columns[i];

		if (column->max < PG_INT64_MAX)
			ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
					errmsg("column \"%s\" of \"%s\" is too narrow for the ids "
						   "of snowflake sequence \"%s\"",
						   get_attname(column->relid, column->attnum, false),
						   get_rel_name(column->relid), name),
					errdetail("Its type is %s, and an id needs 63 bits.",
							  format_type_be(column->type)),
					errhint("Make the column bigint."));
	}
}

/* The first of this node's ids that is not below a value */
static int64
round_up_to_node(const SequenceAmState *seq, int64 value)
{
	int node = this_node(seq->relid);
	int64 gap = (int64) (((uint64) node - (uint64) value) % SNOWFLAKE_NODES);

	if (value > seq->max - gap)
		report_maximum(seq);
	return value + gap;
}

/*
 * Refuses a change that does not suit snowflake ids, and corrects what can be
 * corrected: the default increment becomes 1024, and the position moves up to
 * the clock and to one of this node's ids.
 */
static void
snowflake_validate(SequenceAmProposal *proposal)
{
	const SequenceAmState *seq = proposal->options;
	int64 now;

	check_types(proposal);
	if (proposal->event == SEQUENCE_AM_COLUMN)
		return;

	if (proposal->increment == 1)
		proposal->increment = SNOWFLAKE_NODES;
	check_options(seq, proposal->increment);
	now = first_id_now(seq);

	/*
	 * A draw of ours jumps to the clock from anywhere, but the server's own
	 * carries on from the position.  From an earlier one it would repeat ids
	 * of the past, such as those that a table had before it got this method.
	 */
	proposal->position = Max(proposal->position, now);
	proposal->position = round_up_to_node(seq, proposal->position);
}

/*
 * A backend without the library may have changed the options unchecked, so
 * each statement checks them.  It also starts with an impossible tick, which
 * makes its first draw read the precise clock.
 */
static pg_attribute_hot void
snowflake_begin(SequenceAmState *state)
{
	check_options(state, state->increment);
	((SnowflakeSequence *) state)->tick.tv_nsec = -1;
}

/*
 * The precise clock would cost as much as the rest of a draw.  So within a
 * statement it is read only when the cheap one has moved, which takes a few
 * milliseconds.
 */
static inline int64
take_ids(SequenceAmState *state, int64 count)
{
	SnowflakeSequence *snowflake = (SnowflakeSequence *) state;
	struct timespec tick;

	(void) clock_gettime(CHEAP_CLOCK, &tick);
	if (unlikely(tick.tv_nsec != snowflake->tick.tv_nsec ||
				 tick.tv_sec != snowflake->tick.tv_sec))
	{
		snowflake->floor = first_id_now(state);
		snowflake->tick = tick;
	}
	return services->take_from(state, snowflake->floor, count, LOG_AHEAD);
}

static pg_attribute_hot int64
snowflake_nextval(SequenceAmState *state)
{
	return take_ids(state, 1);
}

/* A draw passes over the ids that are older than the clock. */
static int64
snowflake_peek(const SequenceAmState *options, int64 next)
{
	TimestampTz now = GetCurrentTimestamp();

	if (now < SNOWFLAKE_EPOCH || now >= SNOWFLAKE_END)
		return next;
	return Max(next, sl_snowflake_floor(now) + next % SNOWFLAKE_NODES);
}

/*
 * Reports a sequence on which the server's own nextval would leave this node's
 * ids.  A guessed node id could be another node's, so that cure leaves the
 * number to a psql variable.  It sets the id for the server, because a dump
 * would carry a database's setting to other nodes.
 */
static void
snowflake_check(const SequenceAmCheckup *checkup)
{
	const SequenceAmState *seq = checkup->options;
	const char *cure = psprintf("ALTER SEQUENCE %s SET ACCESS METHOD %s;",
								checkup->sequence, checkup->method);
	int node = (int) (checkup->position % SNOWFLAKE_NODES);

	if (node_id == NO_NODE)
		checkup->report(checkup, "wrong_node",
						"seqlocal.node_id is not set. Choose one that no "
						"other node has.",
						"ALTER SYSTEM SET seqlocal.node_id = :node_id; "
						"SELECT pg_reload_conf();");
	else if (seq->increment != SNOWFLAKE_NODES || seq->cycle)
		checkup->report(
			checkup, "wrong_node",
			psprintf(
				"It has INCREMENT %lld%s, so it does not keep to one node.",
				(long long) seq->increment, seq->cycle ? " and CYCLE" : ""),
			psprintf("ALTER SEQUENCE %s INCREMENT %d NO CYCLE; %s",
					 checkup->sequence, SNOWFLAKE_NODES, cure));
	else if (checkup->has_position && checkup->position >= 0 &&
			 node != node_id)
		checkup->report(
			checkup, "wrong_node",
			psprintf("Its position is an id of node %d, but this is node %d.",
					 node, node_id),
			cure);
}

Datum
seqlocal_snowflake_handler(PG_FUNCTION_ARGS)
{
	static const SequenceAmRoutine routine = {
		.api_version = SEQUENCE_AM_API_VERSION,
		.state_size = sizeof(SnowflakeSequence),
		.begin = snowflake_begin,
		.nextval = snowflake_nextval,
		.reserve = take_ids,
		.validate = snowflake_validate,
		.on_page = true,
		.sparse_low_bits = true,
		.ignores_cache = true,
		.peek = snowflake_peek,
		.check = snowflake_check,
	};

	services = (const SequenceAmServices *) PG_GETARG_POINTER(0);
	PG_RETURN_POINTER(&routine);
}
