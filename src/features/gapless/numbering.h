/*-------------------------------------------------------------------------
 *
 * numbering.h
 *	  What the triggers that number rows have in common
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_NUMBERING_H
#define SEQLOCAL_GAPLESS_NUMBERING_H

#include "commands/trigger.h"

#include "core/dispatch/entry.h"
#include "features/gapless/scopes.h"
#include "features/gapless/triggers.h"

/* What one trigger keeps for the length of a statement */
typedef struct SlNumbering
{
	SlTriggerKind kind;
	Oid sequence;
	SlLayout *layout;

	bool is_followed; /* as in SlBoundColumn */
	Oid table_owner;

	SlEntry *entry; /* NULL before the first draw */
	Oid user;		/* has been checked for it */
	uint64 brought; /* see sl_expect_brought_row */

	/* For the scope's generated columns.  Each is NULL until it is needed. */
	ExprState **generators;
	ExprContext *evaluation;
	void *domain_cache;
} SlNumbering;

extern void sl_require_trigger_type(SlTriggerKind kind, int16 type, int nargs);
extern SlNumbering *sl_begin_numbering(FunctionCallInfo fcinfo,
									   SlTriggerKind kind, Size size);
extern const char *sl_scope_of_row(SlNumbering *numbering,
								   const TriggerData *call,
								   TupleTableSlot *row,
								   const char **null_column);
extern const char *sl_scope_to_draw_in(SlNumbering *numbering,
									   const TriggerData *call,
									   TupleTableSlot *row);
extern bool sl_stays_in_scope(SlNumbering *numbering, const TriggerData *call);
extern SlEntry *sl_entry_of(SlNumbering *numbering, bool rows_have_come);
extern int64 sl_draw_for_row(SlNumbering *numbering, const char *scope);
extern void sl_expect_brought_row(void);
extern HeapTuple sl_with_number(SlNumbering *numbering, Relation rel,
								HeapTuple tuple, int64 number);

/* The row that an INSERT or UPDATE is to store, or has stored */
static inline TupleTableSlot *
sl_new_row(const TriggerData *call)
{
	return TRIGGER_FIRED_BY_UPDATE(call->tg_event) ? call->tg_newslot :
													 call->tg_trigslot;
}

static inline HeapTuple
sl_new_tuple(const TriggerData *call)
{
	return TRIGGER_FIRED_BY_UPDATE(call->tg_event) ? call->tg_newtuple :
													 call->tg_trigtuple;
}

#endif /* SEQLOCAL_GAPLESS_NUMBERING_H */
