/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  Checks that the SQL functions on sequences share
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LIB_ARGUMENTS_H
#define SEQLOCAL_LIB_ARGUMENTS_H

#include "fmgr.h"

#include "core/page/sequence.h"

extern void sl_refuse_nulls(FunctionCallInfo fcinfo, int nargs);
extern void sl_require_relkind_sequence(Oid relid);
extern void sl_require_sequence(Oid relid, AclMode any_of);
extern void sl_require_writable(Oid relid, const char *function);
extern void sl_lock_and_read(SlSequence *seq, Oid relid);
extern Oid sl_schema_argument(FunctionCallInfo fcinfo, int number);
extern void sl_return_row(FunctionCallInfo fcinfo, Datum *values);
extern Datum sl_result_row(FunctionCallInfo fcinfo, Datum *values);

#endif /* SEQLOCAL_LIB_ARGUMENTS_H */
