/*-------------------------------------------------------------------------
 *
 * verify.h
 *	  Looking for the numbers of a transaction in the rows
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_VERIFY_H
#define SEQLOCAL_GAPLESS_VERIFY_H

#include "sequenceam.h"

extern bool sl_check_runs(SequenceAmRun *runs, int64 count, bool must_pass);

#endif /* SEQLOCAL_GAPLESS_VERIFY_H */
