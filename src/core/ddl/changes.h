/*-------------------------------------------------------------------------
 *
 * changes.h
 *	  Finding the columns and sequences that a command on tables has changed
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CHANGES_H
#define SEQLOCAL_CHANGES_H

#include "catalog/objectaccess.h"

#include "core/routing/utility.h"

extern bool sl_has_subcommand(const Node *stmt, AlterTableType type);
extern void sl_run_and_validate(const SlUtility *call,
								void (*run)(const SlUtility *call));
extern void sl_before_unrouted_draw(void);
extern void sl_note_change(ObjectAccessType access, Oid classid, Oid oid,
						   int subid);

#endif /* SEQLOCAL_CHANGES_H */
