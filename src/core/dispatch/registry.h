/*-------------------------------------------------------------------------
 *
 * registry.h
 *	  Which access methods exist, and which one a sequence uses
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_REGISTRY_H
#define SEQLOCAL_REGISTRY_H

#include "lib/hot.h"
#include "sequenceam.h"

/* The name of the extension, its schema, its label provider and its method */
#define SL_NAME "seqlocal"

/* The schema of whatever is not public, from version 1.2 on */
#define SL_INTERNAL_SCHEMA "seqlocal_internal"

/* The method that stands for the server's own code */
#define SL_BUILTIN "builtin"

/*
 * Advances whenever functions, schemas or roles may have changed.  Whoever
 * caches something that depends on them notes this number, and compares it
 * before each use.  Only registry.c changes it; it is exported because every
 * look-up of an entry reads it.
 */
extern sl_hot_global uint64 sl_catalog_generation;

/*
 * The generation in which the extension was last found missing.  Only
 * registry.c changes it; it is exported because every plan reads it.
 */
extern sl_hot_global uint64 sl_absent_in;

/* Like !sl_extension_installed(), but says no rather than look. */
static inline bool
sl_extension_known_absent(void)
{
	return sl_absent_in == sl_catalog_generation;
}

extern void sl_registry_init(void);
extern bool sl_extension_installed(void);
extern Oid sl_find_handler(const char *method);
extern bool sl_method_exists(const char *method);
extern char *sl_method_of_handler(Oid function);
extern const SequenceAmRoutine *sl_method_routine(const char *method);
extern const SequenceAmRoutine *
sl_method_routine_if_usable(const char *method);
extern const char *sl_sequence_label(Oid relid);
extern const char *sl_method_of_label(const char *label);
extern const char *sl_sequence_method(Oid relid);

#endif /* SEQLOCAL_REGISTRY_H */
