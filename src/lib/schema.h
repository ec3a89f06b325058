/*-------------------------------------------------------------------------
 *
 * schema.h
 *	  The extension's own schemas and functions
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SCHEMA_H
#define SEQLOCAL_SCHEMA_H

extern Oid sl_find_function(const char *schema, const char *name, int nargs,
							const Oid *types);
extern bool sl_schema_is_closed(Oid schema);

#endif /* SEQLOCAL_SCHEMA_H */
