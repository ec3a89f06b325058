/*-------------------------------------------------------------------------
 *
 * durability.h
 *	  Making a commit wait for the WAL that covers its values
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_DURABILITY_H
#define SEQLOCAL_DURABILITY_H

#include "access/xact.h"
#include "access/xlogdefs.h"

extern void sl_durability_before_commit(void);
extern void sl_durability_end(bool committed);
extern XLogRecPtr sl_log_filler(void);
extern void sl_durability_require(XLogRecPtr lsn);

#endif /* SEQLOCAL_DURABILITY_H */
