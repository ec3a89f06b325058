/*-------------------------------------------------------------------------
 *
 * released.c
 *	  Stubs for the C functions that only earlier releases have
 *
 * pg_upgrade recreates each function of the old catalog, and the server
 * refuses one whose symbol the library lacks.  ALTER EXTENSION UPDATE drops
 * them all.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"

#define STUB(symbol)                                                          \
	PG_FUNCTION_INFO_V1(symbol);                                              \
	Datum symbol(PG_FUNCTION_ARGS)                                            \
	{                                                                         \
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),     \
				errmsg("extension \"seqlocal\" is older than its library"),   \
				errhint("Run ALTER EXTENSION seqlocal UPDATE."));             \
	}

STUB(seqlocal_routed_currval)
STUB(seqlocal_routed_lastval)
STUB(seqlocal_advance_all)
STUB(seqlocal_read_furthest)
STUB(seqlocal_widen)
