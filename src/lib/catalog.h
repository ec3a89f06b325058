/*-------------------------------------------------------------------------
 *
 * catalog.h
 *	  Reading the catalogs by index, without locking what they describe
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CATALOG_H
#define SEQLOCAL_CATALOG_H

#include "access/htup.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "catalog/pg_depend.h"
#include "nodes/pg_list.h"

/* In place of a column's number: any part of the object */
#define SL_ANY_PART (-1)

extern List *sl_catalog_rows(Oid catalog, Oid index, AttrNumber key,
							 Oid value);
extern List *sl_all_catalog_rows(Oid catalog);
extern List *sl_dependents(Oid classid, Oid oid, int part);
extern List *sl_object_rows(Oid catalog, Oid index, Oid classid, Oid oid);
extern List *sl_dependencies(Oid classid, Oid oid);
extern bool sl_calls_function(Oid classid, Oid oid);
extern List *sl_parents_of(Oid relid);
extern List *sl_lineage_of(Oid relid);
extern List *sl_children_of(Oid relid);
extern bool sl_read_class(Oid relid, FormData_pg_class *class);
extern HeapTuple sl_class_tuple(Oid relid);
extern void sl_update_class(HeapTuple tuple);
extern bool sl_read_attribute(Oid relid, int16 attnum,
							  FormData_pg_attribute *attribute);
extern bool sl_is_partition_key(Oid relid, int16 attnum);
extern Oid sl_relation_owner(Oid relid);
extern Oid sl_function_owner(Oid function);
extern Oid sl_function_language(Oid function);
extern bool sl_has_source_text(Oid function);
extern Oid sl_type_owner(Oid type);
extern Node *sl_read_default(Oid relid, int16 attnum);
extern char *sl_relation_name(Oid relid);
extern void sl_require_schema(Oid schema);
extern List *sl_sequences_in(Oid schema);
extern Oid sl_find_function(const char *schema, const char *name, int nargs,
							const Oid *types);
extern bool sl_schema_is_kept_by(Oid schema, Oid role);
extern bool sl_schema_is_closed(Oid schema);

#endif /* SEQLOCAL_CATALOG_H */
