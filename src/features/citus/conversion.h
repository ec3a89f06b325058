/*-------------------------------------------------------------------------
 *
 * conversion.h
 *	  The identities of a local table that Citus begins to manage
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_CONVERSION_H
#define SEQLOCAL_CITUS_CONVERSION_H

#include "core/routing/utility.h"

extern void sl_citus_note_identity(const AlterTableStmt *stmt);
extern void sl_citus_create_table(const SlUtility *call);
extern bool sl_citus_is_converting(void);

#endif /* SEQLOCAL_CITUS_CONVERSION_H */
