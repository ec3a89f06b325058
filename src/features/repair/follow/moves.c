/*-------------------------------------------------------------------------
 *
 * moves.c
 *	  Moving a sequence past ids that have been stored
 *
 * With seqlocal.follow_explicit_ids, a sequence does not issue an id that a
 * statement has stored.  statements.c learns of those ids from the executor,
 * and bulk.c finds those of COPY and of replication.  This file decides where
 * the sequence goes.  It does that on behalf of the table's owner, so the
 * role that writes needs no privilege on the sequence.
 *
 * A move must never break an application that works.  So these ids get a
 * warning instead:
 *
 *	- one beyond a limit;
 *	- a placeholder, which is so near the limit that passing it would give up
 *	  nearly all the values that are left;
 *	- one among older rows, as a sequence that was set back has ahead of it,
 *	  unless there is more room beyond those than before.
 *
 * Locking: the sequence is locked as for a draw, but only while it is moved.
 * The table is one that the transaction has written.  No other is locked.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "storage/lmgr.h"
#include "utils/guc.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"

#include "core/columns/probe.h"
#include "core/columns/reader.h"
#include "core/dispatch/state.h"
#include "features/repair/collisions.h"
#include "features/repair/follow/follow.h"
#include "features/repair/follow/moves.h"
#include "lib/catalog.h"

/*
 * An id is a placeholder if it leaves less than one value for so many
 * skipped.
 */
#define SKIPPED_PER_LEFT 1000

/* At most so many ids are kept for another try. */
#define MAX_REFUSED (256 * 1024)

/* How many values a crash may skip, as with a builtin sequence */
#define LOG_AHEAD 32

bool sl_follows_ids = false;

/* Whether a plan reports its ids is decided when it is made. */
static void
assign_setting(bool follows, void *extra)
{
	if (follows != sl_follows_ids)
		ResetPlanCache();
}

void
sl_follow_init(void)
{
	DefineCustomBoolVariable(
		"seqlocal.follow_explicit_ids",
		"Moves a sequence past the ids that are stored in its columns.", NULL,
		&sl_follows_ids, false, PGC_SUSET, 0, NULL, assign_setting, NULL);
}

/*
 * Locks a tie's sequence, and reads it.  Returns false, without the lock, if
 * there is nothing to follow.
 */
bool
sl_begin_following(SlFollower *follower, const SlTie *tie)
{
	SlSequenceInfo *info = &follower->info;

	follower->tie = tie;

	/* Attaching could fail, which it must not once the page has changed. */
	(void) sl_epochs_available();
	LockRelationOid(tie->sequence, RowExclusiveLock);
	if (sl_read_followed(tie, &follower->seq, info, &follower->terms))
	{
		follower->limit = sl_limit_ahead(follower->terms.limits, info);
		follower->last = follower->limit ? follower->limit->last :
										   sl_limit_of(&info->options);
		return true;
	}
	sl_end_following(follower);
	return false;
}

void
sl_end_following(const SlFollower *follower)
{
	UnlockRelationOid(follower->tie->sequence, RowExclusiveLock);
}

static bool
is_beyond(const SlFollower *follower, int64 a, int64 b)
{
	return sl_is_beyond(follower->info.options.increment, a, b);
}

/* Has the position yet to come as far as this id? */
static bool
is_ahead(const SlFollower *follower, int64 id)
{
	SlPosition position = follower->info.position;

	return is_beyond(follower, id, position.last_value) ||
		   (id == position.last_value && !position.is_called);
}

/*
 * Does an id that is ahead call for a move?  One between two steps does, as a
 * pooled allocator uses those.  But a method that chooses its own positions
 * has other writers there, and skips what its clock has passed.
 */
static bool
is_in_the_way(const SlFollower *follower, int64 id)
{
	const SlSequenceInfo *info = &follower->info;
	int64 next;

	if (!sl_corrects_positions(info->routine))
		return true;
	return sl_info_next(info, true, &next) && !is_beyond(follower, next, id) &&
		   sl_distance(next, id) % sl_stride(info->options.increment) == 0;
}

/* How many values lie between two others */
static uint64
room_between(const SlFollower *follower, int64 from, int64 to)
{
	if (!is_beyond(follower, to, from))
		return 0;
	return (sl_distance(from, to) - 1) /
		   sl_stride(follower->info.options.increment);
}

/* How many values are left after an id that is within the limit */
static uint64
room_after(const SlFollower *follower, int64 id)
{
	return sl_distance(id, follower->last) /
		   sl_stride(follower->info.options.increment);
}

