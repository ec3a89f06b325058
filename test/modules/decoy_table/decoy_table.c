/*-------------------------------------------------------------------------
 *
 * decoy_table.c
 *	  A hash table with the name of the one that holds the server's currval
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "fmgr.h"
#include "utils/hsearch.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(decoy_entries);

/* decoy_entries() makes the table if need be, and counts what is in it. */
Datum
decoy_entries(PG_FUNCTION_ARGS)
{
	static HTAB *decoy = NULL;

	if (decoy == NULL)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = 5 * sizeof(int64)};

		decoy = hash_create("Sequence values", 16, &control,
							HASH_ELEM | HASH_BLOBS);
	}
	PG_RETURN_INT64(hash_get_num_entries(decoy));
}
