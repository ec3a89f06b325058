/*-------------------------------------------------------------------------
 *
 * keep.c
 *	  The triggers that keep a number in its row, and from being issued again
 *
 * Before an UPDATE, we put the number back if NULL is being written over it,
 * as an ORM does from an object that has not been read again.  We refuse any
 * other change of the number or its scope.  After the UPDATE we look once
 * more, in case another trigger has come later.
 *
 * An UPDATE that moves a row to another partition fires the triggers of a
 * DELETE.  That passes if the row has arrived, with its number.
 *
 * A number that a row brings counts as issued, so it must get into the counter
 * in case the row goes later.  We lock the scope before the row is stored, as
 * a draw would, and move the counter once it is.  A restore has its own
 * counters.
 *
 * A role may be allowed to delete a row that it may not read, so the errors do
 * not give the number.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/relation.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/columns/series.h"
#include "core/ddl/validate.h"
#include "core/dispatch/info.h"
#include "features/gapless/audit.h"
#include "features/gapless/counter_rows.h"
#include "features/gapless/follow.h"
#include "features/gapless/keep.h"
#include "features/gapless/link.h"
#include "features/gapless/next_in.h"
#include "features/gapless/numbering.h"
#include "features/gapless/offer.h"
#include "features/gapless/verify.h"
#include "lib/compat.h"

PG_FUNCTION_INFO_V1(seqlocal_keep_number);
PG_FUNCTION_INFO_V1(seqlocal_keep_number_unless_deleted);

/* The last transaction in which a row has brought a number */
static LocalTransactionId brought_in = InvalidLocalTransactionId;

/*
 * Locks a scope, which moves its counter beyond its rows.  Also moves it
 * beyond a number, if one is given that the sequence could issue.
 */
static void
count_as_issued(SlEntry *entry, const char *scope, const int64 *number)
{
	SequenceAmState *state = &entry->seq->state;
	int64 nowhere = state->increment > 0 ? PG_INT64_MIN : PG_INT64_MAX;

	(void) entry->routine->advance_in(
		state, scope,
		number != NULL && *number >= state->min && *number <= state->max ?
			*number :
			nowhere);
}

static void
count_scope(const SlAudit *audit, void *entry)
{
	if (audit->rows > 0 &&
		(audit->scope == NULL || strlen(audit->scope) <= SL_MAX_SCOPE_BYTES))
		count_as_issued(entry, audit->scope, NULL);
}

/*
 * To be called when a table gets its triggers, as a partition does when it is
 * attached
 */
void
sl_count_stored_numbers(Oid sequence, Oid table)
{
	Relation rel = relation_open(table, AccessShareLock);
	bool has_rows = rel->rd_rel->relkind == RELKIND_RELATION &&
					RelationGetNumberOfBlocks(rel) > 0;

	relation_close(rel, NoLock);
	if (!has_rows || !OidIsValid(sequence) || sl_is_dump() || IsBinaryUpgrade)
		return;
	sl_forget_summaries();
	sl_audit(sequence, table, count_scope,
			 sl_begin_scoped(sequence, ACL_UPDATE, "CREATE TRIGGER"));
}

/* For a row that is inserted, or that had no number before */
static void
see_to_new_number(SlNumbering *numbering, const TriggerData *call)
{
	bool is_before = TRIGGER_FIRED_BEFORE(call->tg_event);
	const char *scope;
	int64 number;

	if (!sl_number_of(numbering->layout, sl_new_row(call), &number) ||
		sl_is_dump() || (!is_before && brought_in != MyLocalXid))
		return;
	scope = sl_scope_to_draw_in(numbering, call, sl_new_row(call));
	count_as_issued(sl_entry_of(numbering, false), scope,
					is_before ? NULL : &number);
	brought_in = MyLocalXid;
	sl_expect_brought_row();
}

static void
check_update(SlNumbering *numbering, const TriggerData *call, bool is_same)
{
	if (!is_same || !sl_stays_in_scope(numbering, call))
		ereport(
			ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
			is_same ?
				errmsg(
					"cannot change the scope of a row of table \"%s\" that has its number",
					RelationGetRelationName(call->tg_relation)) :
				errmsg("cannot change the number of a row of table \"%s\"",
					   RelationGetRelationName(call->tg_relation)),
			errhint("Mark the row as void, and add another."),
			errtablecol(call->tg_relation, numbering->layout->number.attnum));
}

