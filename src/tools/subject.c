/*-------------------------------------------------------------------------
 *
 * subject.c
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

#include "common/int.h"
#include "storage/lmgr.h"

#include "dispatch/registry.h"
#include "tools/subject.h"

/* A method that cannot be loaded has the traits of the server's own code. */
const SequenceAmRoutine *
sl_traits_of(const char *method)
{
	static const SequenceAmRoutine builtin = {0};
	const SequenceAmRoutine *routine = sl_method_routine_if_usable(method);

	return routine ? routine : &builtin;
}

/* Returns false for whatever this role or this backend cannot read. */
bool
sl_peek_position(Oid relid, SlPosition *position)
{
	SlSequence seq = {0};
	bool readable;

	if (!OidIsValid(sl_read_options(relid, &seq.state)) ||
		!sl_may_monitor(relid))
		return false;

	LockRelationOid(relid, RowExclusiveLock);
	readable = sl_sequence_read(&seq, relid);
	if (readable)
		*position = sl_position_read(&seq);
	UnlockRelationOid(relid, RowExclusiveLock);
	return readable;
}

/* Returns false if the sequence has been dropped. */
bool
sl_subject_read(SlSubject *subject, Oid relid)
{
	*subject = (SlSubject){0};
	subject->has_position = sl_peek_position(relid, &subject->position);
	subject->method = sl_sequence_method(relid);
	subject->routine = sl_traits_of(subject->method);
	return OidIsValid(sl_read_options(relid, &subject->options));
}

/* Finds the next value to be issued.  Returns false if there is none left. */
bool
sl_subject_next(const SlSubject *subject, int64 *next)
{
	const SequenceAmState *options = &subject->options;

	Assert(subject->has_position);
	if (!pg_add_s64_overflow(
			subject->position.last_value,
			subject->position.is_called ? options->increment : 0, next))
	{
		if (subject->routine->peek != NULL)
			*next = subject->routine->peek(options, *next);
		if (*next >= options->min && *next <= options->max)
			return true;
	}
	*next = options->increment > 0 ? options->min : options->max;
	return options->cycle;
}
