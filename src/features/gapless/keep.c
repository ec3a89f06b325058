/*-------------------------------------------------------------------------
 *
 * keep.c
 *	  The trigger that keeps an issued number in its row
 *
 * Before an UPDATE, it puts the number back if NULL is being written over it,
 *as an ORM does from an object that has not been read again.  It refuses any
 *other change of the number or its scope.  After the UPDATE it looks once
 *more, in case another trigger has come later.
 *
 * An UPDATE that moves a row to another partition fires the triggers of a
 * DELETE.  So after a DELETE it asks whether the number is still in some row.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "features/gapless/numbering.h"
#include "features/gapless/verify.h"

PG_FUNCTION_INFO_V1(seqlocal_keep_number);

static void
check_update(SlNumbering *numbering, const TriggerData *call, int64 issued,
			 bool may_be_null)
{
	int64 number;
	bool is_same = sl_number_of(numbering->layout, call->tg_newslot, &number) ?
					   number == issued :
					   may_be_null;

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

/*
 * The role may be allowed to delete a row that it may not read, so the errors
 * do not give the number.
 */
Datum
seqlocal_keep_number(PG_FUNCTION_ARGS)
{
	SlNumbering *numbering =
		sl_begin_numbering(fcinfo, SL_KEEP_NUMBER, sizeof(SlNumbering));
	const TriggerData *call = (TriggerData *) fcinfo->context;
	bool is_before = TRIGGER_FIRED_BEFORE(call->tg_event);
	const char *null_column;
	const char *scope;
	int64 issued;
	int64 number;

	/* A row without a whole scope is in no series. */
	if (!sl_number_of(numbering->layout, call->tg_trigslot, &issued))
		return PointerGetDatum(call->tg_newtuple);
	scope = sl_scope_of_row(numbering, call, call->tg_trigslot, &null_column);
	if (null_column != NULL)
		return PointerGetDatum(call->tg_newtuple);

	if (TRIGGER_FIRED_BY_UPDATE(call->tg_event))
	{
		check_update(numbering, call, issued, is_before);
		if (is_before &&
			!sl_number_of(numbering->layout, call->tg_newslot, &number))
			return PointerGetDatum(sl_with_number(numbering, call->tg_relation,
												  call->tg_newtuple, issued));
	}
	else if (!sl_check_runs(
				 &(SequenceAmRun){numbering->sequence, scope, issued, 1, 1, 1},
				 1, false))
		ereport(
			ERROR, errcode(ERRCODE_RESTRICT_VIOLATION),
			errmsg("cannot delete a row of table \"%s\" that has its number",
				   RelationGetRelationName(call->tg_relation)),
			errhint("Mark the row as void instead."),
			errtablecol(call->tg_relation, numbering->layout->number.attnum));
	return PointerGetDatum(call->tg_newtuple);
}
