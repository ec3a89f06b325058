/*-------------------------------------------------------------------------
 *
 * compat.h
 *	  Everything that differs between the supported server versions
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_COMPAT_H
#define SEQLOCAL_COMPAT_H

#if PG_VERSION_NUM < 150001 || PG_VERSION_NUM >= 200000
#error "seqlocal supports PostgreSQL 15 to 19 (15.1 or later)"
#endif

#include "access/nbtxlog.h"
#include "catalog/index.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_proc.h"
#include "commands/copy.h"
#include "commands/copyfrom_internal.h"
#include "commands/sequence.h"
#include "commands/vacuum.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "parser/parse_node.h"
#include "parser/parse_relation.h"
#include "storage/buf_internals.h"
#include "storage/lmgr.h"
#include "storage/proc.h"
#include "storage/standby.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/tuplestore.h"

/* How many transactions the server keeps a horizon behind the oldest xmin */
#if PG_VERSION_NUM < 160000
#define sl_deferred_xids() vacuum_defer_cleanup_age
#else
#define sl_deferred_xids() 0
#endif

#if PG_VERSION_NUM < 160000
typedef RelFileNode RelFileLocator;

#define sl_relation_locator(rel) ((rel)->rd_node)
#define sl_locator_number(locator) ((locator).relNode)
#define sl_sequence_record(storage) ((xl_seq_rec){.node = (storage)})
#define sl_storage_subid(rel) ((rel)->rd_newRelfilenodeSubid)
#define sl_first_storage_subid(rel) ((rel)->rd_firstRelfilenodeSubid)
#define RelationSetNewRelfilenumber RelationSetNewRelfilenode
#define RelationAssumeNewRelfilelocator RelationAssumeNewRelfilenode
#define sl_conflict_record(storage, xid)                                      \
	((xl_btree_reuse_page){.node = (storage), .latestRemovedFullXid = (xid)})

#define sl_counted_relid(status) ((status)->t_id)
#define sl_update_vacuum_costs() (VacuumCostActive = VacuumCostDelay > 0)

#define object_aclcheck(classid, oid, role, mode)                             \
	((classid) == NamespaceRelationId ? pg_namespace_aclcheck :               \
										pg_proc_aclcheck)(oid, role, mode)
#define object_ownercheck(classid, oid, role) pg_class_ownercheck(oid, role)
#else
#define sl_relation_locator(rel) ((rel)->rd_locator)
#define sl_locator_number(locator) ((locator).relNumber)
#define sl_sequence_record(storage) ((xl_seq_rec){.locator = (storage)})
#define sl_storage_subid(rel) ((rel)->rd_newRelfilelocatorSubid)
#define sl_first_storage_subid(rel) ((rel)->rd_firstRelfilelocatorSubid)
#define sl_conflict_record(storage, xid)                                      \
	((xl_btree_reuse_page){.locator = (storage),                              \
						   .snapshotConflictHorizon = (xid)})
#define sl_counted_relid(status) ((status)->id)
#define sl_update_vacuum_costs() VacuumUpdateCosts()
#endif

#if PG_VERSION_NUM < 170000
#define MyProcNumber (MyProc->pgprocno)
#define MyLocalXid (MyProc->lxid)
#define sl_reindex(relid) reindex_relation(relid, 0, &(ReindexParams){0})
#define sl_reindex_index(index, persistence)                                  \
	reindex_index(index, false, persistence, &(ReindexParams){0})
#define SL_PRIVILEGES_BUT_SELECT                                              \
	"INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER"
#else
#define MyLocalXid (MyProc->vxid.lxid)
#define sl_reindex_index(index, persistence)                                  \
	reindex_index(NULL, index, false, persistence, &(ReindexParams){0})
#define sl_reindex(relid) reindex_relation(NULL, relid, 0, &(ReindexParams){0})
#define SL_PRIVILEGES_BUT_SELECT                                              \
	"INSERT, UPDATE, DELETE, TRUNCATE, REFERENCES, TRIGGER, MAINTAIN"
#endif

#if PG_VERSION_NUM >= 180000
#define SL_EXECUTOR_RUN_PARAMETERS                                            \
	QueryDesc *query, ScanDirection direction, uint64 count
#define SL_EXECUTOR_RUN_ARGUMENTS query, direction, count
#define sl_delay_point() vacuum_delay_point(false)
#define sl_is_enforced(constraint) ((constraint)->conenforced)
#define sl_has_virtual(constraints) ((constraints)->has_generated_virtual)
#else
#define SL_EXECUTOR_RUN_PARAMETERS                                            \
	QueryDesc *query, ScanDirection direction, uint64 count, bool once
#define SL_EXECUTOR_RUN_ARGUMENTS query, direction, count, once
#define sl_delay_point() vacuum_delay_point()
#define sl_is_enforced(constraint) true
#define sl_has_virtual(constraints) false
#endif

#if PG_VERSION_NUM >= 190000
#include "catalog/syscache_ids.h"
#include "commands/repack.h"
#include "commands/sequence_xlog.h"

typedef SysCacheIdentifier SlCacheId;
typedef const struct JumbleState SlJumbleState;

