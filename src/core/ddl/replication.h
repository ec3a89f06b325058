/*-------------------------------------------------------------------------
 *
 * replication.h
 *	  What logical replication does to sequences without a command
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REPLICATION_H
#define SEQLOCAL_REPLICATION_H

#include "access/xact.h"

extern void sl_replication_event(XactEvent event);

#endif /* SEQLOCAL_REPLICATION_H */
