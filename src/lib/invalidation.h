/*-------------------------------------------------------------------------
 *
 * invalidation.h
 *	  Hearing of changed relations
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_INVALIDATION_H
#define SEQLOCAL_INVALIDATION_H

/* Takes InvalidOid for all relations, and must not read the catalogs. */
typedef void (*SlRelationCallback)(Oid relid);

extern void sl_on_relation_change(SlRelationCallback callback);

#endif /* SEQLOCAL_INVALIDATION_H */
