/*-------------------------------------------------------------------------
 *
 * job.h
 *	  What an unfinished widening has in the catalogs
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_JOB_H
#define SEQLOCAL_WIDEN_JOB_H

#include "catalog/pg_trigger.h"
#include "nodes/pg_list.h"

extern void sl_job_lock(Oid sequence, bool for_session);
extern void sl_job_unlock(Oid sequence);
extern List *sl_job_shadows(Oid sequence);
extern List *sl_job_relations(Oid sequence);
extern List *sl_job_add_named_columns(Oid sequence, List *ids);
extern void sl_job_remove(Oid sequence);

extern char *sl_shadow_name(Oid table);
extern Oid sl_shadow_of(Oid table);
extern Oid sl_shadow_table(Oid shadow);
extern Oid sl_shadow_sequence(Oid shadow);
extern Oid sl_shadow_map(Oid shadow);
extern void sl_shadow_link(Oid shadow, Oid map, Oid sequence);
extern void sl_shadow_note_columns(Oid shadow, const List *also);
extern void sl_shadow_unlink(Oid shadow);
extern void sl_shadow_free_toasted(Oid shadow);
extern void sl_shadow_drop(Oid shadow);

extern TransactionId sl_capture_version(Oid shadow);
extern void sl_capture_install(Oid shadow);

#endif /* SEQLOCAL_WIDEN_JOB_H */
