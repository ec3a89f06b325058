/*-------------------------------------------------------------------------
 *
 * validate.h
 *	  Having a method approve a sequence that has been created or changed
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_VALIDATE_H
#define SEQLOCAL_VALIDATE_H

#include "sequenceam.h"

extern void sl_rewrite_sequence(Oid relid, int64 increment);
extern void sl_validate_with(const SequenceAmRoutine *routine, Oid relid,
							 SequenceAmEvent event);
extern void sl_validate(Oid relid, SequenceAmEvent event);
extern void sl_validate_columns(Oid table, bool bigint_too);
extern void sl_validate_domain(Oid domain);
extern void sl_note_truncate(Oid table);
extern void sl_validate_restarted(void);

#endif /* SEQLOCAL_VALIDATE_H */
