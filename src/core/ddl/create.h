/*-------------------------------------------------------------------------
 *
 * create.h
 *	  The access method of a new sequence
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CREATE_H
#define SEQLOCAL_CREATE_H

#include "core/routing/utility.h"

/*
 * "USING method" reaches CREATE SEQUENCE as the option "AS _.method".  No
 * sequence type lives in a schema of that name.
 */
#define SL_USING_SCHEMA "_"

extern void sl_create_init(void);
extern const char *sl_default_access_method(void);
extern void sl_create_sequence(SlUtility *call);
extern void sl_create_table(const SlUtility *call);
extern void sl_note_new_relation(Oid relid);

#endif /* SEQLOCAL_CREATE_H */
