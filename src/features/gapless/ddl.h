/*-------------------------------------------------------------------------
 *
 * ddl.h
 *	  The table of counters and the triggers that go with a sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_DDL_H
#define SEQLOCAL_GAPLESS_DDL_H

#include "catalog/objectaccess.h"
#include "nodes/parsenodes.h"

extern void sl_attach_counters(Oid sequence, bool may_create);
extern void sl_note_companion(ObjectAccessType access, Oid classid, Oid oid,
							  int subid);
extern void sl_update_companions(void);
extern void sl_close_counter_tables(const GrantStmt *stmt);

#endif /* SEQLOCAL_GAPLESS_DDL_H */
