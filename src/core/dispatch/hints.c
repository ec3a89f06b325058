/*-------------------------------------------------------------------------
 *
 * hints.c
 *	  Functions that other backends have found by name already
 *
 * Finding a handler or a routed function by its name opens several catalogs
 * that a short connection would not need otherwise.  So a backend that has
 * found one leaves its OID in shared memory.  Nothing keeps these hints up to
 * date.  Instead, one is believed only if the OID is still that of a C
 * function with the name, which the caller is about to look up by its OID
 * anyway.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_language.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "utils/syscache.h"

#include "core/dispatch/hints.h"
#include "lib/shmem.h"

static void
init_hint(void *hint)
{
	pg_atomic_init_u64(hint, 0);
}

/* Each holds a database's OID, and below it a function's. */
static SlSharedArray hints = {
	.name = "seqlocal hints",
	.element_size = sizeof(pg_atomic_uint64),
	.preloaded_length = 1024,
	.init_element = init_hint,
};

void
sl_hints_init(void)
{
	sl_shmem_register(&hints);
}

static pg_atomic_uint64 *
hint_for(const char *name, int nargs)
{
	return (pg_atomic_uint64 *) hints.elements +
		   sl_shmem_index(&hints, string_hash(name, NAMEDATALEN) + nargs);
}

/* Returns InvalidOid if there is no hint, or it no longer holds. */
Oid
sl_function_hint(const char *name, int nargs)
{
	uint64 hint =
		hints.elements ? pg_atomic_read_u64(hint_for(name, nargs)) : 0;
	HeapTuple tuple;
	Form_pg_proc proc;
	bool holds;

	if (hint >> 32 != MyDatabaseId ||
		!HeapTupleIsValid(
			tuple = SearchSysCache1(PROCOID, ObjectIdGetDatum((Oid) hint))))
		return InvalidOid;
	proc = (Form_pg_proc) GETSTRUCT(tuple);
	holds = proc->prolang == ClanguageId && proc->pronargs == nargs &&
			strcmp(NameStr(proc->proname), name) == 0;
	ReleaseSysCache(tuple);
	return holds ? (Oid) hint : InvalidOid;
}

/* A transaction that has written may have found what it will roll back. */
void
sl_leave_hint(const char *name, int nargs, Oid function)
{
	if (hints.elements != NULL && OidIsValid(function) &&
		!TransactionIdIsValid(GetTopTransactionIdIfAny()))
		pg_atomic_write_u64(hint_for(name, nargs),
							(uint64) MyDatabaseId << 32 | function);
}
