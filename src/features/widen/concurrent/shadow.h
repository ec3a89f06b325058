/*-------------------------------------------------------------------------
 *
 * shadow.h
 *	  The wide copy of a table, which follows the table until the switch
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_SHADOW_H
#define SEQLOCAL_WIDEN_SHADOW_H

#include "features/widen/concurrent/capture.h"
#include "features/widen/concurrent/map.h"
#include "features/widen/storage.h"

/* What the work on all the shadows of a call has in common */
typedef struct SlShadowing
{
	SlRequest request;
	int batch_ms; /* how long a table may stay locked against DDL */
	BufferAccessStrategy reading;
	BufferAccessStrategy writing;
} SlShadowing;

typedef enum SlShadowStage
{
	SL_SHADOW_NEW,
	SL_SHADOW_COPIED,
	SL_SHADOW_INDEXED,
	SL_SHADOW_COMPARED
} SlShadowStage;

typedef struct SlShadow
{
	const SlShadowing *call;
	Oid table;
	char *description;

	/* What the rehearsal has shown */
	char *old_layout;
	char *layout;
	FormData_pg_class class;
	TupleDesc desc;
	SlSource *sources;
	Size reserve;  /* what the fillfactor leaves free in a page */
	List *indexes; /* see shadow_indexes.c */
	int workers;   /* its parallel_workers, or -1 */

	Oid relid;
	Oid map;
	List *old_indexes; /* the table's, when the shadow was set up */
	SlShadowStage stage;

	/* For the snapshots that standbys have taken */
	TransactionId failover_horizon; /* invalid unless it has seen a failover */
	TransactionId logged_horizon;	/* that of the last recovery conflict */

	/* For mirror.c */
	SlDirty *dirty;
	TransactionId capture_version; /* since which the bits are complete */
	BlockNumber blocks;			   /* the most that the table has had */
	uint64 next_bit;			   /* of the present pass */
	int64 unsettled; /* the blocks in it with changes that are not committed */
	bool has_loose_ends; /* it has not made every link; see links.c */

	/* For the planner, from the comparison */
	double rows;
	BlockNumber visible_blocks;
} SlShadow;

/*
 * A shadow and its table, both open and locked, and found to belong together
 */
typedef struct SlVisit
{
	SlShadow *shadow;
	Relation table;
	Relation copy;
	SlMap map;
	TransactionId horizon; /* no snapshot is older than this */
	TimestampTz until;	   /* when the visit should end */
	void *arg;
} SlVisit;

/* shadow.c */
extern char *sl_widen_layout(Oid relid);
extern void sl_widen_report_change(const char *description);
extern SlShadow *sl_shadow_describe(const SlShadowing *call,
									const SlWidening *plan,
									const SlSetAside *store,
									const char *old_layout);
extern void sl_shadow_set_up(SlShadow *shadow);
extern void sl_shadow_cut_off(const SlShadow *shadow);
extern void sl_shadow_empty(SlShadow *shadow);
extern bool sl_shadow_visit(SlShadow *shadow, void (*action)(SlVisit *visit),
							void *arg);
extern void sl_shadow_run(const SlShadow *shadow, void (*action)(void *arg),
						  void *arg);

/* shadow_indexes.c */
extern List *sl_describe_indexes(const SlWidening *plan, Oid relid);
extern Oid sl_copy_of_index(const SlShadow *shadow, Oid original);
extern bool sl_drop_other_indexes(const SlShadow *shadow, const List *kept);
extern void sl_drop_unwanted_indexes(const SlShadow *shadow);
extern bool sl_drop_outdated_indexes(SlShadow *shadow);
extern bool sl_shadow_add_index(SlShadow *shadow);

/* mirror.c */
extern void sl_mirror_begin_pass(SlShadow *shadow);
extern bool sl_mirror_has_passed(const SlShadow *shadow);
extern void sl_mirror(SlVisit *visit);
extern bool sl_mirror_all(SlShadow *shadow, bool is_switching);

/* checksum.c */
typedef enum SlVerdict
{
	SL_COPY_AGREES,
	SL_COPY_DIFFERS,
	SL_COPY_NOT_COMPARED
} SlVerdict;

extern SlVerdict sl_shadow_compare(SlShadow *shadow);

/* switch.c */
extern void sl_widen_announce_switch(List *shadows);
extern List *sl_widen_switch(SlWidening *plan, const List *shadows);

#endif /* SEQLOCAL_WIDEN_SHADOW_H */