/* May a sequence that has come as far as "from" go on to this id? */
static bool
is_reachable(const SlFollower *follower, int64 from, int64 id)
{
	uint64 skipped = room_between(follower, from, id);

	return !is_beyond(follower, id, follower->last) &&
		   (skipped == 0 ||
			room_after(follower, id) > (skipped - 1) / SKIPPED_PER_LEFT);
}

static void
warn(const SlFollower *follower, int64 id, const char *reason)
{
	const SlTie *tie = follower->tie;

	ereport(
		WARNING,
		errmsg("sequence %s does not follow %s of column %s",
			   sl_relation_name(tie->sequence),
			   tie->is_secret ? "an id" : psprintf("id %lld", (long long) id),
			   sl_column_name(&(SequenceAmColumn){tie->relid, tie->attnum})),
		errdetail_internal("%s", reason));
}

static void
warn_of_limit(const SlFollower *follower, int64 id)
{
	const SequenceAmState *options = &follower->info.options;
	const SlLimit *limit =
		follower->limit ?
			follower->limit :
			sl_make_limit(options, SL_OWN_LIMIT, NULL, follower->last);

	warn(follower, id,
		 psprintf(is_beyond(follower, id, limit->last) ?
					  "That is beyond %lld, the limit that is set by %s." :
					  "That would leave it too few values up to %lld, the "
					  "limit that is set by %s.",
				  (long long) limit->last,
				  sl_limit_name(limit, options->increment)));
}

/*
 * Finds the first or the last row beyond an id, if an index shows that.  A
 * snapshot of the transaction's would hide rows, and in SERIALIZABLE would
 * make all who insert conflict with each other.
 */
static bool
find_row_beyond(const SlFollower *follower, int64 id, bool furthest,
				int64 *row)
{
	int64 direction = follower->info.options.increment > 0 ? 1 : -1;
	Relation table;
	Relation index;
	bool found;

	if (!OidIsValid(follower->terms.index) || id == follower->last)
		return false;
	table = table_open(follower->tie->relid, NoLock);
	index = index_open(follower->terms.index, AccessShareLock);
	found = sl_probe_index(
		table, index, SnapshotSelf,
		&(SlSeries){id + direction, follower->last, direction}, furthest, row);
	index_close(index, AccessShareLock);
	table_close(table, NoLock);
	return found;
}

/*
 * Takes the first and the last of some ids that the sequence can reach, and
 * looks at the rows that it would meet beyond them.  Of the three places
 * before the ids, just after them and after those rows, the one with the most
 * room wins.  Returns false for the first, and sets *goal for the last.
 */
static bool
choose_goal(const SlFollower *follower, int64 first, int64 *goal)
{
	uint64 room =
		room_between(follower, follower->info.position.last_value, first);
	uint64 between;
	int64 furthest;
	int64 nearest;

	if (room == 0 || sl_corrects_positions(follower->info.routine) ||
		!find_row_beyond(follower, *goal, true, &furthest) ||
		!find_row_beyond(follower, *goal, false, &nearest))
		return true;
	between = room_between(follower, *goal, nearest);
	if (room_after(follower, furthest) <= Max(room, between))
		return between > room;
	*goal = furthest;
	return true;
}

/*
 * Moves the position beyond an id, or leaves it if it is there already.  In
 * either case no backend's block outlasts this.
 */
static void
move_past(SlFollower *follower, int64 id)
{
	SlSequence *seq = &follower->seq;
	SlPosition before;
	SlPosition after;

	sl_release(seq->state.relid);
	if (is_ahead(follower, id))
		id = sl_value_to_pass(&follower->info, id, follower->last);
	(void) sl_position_advance(seq, id, LOG_AHEAD, &before, &after);
	sl_epoch_advance(seq->state.relid);
}

/*
 * The server caches values in each session's own memory, so we can discard
 * only this session's.  Others' would take new storage, and a lock that keeps
 * every writer out until we commit.
 */
static void
discard_own_cache(SlFollower *follower, int64 id)
{
	SlSessionSlot *slot;

	if (follower->info.options.cache > 1 &&
		(slot = sl_session_slot(&follower->seq)) != NULL &&
		is_beyond(follower, id, slot->value))
		slot->cache_end = slot->value;
}

/*
 * Sees to an id that the position has passed, and which may still lie in
 * somebody's block.  The value that we have just drawn does not.
 */
static void
follow_behind(SlFollower *follower, int64 id, bool is_alone)
{
	const SlEntry *entry;

	discard_own_cache(follower, id);
	if (!follower->info.routine->inexact_last_value)
		return;
	entry = sl_entry_find(follower->tie->sequence);
	if (!is_alone || entry == NULL || !entry->active || entry->last != id)
		move_past(follower, id);
}

/*
 * Takes the furthest id of a whole table, and whether this transaction has
 * stored it.  Follows that if it is the plain case, and returns whether there
 * is then no need to look at the other ids.
 */