static void
check_delete(const SlNumbering *numbering, const TriggerData *call,
			 const char *scope, int64 issued, bool may_delete)
{
	SequenceAmRun run = {numbering->sequence, scope, issued, 1, 1, 1};

	if (HeapTupleHeaderIndicatesMovedPartitions(call->tg_trigtuple->t_data) ?
			!sl_check_runs(&run, 1, false) :
			!may_delete)
		ereport(
			ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
			errmsg("cannot delete a row of table \"%s\" that has its number",
				   RelationGetRelationName(call->tg_relation)),
			errhint("Mark the row as void instead."),
			errtablecol(call->tg_relation, numbering->layout->number.attnum));
}

/*
 * If excluded.c has not seen an upsert, SET number = excluded.number writes
 * the offer of the row that has conflicted, where the client has sent NULL.
 */
static bool
writes_null(const SlNumbering *numbering, const TriggerData *call,
			int64 *number)
{
	return !sl_number_of(numbering->layout, call->tg_newslot, number) ||
		   (TRIGGER_FIRED_BEFORE(call->tg_event) &&
			sl_is_replaced_offer(call->tg_newslot, numbering->sequence,
								 *number));
}

static HeapTuple
update_draft(SlNumbering *numbering, const TriggerData *call)
{
	int column = numbering->layout->number.attnum;
	int64 number;

	if (!writes_null(numbering, call, &number))
		see_to_new_number(numbering, call);
	else if (!slot_attisnull(call->tg_newslot, column))
		return heap_modify_tuple_by_cols(
			call->tg_newtuple, RelationGetDescr(call->tg_relation), 1, &column,
			&(Datum){0}, &(bool){true});
	return call->tg_newtuple;
}

static Datum
keep_number(FunctionCallInfo fcinfo, bool may_delete)
{
	const TriggerData *call = (TriggerData *) fcinfo->context;
	SlNumbering *numbering;
	const char *null_column;
	const char *scope;
	int64 issued;
	int64 number;
	bool is_null;

	/* If this trigger has loaded the library, no hook has seen the command. */
	if (CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_BY_TRUNCATE(call->tg_event))
	{
		sl_validate_if_restarted(sl_tied_sequence(call->tg_trigger->tgoid));
		return PointerGetDatum(NULL);
	}

	/* Most inserts bring no number, and are spared the rest. */
	if (CALLED_AS_TRIGGER(fcinfo) && TRIGGER_FIRED_AFTER(call->tg_event) &&
		TRIGGER_FIRED_BY_INSERT(call->tg_event) && brought_in != MyLocalXid)
		return PointerGetDatum(NULL);
	numbering =
		sl_begin_numbering(fcinfo, SL_KEEP_NUMBER, sizeof(SlNumbering));
	if (TRIGGER_FIRED_BY_INSERT(call->tg_event))
	{
		see_to_new_number(numbering, call);
		return PointerGetDatum(call->tg_trigtuple);
	}
	if (!sl_number_of(numbering->layout, call->tg_trigslot, &issued))
		return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(call->tg_event) ?
								   update_draft(numbering, call) :
								   NULL);

	/*
	 * An old row without a whole scope is in no series, and may be repaired.
	 */
	scope = sl_scope_of_row(numbering, call, call->tg_trigslot, &null_column);
	if (null_column != NULL)
	{
		if (TRIGGER_FIRED_BY_UPDATE(call->tg_event) &&
			sl_scope_of_row(numbering, call, call->tg_newslot, &null_column) !=
				NULL)
			see_to_new_number(numbering, call);
		return PointerGetDatum(call->tg_newtuple);
	}
	if (TRIGGER_FIRED_BY_DELETE(call->tg_event))
	{
		check_delete(numbering, call, scope, issued, may_delete);
		return PointerGetDatum(NULL);
	}
	is_null = writes_null(numbering, call, &number);
	check_update(numbering, call,
				 is_null ? TRIGGER_FIRED_BEFORE(call->tg_event) :
						   number == issued);
	return PointerGetDatum(is_null ?
							   sl_with_number(numbering, call->tg_relation,
											  call->tg_newtuple, issued) :
							   call->tg_newtuple);
}

Datum
seqlocal_keep_number(PG_FUNCTION_ARGS)
{
	return keep_number(fcinfo, false);
}

Datum
seqlocal_keep_number_unless_deleted(PG_FUNCTION_ARGS)
{
	return keep_number(fcinfo, true);
}
