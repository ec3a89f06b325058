/*-------------------------------------------------------------------------
 *
 * pause_points.c
 *	  Stops a draw, or a checkpoint, at a chosen point
 *
 * This is no module of its own.  t/durability/checkpoint_race.pl links it into
 * a copy of the library, with --wrap for each function below that begins with
 * __wrap.
 *
 * A draw stops with its buffer locked, where it must not wait for one of the
 * server's locks.  So it waits at a "gate", which is a file in the data
 * directory, for as long as the file exists.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <unistd.h>

#include "access/relation.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "fmgr.h"
#include "storage/bufmgr.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"

#define POLL_MICROSECONDS 10000

PG_FUNCTION_INFO_V1(pause_at);
PG_FUNCTION_INFO_V1(hold_page);
PG_FUNCTION_INFO_V1(write_page);
PG_FUNCTION_INFO_V1(dirty_page);

extern void __real_MarkBufferDirty(Buffer buffer);
extern void __wrap_MarkBufferDirty(Buffer buffer);
extern XLogRecPtr __real_GetRedoRecPtr(void);
extern XLogRecPtr __wrap_GetRedoRecPtr(void);

static char next_point[NAMEDATALEN];
static char next_gate[NAMEDATALEN];

static void
wait_at(const char *gate)
{
	pgstat_report_wait_start(PG_WAIT_EXTENSION);
	while (access(gate, F_OK) == 0)
		pg_usleep(POLL_MICROSECONDS);
	pgstat_report_wait_end();
}

static void
reach(const char *point)
{
	if (strcmp(point, next_point) != 0)
		return;
	next_point[0] = '\0';
	wait_at(next_gate);
}

void
__wrap_MarkBufferDirty(Buffer buffer)
{
	reach("before dirtying");
	__real_MarkBufferDirty(buffer);
	reach("after dirtying");
}

XLogRecPtr
__wrap_GetRedoRecPtr(void)
{
	XLogRecPtr redo;

	reach("before reading the redo pointer");
	redo = __real_GetRedoRecPtr();
	reach("after reading the redo pointer");
	return redo;
}

/* pause_at(point text, gate text) stops this backend there, once. */
Datum
pause_at(PG_FUNCTION_ARGS)
{
	text_to_cstring_buffer(PG_GETARG_TEXT_PP(0), next_point, NAMEDATALEN);
	text_to_cstring_buffer(PG_GETARG_TEXT_PP(1), next_gate, NAMEDATALEN);
	PG_RETURN_VOID();
}

static Buffer
lock_first_page(Oid relid)
{
	Relation rel = relation_open(relid, AccessShareLock);
	Buffer buffer = ReadBuffer(rel, 0);

	relation_close(rel, NoLock);
	LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
	return buffer;
}

/*
 * hold_page(regclass, gate text) stops a checkpoint that begins meanwhile,
 * when it comes to write this page.
 */
Datum
hold_page(PG_FUNCTION_ARGS)
{
	char *gate = text_to_cstring(PG_GETARG_TEXT_PP(1));
	Buffer buffer = lock_first_page(PG_GETARG_OID(0));

	__real_MarkBufferDirty(buffer);
	wait_at(gate);
	UnlockReleaseBuffer(buffer);
	PG_RETURN_VOID();
}

/* write_page(regclass) leaves it clean, as the background writer may. */
Datum
write_page(PG_FUNCTION_ARGS)
{
	Buffer buffer = lock_first_page(PG_GETARG_OID(0));

	FlushOneBuffer(buffer);
	UnlockReleaseBuffer(buffer);
	PG_RETURN_VOID();
}

/* dirty_page(regclass) does so without a look at the redo pointer. */
Datum
dirty_page(PG_FUNCTION_ARGS)
{
	Buffer buffer = lock_first_page(PG_GETARG_OID(0));

	__real_MarkBufferDirty(buffer);
	UnlockReleaseBuffer(buffer);
	PG_RETURN_VOID();
}
