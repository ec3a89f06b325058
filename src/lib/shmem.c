/*-------------------------------------------------------------------------
 *
 * shmem.c
 *	  Arrays in shared memory, with or without preloading
 *
 * A preloaded library requests what it needs.  Otherwise the first backend
 * that needs an array takes a small one from the slack that the server leaves
 * for all comers.  Shared memory is never freed, so if one backend is refused
 * then none has the array and none ever will.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "lib/attempt.h"
#include "lib/shmem.h"

bool sl_preloaded;

static SlSharedArray *arrays = NULL;
static shmem_request_hook_type prev_shmem_request = NULL;
static shmem_startup_hook_type prev_shmem_startup = NULL;

/* Attaches to an array, and initializes it if this process is the first. */
static void
find_or_create(void *arg)
{
	SlSharedArray *array = arg;
	char *elements;
	bool found;

	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	elements = ShmemInitStruct(array->name,
							   array->length * array->element_size, &found);
	for (uint32 i = 0; !found && i < array->length; i++)
		array->init_element(elements + i * array->element_size);
	LWLockRelease(AddinShmemInitLock);
	array->elements = elements;
}

static void
shmem_request(void)
{
	if (prev_shmem_request)
		prev_shmem_request();
	for (SlSharedArray *array = arrays; array; array = array->next)
		RequestAddinShmemSpace(array->length * array->element_size);
}

static void
shmem_startup(void)
{
	if (prev_shmem_startup)
		prev_shmem_startup();
	for (SlSharedArray *array = arrays; array; array = array->next)
		find_or_create(array);
}

/*
 * Settles an array's length and, when preloading, has the server make room for
 * it.  To be called while the library loads.
 */
void
sl_shmem_register(SlSharedArray *array)
{
	if (!process_shared_preload_libraries_in_progress)
	{
		array->length = array->late_length;
		return;
	}

	if (arrays == NULL)
	{
		prev_shmem_request = shmem_request_hook;
		shmem_request_hook = shmem_request;
		prev_shmem_startup = shmem_startup_hook;
		shmem_startup_hook = shmem_startup;
	}
	array->length = array->preloaded_length;
	array->next = arrays;
	arrays = array;
}

/* Is the library in shared_preload_libraries, so that each array is there? */
bool
sl_shmem_is_reserved(void)
{
	return arrays != NULL;
}

/* Returns whether the array can be used.  Needs a transaction. */
bool
sl_shmem_attach(SlSharedArray *array)
{
	if (array->elements == NULL && !array->refused)
		array->refused =
			!sl_attempt(find_or_create, array, ERRCODE_OUT_OF_MEMORY);
	return !array->refused;
}