#define sl_finish_heap_swap(old, new, by_content, xid, multi, persistence)    \
	finish_heap_swap(old, new, false, by_content, true, true, true, xid,      \
					 multi, persistence)

#define SL_PLANNER_PARAMETERS                                                 \
	Query *parse, const char *source, int options, ParamListInfo params,      \
		ExplainState *explain
#define SL_PLANNER_ARGUMENTS parse, source, options, params, explain
#define sl_is_sequence_sync_worker() isSequenceSyncWorker(MyLogicalRepWorker)
#define MyLogMinMessages (log_min_messages[MyBackendType])
#define sl_buffer_state(header) pg_atomic_read_u64(&(header)->state)
#else
#include "commands/cluster.h"

typedef int SlCacheId;
typedef struct JumbleState SlJumbleState;

#define sl_finish_heap_swap(old, new, by_content, xid, multi, persistence)    \
	finish_heap_swap(old, new, false, by_content, true, true, xid, multi,     \
					 persistence)

#define SL_PLANNER_PARAMETERS                                                 \
	Query *parse, const char *source, int options, ParamListInfo params
#define SL_PLANNER_ARGUMENTS parse, source, options, params
#define sl_is_sequence_sync_worker() false
#define MyLogMinMessages log_min_messages
#define sl_buffer_state(header) pg_atomic_read_u32(&(header)->state)
#endif

/* Not every version's headers have this. */
#if defined(__GNUC__)
#define sl_no_sanitize_address __attribute__((no_sanitize_address))
#else
#define sl_no_sanitize_address
#endif

/* Has a table any generated column, of either kind? */
static inline bool
sl_has_generated(Relation rel)
{
	const TupleConstr *constraints = RelationGetDescr(rel)->constr;

	return constraints != NULL &&
		   (constraints->has_generated_stored || sl_has_virtual(constraints));
}

/*
 * Is a shared buffer dirty?  While we hold its exclusive lock, nobody can
 * clean it.  For a local buffer this says no.
 */
static inline bool
sl_buffer_is_dirty(Buffer buffer)
{
	return !BufferIsLocal(buffer) &&
		   (sl_buffer_state(GetBufferDescriptor(buffer - 1)) & BM_DIRTY) != 0;
}

/*
 * Before version 19, the buffer manager is a detour on the way to these calls.
 */
static inline bool
sl_try_lock_buffer(Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
	return ConditionalLockBuffer(buffer);
#else
	return unlikely(BufferIsLocal(buffer)) ||
		   LWLockConditionalAcquire(
			   &GetBufferDescriptor(buffer - 1)->content_lock, LW_EXCLUSIVE);
#endif
}

static inline void
sl_unlock_buffer(Buffer buffer)
{
#if PG_VERSION_NUM >= 190000
	LockBuffer(buffer, BUFFER_LOCK_UNLOCK);
#else
	if (likely(!BufferIsLocal(buffer)))
		LWLockRelease(&GetBufferDescriptor(buffer - 1)->content_lock);
#endif
}

static inline bool
sl_holds_lock_tag(const LOCKTAG *tag, LOCKMODE mode)
{
#if PG_VERSION_NUM >= 170000
	return LockHeldByMe(tag, mode, false);
#else
	return LockHeldByMe(tag, mode);
#endif
}

/* Does this backend hold that lock on a relation of this database? */
static inline bool
sl_holds_lock(Oid relid, LOCKMODE mode, bool or_stronger)
{
	LOCKTAG tag;

	SET_LOCKTAG_RELATION(tag, MyDatabaseId, relid);
	for (; or_stronger && mode < MaxLockMode; mode++)
	{
		if (sl_holds_lock_tag(&tag, mode))
			return true;
	}
	return sl_holds_lock_tag(&tag, mode);
}

/*
 * Takes a lock on a relation, unless that would mean waiting.
 *
 * Before version 17, the server refuses whenever a backend is queued for a
 * conflicting lock, even if it is a stronger lock of ours that it waits for.
 * An ordinary request goes ahead of it, and is granted at once.  A mode keeps
 * out all that the lower ones do, except that ShareLock admits itself, and so
 * does not cover the two modes that conflict with it.
 */
static inline bool
sl_try_lock(Oid relid, LOCKMODE mode)
{
	if (ConditionalLockRelationOid(relid, mode))
		return true;
#if PG_VERSION_NUM < 170000
	for (LOCKMODE held = mode + 1; held <= MaxLockMode; held++)
	{
		if ((held != ShareLock || mode < RowExclusiveLock) &&
			sl_holds_lock(relid, held, false))
		{
			LockRelationOid(relid, mode);
			return true;
		}
	}
#endif
	return false;
}

/* Does a row conflict with another in one of these indexes of a table? */
static inline bool
sl_row_conflicts(ResultRelInfo *table, TupleTableSlot *row, EState *estate,
				 List *indexes)
{
	ItemPointerData other;
#if PG_VERSION_NUM >= 180000
	ItemPointerData none;

	ItemPointerSetInvalid(&none);
	return !ExecCheckIndexConstraints(table, row, estate, &other, &none,
									  indexes);
#else
	return !ExecCheckIndexConstraints(table, row, estate, &other, indexes);
#endif
}

