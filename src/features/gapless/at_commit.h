/*-------------------------------------------------------------------------
 *
 * at_commit.h
 *	  Numbering a row that is stored already
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_AT_COMMIT_H
#define SEQLOCAL_GAPLESS_AT_COMMIT_H

#include "features/gapless/numbering.h"

extern void sl_number_stored_row(SlNumbering *numbering,
								 const TriggerData *call);

#endif /* SEQLOCAL_GAPLESS_AT_COMMIT_H */
