/*-------------------------------------------------------------------------
 *
 * limits.h
 *	  What keeps a sequence from going on
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LIMITS_H
#define SEQLOCAL_LIMITS_H

#include "catalog/objectaddress.h"

#include "core/columns/feeds.h"
#include "core/dispatch/info.h"

typedef enum SlLimitKind
{
	SL_OWN_LIMIT,	/* MAXVALUE or MINVALUE */
	SL_OLD_IDS,		/* the ids that it issued before it was set back */
	SL_TYPE_LIMIT,	/* a column's type */
	SL_CHECK_LIMIT, /* a constraint of a table or a domain */
	SL_CAST_LIMIT,	/* an error in an index, a generated column or a default */
	SL_PARTITION_LIMIT /* the lack of a partition */
} SlLimitKind;

/*
 * The values from "first" to "last" can be stored, and those that follow, as
 * far as "until", cannot.  All three are in the sequence's direction.
 */
typedef struct SlLimit
{
	SlLimitKind kind;
	const SlColumn *column; /* NULL if it concerns none */
	ObjectAddress
		object; /* a constraint, an index or a computed column, if any */
	int64 first;
	int64 last;
	int64 until;

	/* Nothing lies before it, and "last" is refused too. */
	bool is_at_start;

	/*
	 * It is a constraint of one partition, which the ids do not choose.  It
	 * may merely describe the old rows there.
	 */
	bool is_local;

	/* For SL_PARTITION_LIMIT, how many values the partitions before it hold */
	uint64 partition_size;
} SlLimit;

extern SlLimit *sl_make_limit(const SequenceAmState *options, SlLimitKind kind,
							  const SlColumn *column, int64 last);
extern List *sl_limits_of(const SlSequenceInfo *info, const List *columns);
extern bool sl_refuses(const SlLimit *limit, int64 step, int64 value);
extern bool sl_will_meet(const SlLimit *limit, int64 step, int64 next);
extern List *sl_limits_on_moves(const List *limits, Oid sequence);
extern const SlLimit *sl_limit_ahead(const List *limits,
									 const SlSequenceInfo *info);
extern char *sl_limit_name(const SlLimit *limit, int64 step);

#endif /* SEQLOCAL_LIMITS_H */
