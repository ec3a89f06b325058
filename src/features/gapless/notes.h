/*-------------------------------------------------------------------------
 *
 * notes.h
 *	  What a command has changed, and what has to follow it
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_NOTES_H
#define SEQLOCAL_GAPLESS_NOTES_H

#include "catalog/objectaccess.h"
#include "catalog/objectaddress.h"

/* An object that a running command has created, altered or dropped */
typedef struct SlNote
{
	ObjectAddress object; /* for a default or a dropped trigger, its table */
	bool is_new;
	const char *name; /* that a column had before, or that trigger's */
} SlNote;

extern void sl_note_object(ObjectAccessType access, Oid classid, Oid oid,
						   int subid);
extern int sl_count_notes(void);
extern List *sl_take_notes(int earlier);
extern void sl_follow_notes(List *notes);
extern void sl_hide_counters_of(Oid table);

#endif /* SEQLOCAL_GAPLESS_NOTES_H */
