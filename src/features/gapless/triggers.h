/*-------------------------------------------------------------------------
 *
 * triggers.h
 *	  The catalog rows of the triggers that number a table's rows
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_TRIGGERS_H
#define SEQLOCAL_GAPLESS_TRIGGERS_H

#include "nodes/pg_list.h"

#include "core/columns/feeds.h"

typedef enum SlTriggerKind
{
	SL_NUMBER_ROWS,
	SL_ISSUE_NUMBER, /* add_numbering makes this and the next */
	SL_KEEP_NUMBER,
	SL_OTHER_TRIGGER
} SlTriggerKind;

typedef struct SlTrigger
{
	Oid oid;
	Oid table;
	SlTriggerKind kind;
	int16 type; /* tgtype */
	bool is_enabled;
	Oid parent; /* the partitioned table's trigger that it copies, if any */
	List *arguments; /* the sequence, the column and the scope's columns */
} SlTrigger;

extern SlTriggerKind sl_trigger_kind(Oid function);
extern SlTrigger *sl_read_trigger(Oid oid);
extern List *sl_triggers_on(Oid table);
extern List *sl_all_triggers(void);
extern bool sl_trigger_has_column(const SlTrigger *trigger, const char *name);
extern bool sl_column_of_trigger(Oid oid, SlColumn *filled);
extern Oid sl_named_sequence(const SlTrigger *trigger);
extern Oid sl_tied_sequence(Oid trigger);
extern List *sl_sequences_tied_to(Oid table, int16 attnum);
extern Oid sl_tie_trigger(SlTrigger *trigger);
extern void sl_rename_sequence_in(SlTrigger *trigger);
extern bool sl_has_trigger(Oid table, const char *column, SlTriggerKind kind);
extern void sl_rename_column_in(SlTrigger *trigger, const char *from,
								const char *to);

#endif /* SEQLOCAL_GAPLESS_TRIGGERS_H */
