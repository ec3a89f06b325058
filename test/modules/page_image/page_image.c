/*-------------------------------------------------------------------------
 *
 * page_image.c
 *	  Logs a full image of a relation's first page
 *
 * A tool that passes over every page of a database, say to give it a checksum,
 * does that to sequences too.  In recovery the image replaces the position
 * that the sequence had logged ahead.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xloginsert.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"

PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(log_page_image);

Datum
log_page_image(PG_FUNCTION_ARGS)
{
	Relation rel = relation_open(PG_GETARG_OID(0), AccessShareLock);
	Buffer buffer = ReadBuffer(rel, 0);

	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	START_CRIT_SECTION();
	MarkBufferDirty(buffer);
	(void) log_newpage_buffer(buffer, false);
	END_CRIT_SECTION();
	UnlockReleaseBuffer(buffer);

	relation_close(rel, AccessShareLock);
	PG_RETURN_VOID();
}