/* Adds a stored row to the open indexes of a table, none of them unique. */
static inline void
sl_insert_index_entries(ResultRelInfo *table, TupleTableSlot *row,
						EState *estate)
{
#if PG_VERSION_NUM >= 190000
	(void) ExecInsertIndexTuples(table, estate, 0, row, NIL, NULL);
#elif PG_VERSION_NUM >= 160000
	(void) ExecInsertIndexTuples(table, row, estate, false, false, NULL, NIL,
								 false);
#else
	(void) ExecInsertIndexTuples(table, row, estate, false, false, NULL, NIL);
#endif
}

/*
 * Creates an internal index without building it, even of a relation in
 * pg_toast.
 */
static inline Oid
sl_index_create(Relation table, const char *name, IndexInfo *info,
				List *column_names, Oid tablespace, Oid *collations,
				Oid *classes, Datum *class_options, int16 *flags,
				Datum options)
{
#if PG_VERSION_NUM >= 170000
	return index_create(table, name, InvalidOid, InvalidOid, InvalidOid,
						InvalidOid, info, column_names, info->ii_Am,
						tablespace, collations, classes, class_options, flags,
						NULL, options, INDEX_CREATE_SKIP_BUILD, 0, true, true,
						NULL);
#else
	info->ii_OpclassOptions = class_options;
	return index_create(table, name, InvalidOid, InvalidOid, InvalidOid,
						InvalidOid, info, column_names, info->ii_Am,
						tablespace, collations, classes, flags, options,
						INDEX_CREATE_SKIP_BUILD, 0, true, true, NULL);
#endif
}

static inline void
sl_index_build(Relation table, Relation index, IndexInfo *info)
{
#if PG_VERSION_NUM >= 190000
	index_build(table, index, info, false, true, true);
#else
	index_build(table, index, info, false, true);
#endif
}

/* Where a ModifyTable keeps the join conditions of MERGE, if anywhere */
static inline List **
sl_merge_join_conditions(ModifyTable *plan)
{
#if PG_VERSION_NUM >= 170000
	return &plan->mergeJoinConditions;
#else
	return NULL;
#endif
}

/* The length of cstate->defexprs, in which some elements may be NULL */
static inline int
sl_copy_default_slots(CopyFromState cstate)
{
#if PG_VERSION_NUM >= 160000
	return RelationGetDescr(cstate->rel)->natts;
#else
	return cstate->num_defaults;
#endif
}

/* The slot of a dropped column is left uninitialized. */
static inline ExprState **
sl_copy_default(CopyFromState cstate, int slot)
{
#if PG_VERSION_NUM >= 160000
	if (TupleDescAttr(RelationGetDescr(cstate->rel), slot)->attisdropped)
		return NULL;
#endif
	return cstate->defexprs[slot] ? &cstate->defexprs[slot] : NULL;
}

/* Requires INSERT on some columns of the only relation in pstate. */
static inline void
sl_require_insert(ParseState *pstate, ParseNamespaceItem *item,
				  Bitmapset *columns)
{
#if PG_VERSION_NUM >= 160000
	item->p_perminfo->requiredPerms = ACL_INSERT;
	item->p_perminfo->insertedCols = columns;
	ExecCheckPermissions(pstate->p_rtable, pstate->p_rteperminfos, true);
#else
	item->p_rte->requiredPerms = ACL_INSERT;
	item->p_rte->insertedCols = columns;
	ExecCheckRTPerms(pstate->p_rtable, true);
#endif
}

/* Gives a query the relations that have been added to a parse state. */
static inline void
sl_take_range_table(Query *query, const ParseState *pstate)
{
	query->rtable = pstate->p_rtable;
#if PG_VERSION_NUM >= 160000
	query->rteperminfos = pstate->p_rteperminfos;
#endif
}

/* Readies an executor to update some columns of one table, without a plan. */
static inline void
sl_init_update(EState *estate, EPQState *recheck, RangeTblEntry *table,
			   Bitmapset *columns)
{
#if PG_VERSION_NUM >= 160000
	List *permissions = NIL;

	addRTEPermissionInfo(&permissions, table)->updatedCols = columns;
#if PG_VERSION_NUM >= 180000
	ExecInitRangeTable(estate, list_make1(table), permissions,
					   bms_make_singleton(1));
#else
	ExecInitRangeTable(estate, list_make1(table), permissions);
#endif
	EvalPlanQualInit(recheck, estate, NULL, NIL, -1, NIL);
#else
	/* 15.1 takes the generated columns to compute from here. */
	table->updatedCols = columns;
	table->extraUpdatedCols = bms_add_range(
		NULL, 1 - FirstLowInvalidHeapAttributeNumber,
		MaxHeapAttributeNumber - FirstLowInvalidHeapAttributeNumber);
	ExecInitRangeTable(estate, list_make1(table));
	EvalPlanQualInit(recheck, estate, NULL, NIL, -1);
#endif
}

#endif /* SEQLOCAL_COMPAT_H */
