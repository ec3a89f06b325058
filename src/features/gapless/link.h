/*-------------------------------------------------------------------------
 *
 * link.h
 *	  Tying the table of counters to its sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_LINK_H
#define SEQLOCAL_GAPLESS_LINK_H

#include "nodes/parsenodes.h"

extern bool sl_is_dump(void);
extern void sl_hide_counters(Oid sequence);
extern void sl_revoke_writes(Oid table);
extern bool sl_adopt_table(Oid sequence, bool in_restore);
extern void sl_follow_sequence(Oid sequence, Oid table);
extern void sl_attach_counters(Oid sequence, bool by_label, bool had_method);
extern Oid sl_make_way_for(const CreateStmt *stmt);

#endif /* SEQLOCAL_GAPLESS_LINK_H */
