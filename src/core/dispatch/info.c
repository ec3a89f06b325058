/*-------------------------------------------------------------------------
 *
 * info.c
 *	  What the tools know about a sequence that they are looking at
 *
 * No tool knows a method by its name.  They go by its traits and callbacks, so
 * a method from another extension is served as well as ours.
 *
 * A tool may look at more sequences than the lock table has room for, so these
 * functions keep no lock.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/dependency.h"
#include "common/int.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "core/dispatch/cluster.h"
#include "core/dispatch/info.h"
#include "core/dispatch/registry.h"
#include "lib/arguments.h"
#include "lib/attempt.h"
#include "lib/catalog.h"
#include "lib/compat.h"

typedef struct Peek
{
	Oid relid;
	bool readable;
	SlPosition position;
} Peek;

typedef struct Visit
{
	void (*visit)(Oid relid, void *arg);
	Oid relid;
	void *arg;
} Visit;

const SlCluster *sl_cluster = NULL;

PG_FUNCTION_INFO_V1(seqlocal_sequence_position);

/* A method that cannot be loaded has the traits of the server's own code. */
const SequenceAmRoutine *
sl_traits_of(const char *method)
{
	static const SequenceAmRoutine builtin = {0};
	const SequenceAmRoutine *routine = sl_method_routine_if_usable(method);

	return routine ? routine : &builtin;
}

static void
read_page(void *arg)
{
	Peek *peek = arg;
	SlSequence seq = {0};
	const SlStore *store;

	AcceptInvalidationMessages();
	if (!(peek->readable = sl_sequence_read(&seq, peek->relid)))
		return;
	store = sl_store_in_use(peek->relid);
	peek->position = store ? store->read(&seq) : sl_position_read(&seq);
}

/*
 * Reads a position, or returns false if this backend cannot.  The caller
 * checks privileges.
 *
 * With a draw's lock we would wait for any ALTER SEQUENCE, and high_water_mark
 * could take us for a writer.  A reader's lock does neither, but it lets an
 * ALTER commit and delete the storage that we are about to read.  It announces
 * the new storage before that, so a second try finds it.
 */
bool
sl_peek_position(Oid relid, bool wait, SlPosition *position)
{
	Peek peek = {relid};

	if (wait)
		LockRelationOid(relid, AccessShareLock);
	else if (!sl_try_lock(relid, AccessShareLock))
		return false;
	if (!sl_attempt(read_page, &peek, SL_ANY_ERROR))
		read_page(&peek);
	UnlockRelationOid(relid, AccessShareLock);
	if (peek.readable)
		*position = peek.position;
	return peek.readable;
}

/*
 * Returns false if the sequence has been dropped.  The tools take values that
 * are other servers' to be beyond its maximum.
 */
bool
sl_info_read(SlSequenceInfo *info, Oid relid, SlPositionWish wish)
{
	*info = (SlSequenceInfo){0};
	info->has_position =
		wish != SL_NO_POSITION &&
		sl_peek_position(relid, wish == SL_POSITION, &info->position);
	info->method = sl_sequence_method(relid);
	info->routine = sl_traits_of(info->method);
	if (!OidIsValid(sl_read_options(relid, &info->options)))
		return false;
	if (sl_cluster != NULL && info->has_position &&
		!sl_corrects_positions(info->routine))
		sl_cluster->confine(&info->options, info->position.last_value);
	return true;
}

/*
 * The extension that a sequence belongs to, or InvalidOid.  An identity
 * column's goes with its table.
 */
Oid
sl_extension_of(Oid sequence)
{
	Oid member = sequence;
	int32 attnum;

	(void) sequenceIsOwned(sequence, DEPENDENCY_INTERNAL, &member, &attnum);
	return getExtensionOfObject(RelationRelationId, member);
}

/* Is this an extension's own sequence, to which nobody has given a method? */
bool
sl_is_left_to_extension(Oid sequence)
{
	return OidIsValid(sl_extension_of(sequence)) &&
		   strcmp(sl_sequence_method(sequence), SL_BUILTIN) == 0;
}

/*
 * The sequences that a tool sees to: those of a schema, or of all for
 * InvalidOid.  Extensions keep their own in order, so those are included only
 * on request, as by naming their schema.
 */
List *
sl_sequences_to_tend(Oid schema, bool with_extensions)
{
	List *relids = NIL;
	ListCell *cell;

	foreach(cell, sl_sequences_in(schema))
	{
		Oid relid = lfirst_oid(cell);

		CHECK_FOR_INTERRUPTS();
		if ((with_extensions || OidIsValid(schema) ||
			 !sl_is_left_to_extension(relid)) &&
			sl_sharing_of(relid) != SL_DRAWN_ELSEWHERE)
			relids = lappend_oid(relids, relid);
	}
	return relids;
}

/*
 * Finds the value that a routed draw, or else the server's own, would return
 * next.  Returns false if there is none left.
 */
bool
sl_info_next(const SlSequenceInfo *info, bool routed, int64 *next)
{
	const SequenceAmState *options = &info->options;

	Assert(info->has_position);
	if (!pg_add_s64_overflow(info->position.last_value,
							 info->position.is_called ? options->increment : 0,
							 next))
	{
		if (routed && info->routine->peek != NULL)
			*next = info->routine->peek(options, *next);
		if (*next >= options->min && *next <= options->max)
			return true;
	}
	*next = options->increment > 0 ? options->min : options->max;
	return options->cycle;
}

static void
visit_one(void *arg)
{
	const Visit *visit = arg;

	visit->visit(visit->relid, visit->arg);
}

/*
 * Calls "visit" for each of some sequences, with memory that lasts for that
 * call.  An error goes to "failed", if that is given, and then does not stop
 * the rest.
 *
 * Since nothing is locked, a concurrent DROP can make the server's look-ups
 * fail.  So a sequence that is still there gets a second try.
 */
void
sl_for_each_sequence(const List *relids, void (*visit)(Oid relid, void *arg),
					 void (*failed)(Oid relid, const ErrorData *error,
									void *arg),
					 void *arg)
{
	MemoryContext own = AllocSetContextCreate(
		CurrentMemoryContext, "seqlocal sequence", ALLOCSET_DEFAULT_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(own);
	ListCell *cell;

	foreach(cell, relids)
	{
		Visit one = {visit, lfirst_oid(cell), arg};
		ErrorData *error = sl_catch(visit_one, &one, SL_ANY_ERROR);

		if (error != NULL && error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		{
			AcceptInvalidationMessages();
			error = get_rel_name(one.relid) ?
						sl_catch(visit_one, &one, SL_ANY_ERROR) :
						NULL;
		}
		if (error != NULL && failed != NULL)
			failed(one.relid, error, arg);
		else if (error != NULL)
			ReThrowError(error);
		MemoryContextReset(own);
		CHECK_FOR_INTERRUPTS();
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(own);
}

/* For seqlocal.sequences.  Returns null unless the role may see it. */
Datum
seqlocal_sequence_position(PG_FUNCTION_ARGS)
{
	SlPosition position;

	if (get_rel_relkind(PG_GETARG_OID(0)) != RELKIND_SEQUENCE ||
		!sl_may_monitor(PG_GETARG_OID(0)) ||
		!sl_peek_position(PG_GETARG_OID(0), true, &position))
		PG_RETURN_NULL();
	return sl_result_row(fcinfo, (Datum[]){Int64GetDatum(position.last_value),
										   BoolGetDatum(position.is_called)});
}
