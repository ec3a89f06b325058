/*-------------------------------------------------------------------------
 *
 * arguments.h
 *	  The arguments and results of the SQL functions on sequences
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LIB_ARGUMENTS_H
#define SEQLOCAL_LIB_ARGUMENTS_H

#include "fmgr.h"
#include "nodes/parsenodes.h"

extern void sl_refuse_nulls(FunctionCallInfo fcinfo, int nargs);
extern void sl_report_missing(Oid relid);
extern void sl_require_relkind_sequence(Oid relid);
extern void sl_require_sequence(Oid relid, AclMode any_of);
extern void sl_require_writable(Oid relid, const char *function);
extern Oid sl_schema_argument(FunctionCallInfo fcinfo, int number);
extern void sl_return_row(FunctionCallInfo fcinfo, Datum *values);
extern Datum sl_result_row(FunctionCallInfo fcinfo, Datum *values);

#endif /* SEQLOCAL_LIB_ARGUMENTS_H */
