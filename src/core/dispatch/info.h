/*-------------------------------------------------------------------------
 *
 * info.h
 *	  What the tools know about a sequence that they are looking at
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_INFO_H
#define SEQLOCAL_INFO_H

#include "common/int.h"

#include "core/dispatch/store.h"
#include "core/page/position.h"

typedef struct SlSequenceInfo
{
	SequenceAmState options;
	const char *method;

	/* Never NULL.  For a builtin sequence, every member is zero. */
	const SequenceAmRoutine *routine;

	bool has_position;
	SlPosition position;
} SlSequenceInfo;

typedef enum SlPositionWish
{
	SL_NO_POSITION,
	SL_POSITION_IF_FREE, /* unless that means waiting for a lock */
	SL_POSITION
} SlPositionWish;

/* Why a role that may see a position can have none */
#define SL_UNLOGGED_POSITION                                                  \
	"An unlogged sequence has no position on a standby."

extern const SequenceAmRoutine *sl_traits_of(const char *method);
extern bool sl_peek_position(Oid relid, bool wait, SlPosition *position);
extern bool sl_info_read(SlSequenceInfo *info, Oid relid, SlPositionWish wish);
extern bool sl_info_next(const SlSequenceInfo *info, bool routed, int64 *next);
extern Oid sl_extension_of(Oid sequence);
extern bool sl_is_left_to_extension(Oid sequence);
extern List *sl_sequences_to_tend(Oid schema, bool with_extensions);
extern void sl_for_each_sequence(
	const List *relids, void (*visit)(Oid relid, void *arg),
	void (*failed)(Oid relid, const ErrorData *error, void *arg), void *arg);

/*
 * True if the method's validate() may change last_value, as snowflake's does.
 * A position in a store is never corrected in that way.
 */
static inline bool
sl_corrects_positions(const SequenceAmRoutine *routine)
{
	return routine->validate != NULL && sl_store_for(routine) == NULL;
}

/* The value that a sequence is heading for */
static inline int64
sl_limit_of(const SequenceAmState *options)
{
	return options->increment > 0 ? options->max : options->min;
}

/* The last value less than an increment beyond this one, or else the limit */
static inline int64
sl_end_of_step(const SequenceAmState *options, int64 value)
{
	int64 step = options->increment;
	int64 limit = sl_limit_of(options);

	if (pg_add_s64_overflow(value, step - (step > 0 ? 1 : -1), &value))
		return limit;
	return step > 0 ? Min(value, limit) : Max(value, limit);
}

#endif /* SEQLOCAL_INFO_H */
