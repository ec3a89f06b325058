/*-------------------------------------------------------------------------
 *
 * page.h
 *	  Taking values from the server's own sequence page
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_PAGE_H
#define SEQLOCAL_PAGE_H

#include "core/page/sequence.h"

/* sequenceam.h describes these. */
extern int64 sl_page_take(SequenceAmState *state);
extern int64 sl_page_take_range(SequenceAmState *state, int64 count);
extern int64 sl_page_take_from(SequenceAmState *state, int64 from, int64 count,
							   int64 log_ahead);
extern int64 sl_page_take_block(SequenceAmState *state, int64 *count);
extern bool sl_page_block_is_last(SequenceAmState *state);
extern bool sl_page_give_back(SequenceAmState *state, int64 count);

#endif /* SEQLOCAL_PAGE_H */
