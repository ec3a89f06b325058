/*-------------------------------------------------------------------------
 *
 * validate.h
 *	  Having a method approve a sequence that has been created or changed
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_VALIDATE_H
#define SEQLOCAL_VALIDATE_H

#include "nodes/parsenodes.h"

#include "sequenceam.h"

extern DefElem *sl_sequence_option(char *name, int64 value);
extern void sl_alter_sequence(Oid relid, List *options);
extern void sl_rewrite_sequence(Oid relid, int64 increment);
extern const SequenceAmRoutine *sl_validator_of(Oid relid);
extern void sl_validate(const SequenceAmRoutine *routine, Oid relid,
						SequenceAmEvent event);
extern void sl_validate_columns(const List *ids);
extern void sl_validate_domain(Oid domain);
extern void sl_validate_if_restarted(Oid relid);

#endif /* SEQLOCAL_VALIDATE_H */
