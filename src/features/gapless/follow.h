/*-------------------------------------------------------------------------
 *
 * follow.h
 *	  Moving a scope beyond the rows that it has
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_FOLLOW_H
#define SEQLOCAL_GAPLESS_FOLLOW_H

#include "sequenceam.h"

extern bool sl_furthest_row(const SequenceAmState *options, const char *scope,
							SequenceAmPosition position, bool just_locked,
							int64 *number);
extern bool sl_follow_rows(const SequenceAmState *options, const char *scope,
						   SequenceAmPosition *position);
extern bool sl_has_summaries(void);
extern void sl_note_brought_number(Oid sequence, Oid table, const char *scope,
								   int64 number, bool is_certain);
extern void sl_forget_summaries(void);

#endif /* SEQLOCAL_GAPLESS_FOLLOW_H */
