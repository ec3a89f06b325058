/*-------------------------------------------------------------------------
 *
 * metadata.h
 *	  What Citus records of tables and nodes
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_METADATA_H
#define SEQLOCAL_CITUS_METADATA_H

#include "nodes/pg_list.h"

/* A copy's range begins after this many values for each earlier group. */
#define SL_CITUS_RANGE (INT64CONST(1) << 48)

extern Oid sl_citus_catalog(const char *name);
extern bool sl_citus_has_table(Oid relid);
extern bool sl_citus_is_shard(Oid relid);
extern bool sl_citus_is_on(const char *setting);
extern int32 sl_citus_group(void);
extern int32 sl_citus_group_ahead(int64 position);
extern List *sl_citus_columns_of(Oid sequence);
extern bool sl_citus_has_loose_copies(Oid sequence);
extern bool sl_citus_all_have_tables(void);
extern bool sl_citus_is_relaying(void);

#endif /* SEQLOCAL_CITUS_METADATA_H */