bool
sl_follow_furthest(SlFollower *follower, int64 id, bool is_own)
{
	if (!follower->terms.is_trusted)
		return !is_ahead(follower, id);
	if (!is_ahead(follower, id))
		follow_behind(follower, id, false);
	else if (is_own && is_in_the_way(follower, id) &&
			 is_reachable(follower, follower->info.position.last_value, id))
	{
		discard_own_cache(follower, id);
		move_past(follower, id);
	}
	else
		return false;
	return true;
}

static int
compare_ids(const void *one, const void *other, void *follower)
{
	int64 a = *(const int64 *) one;
	int64 b = *(const int64 *) other;

	return is_beyond(follower, a, b) - is_beyond(follower, b, a);
}

/*
 * Takes some ids that are all in the sequence's way, and follows all that it
 * can.  Returns how many it has not, which are then in order at the end of the
 * array.  If the others lead right up to a limit, the next draw would cross
 * that anyway, and it sets *may_go_on.
 */
static int
follow_ahead(SlFollower *follower, int64 *ids, int count, bool is_final,
			 bool *may_go_on)
{
	int64 goal = follower->info.position.last_value;
	int64 nearest = ids[0];
	int64 furthest = ids[0];
	int reached = 0;

	if (!follower->terms.is_trusted)
	{
		warn(follower, ids[0], SL_UNTRUSTED_OWNER);
		return 0;
	}

	/* If the furthest is within reach, so are all, in any order. */
	for (int i = 0; i < count; i++)
	{
		if (is_beyond(follower, nearest, ids[i]))
			nearest = ids[i];
		if (is_beyond(follower, ids[i], furthest))
			furthest = ids[i];
	}
	if (is_reachable(follower, goal, furthest))
	{
		goal = furthest;
		reached = count;
	}
	else
		qsort_arg(ids, count, sizeof(int64), compare_ids, follower);
	while (reached < count && is_reachable(follower, goal, ids[reached]))
		goal = ids[reached++];
	if (reached == 0)
		return count;

	if (!choose_goal(follower, nearest, &goal))
	{
		/* Those rows may be a COPY's own, whose ids have yet to come. */
		if (!is_final)
		{
			qsort_arg(ids, count, sizeof(int64), compare_ids, follower);
			return count;
		}
		warn(follower, nearest,
			 "Other rows lie beyond that, and it has more room where it is.");
		return 0;
	}
	discard_own_cache(follower, goal);
	move_past(follower, goal);
	*may_go_on = room_after(follower, goal) == 0 &&
				 goal != sl_limit_of(&follower->info.options);
	return count - reached;
}

/* Follows the ids that the position has passed, and leaves those in its way.
 */
static void
sift(SlFollower *follower, SlIds *ids)
{
	int ahead = 0;
	bool has_behind = false;
	int64 behind = 0;

	for (int i = 0; i < ids->count; i++)
	{
		int64 id = ids->values[i];

		if (is_ahead(follower, id))
		{
			if (is_in_the_way(follower, id))
				ids->values[ahead++] = id;
		}
		else if (!has_behind || is_beyond(follower, id, behind))
		{
			has_behind = true;
			behind = id;
		}
	}
	if (has_behind && follower->terms.is_trusted)
		follow_behind(follower, behind, ids->count == 1);
	ids->count = ahead;
}

/* Keeps the last ids, or of too many, the nearest and the furthest. */
static void
keep_last(SlIds *ids, int count)
{
	const int64 *kept = ids->values + ids->count - count;
	int near = Min(count, MAX_REFUSED / 2);
	int far = Min(count - near, MAX_REFUSED / 2);

	memmove(ids->values, kept, near * sizeof(int64));
	memmove(ids->values + near, kept + count - far, far * sizeof(int64));
	ids->count = near + far;
}

/*
 * Follows some ids of a column, and removes them.  Ids come in any order, and
 * later ones may yet fill the way to a limit.  So those that a limit stops
 * stay for another try, unless this is the final one, which warns of them.
 */
void
sl_follow_ids(const SlTie *tie, SlIds *ids, bool is_final)
{
	bool may_go_on = true;

	while (may_go_on && ids->count > 0)
	{
		SlFollower follower;

		if (!sl_begin_following(&follower, tie))
		{
			ids->count = 0;
			break;
		}
		may_go_on = false;
		sift(&follower, ids);
		if (ids->count > 0)
			keep_last(ids, follow_ahead(&follower, ids->values, ids->count,
										is_final, &may_go_on));
		if (is_final && !may_go_on && ids->count > 0)
		{
			warn_of_limit(&follower, ids->values[0]);
			ids->count = 0;
		}
		sl_end_following(&follower);
	}
	ids->refused = ids->count;
}
