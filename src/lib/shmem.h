/*-------------------------------------------------------------------------
 *
 * shmem.h
 *	  Arrays in shared memory, with or without preloading
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SHMEM_H
#define SEQLOCAL_SHMEM_H

#include "common/hashfn.h"
#include "miscadmin.h"

/* An array in shared memory, whose length is a power of two */
typedef struct SlSharedArray
{
	const char *name;
	Size element_size;
	uint32 preloaded_length;
	uint32 late_length; /* when the library is loaded by a backend */
	void (*init_element)(void *element);

	/* Set in shmem.c */
	void *elements; /* NULL if not attached */
	uint32 length;
	bool refused; /* there was no room */
	struct SlSharedArray *next;
} SlSharedArray;

/* Does every session have the library from its start? */
extern bool sl_preloaded;

extern void sl_shmem_register(SlSharedArray *array);
extern bool sl_shmem_is_reserved(void);
extern bool sl_shmem_attach(SlSharedArray *array);

/*
 * The element that a sequence belongs to, and may share with others.  The
 * database counts too, because cloned databases have the same OIDs.
 */
static inline uint32
sl_shmem_index(const SlSharedArray *array, Oid relid)
{
	return murmurhash32(relid ^ murmurhash32(MyDatabaseId)) &
		   (array->length - 1);
}

#endif /* SEQLOCAL_SHMEM_H */
