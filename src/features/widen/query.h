/*-------------------------------------------------------------------------
 *
 * query.h
 *	  Asking the SQL functions of widen, which read the catalogs
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_QUERY_H
#define SEQLOCAL_WIDEN_QUERY_H

#include "catalog/objectaddress.h"
#include "executor/spi.h"

extern SPITupleTable *sl_widen_ask(const char *sql, int count, Oid *types,
								   Datum *values);
extern SPITupleTable *
sl_widen_ask_about(const char *sql, const ObjectAddress *object, bool flag);
extern Datum sl_widen_field(const SPITupleTable *rows, uint64 row, int column);
extern char *sl_widen_text(const SPITupleTable *rows, uint64 row, int column);
extern Datum sl_widen_oid_array(const List *oids);

#endif /* SEQLOCAL_WIDEN_QUERY_H */
