/*-------------------------------------------------------------------------
 *
 * position.h
 *	  The counter of nextval, which is also on the sequence's page
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_POSITION_H
#define SEQLOCAL_GAPLESS_POSITION_H

#include "core/page/position.h"
#include "features/gapless/counter_rows.h"

/* sequenceam.h describes this. */
extern void sl_store_position(Oid relid, SequenceAmPosition position,
							  SequenceAmPosition otherwise);

extern SlPosition sl_take_over_position(Oid relid, SlCounterRow row);
extern bool sl_write_position(Oid relid, const char *scope,
							  SlPosition position);
extern SlPosition sl_committed_position(SlSequence *seq);
extern bool sl_position_has_marker(Oid relid);
extern bool sl_position_is_restored(SlSequence *seq);
extern void sl_refresh_counter(Oid relid);
extern void sl_settle_position(Oid relid);
extern bool sl_adopt_position(Oid relid, bool restored, SlPosition *position);

#endif /* SEQLOCAL_GAPLESS_POSITION_H */
