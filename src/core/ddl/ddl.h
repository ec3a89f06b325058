/*-------------------------------------------------------------------------
 *
 * ddl.h
 *	  Commands that choose, change or end a sequence's access method
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_DDL_H
#define SEQLOCAL_DDL_H

#include "catalog/objectaccess.h"

#include "core/routing/utility.h"

extern void sl_ddl_init(void);
extern void sl_run_ddl(SlUtility *call);
extern void sl_note_object_change(ObjectAccessType access, Oid classid,
								  Oid oid, int subid);

#endif /* SEQLOCAL_DDL_H */
