/*-------------------------------------------------------------------------
 *
 * gapless.h
 *	  What the library's top level calls of this feature
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_H
#define SEQLOCAL_GAPLESS_H

#include "catalog/objectaccess.h"

#include "core/routing/utility.h"

/* init.c */
extern void sl_gapless_init(void);

/* ddl.c */
extern void sl_gapless_object_access(ObjectAccessType access, Oid classid,
									 Oid oid, int subid);
extern void sl_gapless_follow_command(SlUtility *call,
									  void (*run)(SlUtility *call));

#endif /* SEQLOCAL_GAPLESS_H */
