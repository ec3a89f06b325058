/*-------------------------------------------------------------------------
 *
 * setup.h
 *	  Refusing a set-up whose numbers could not be checked
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_SETUP_H
#define SEQLOCAL_GAPLESS_SETUP_H

#include "features/gapless/scopes.h"
#include "features/gapless/triggers.h"

extern SlLayout *sl_check_numbered_column(Oid table, const char *column,
										  const List *scope_columns);
extern void sl_validate_new_trigger(SlTrigger *trigger);
extern void sl_validate_trigger_columns(SlTrigger *trigger);
extern void sl_validate_trigger_sequence(SlTrigger *trigger);
extern void sl_validate_bound(Oid sequence, const List *columns);

#endif /* SEQLOCAL_GAPLESS_SETUP_H */
