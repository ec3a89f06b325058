/*-------------------------------------------------------------------------
 *
 * call.h
 *	  One call of widen_concurrently
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_CALL_H
#define SEQLOCAL_WIDEN_CALL_H

#include "features/widen/concurrent/shadow.h"
#include "features/widen/concurrent/stall.h"

/* No pass is worth making for so few dirty blocks. */
#define SL_HARDLY_ANY 8

typedef struct SlWidenCall
{
	SlShadowing common;
	MemoryContext context;	 /* lasts for the call */
	MemoryContext rehearsed; /* has the shadows */
	MemoryContext scratch;	 /* lasts for a transaction */
	List *shadows;			 /* by their tables' OIDs */
	bool has_work;
	bool is_capturing;
	bool blocks_others; /* until the present transaction ends */

	/* For stages.c */
	List *passing;	  /* the shadows that the present pass has yet to finish */
	SlShadow *shadow; /* the one that is being indexed or compared */
	bool differs;
	int64 few_blocks; /* so many can be copied under the locks */

	/* For tries.c */
	struct SlSearches *searches;
	SlStall stall;
	void (*look)(void *call);
	void (*work)(void *call);
	ErrorData *failure; /* of the last try, or NULL */
	int expected_steps; /* about how often the work calls sl_stall_step */
	double work_ms;		/* how long we expect it to take */
	double best_ms;		/* the shortest of the tries that were too slow */
	int slow_tries;
	int64 tries;
	TimestampTz next_notice; /* zero until there is something to report */

	List *analyzed; /* the relations that are left to analyze */
} SlWidenCall;

/* concurrently.c */
extern void sl_widen_call_transact(SlWidenCall *call,
								   void (*step)(void *call));

/* stages.c */
extern void sl_widen_call_begin_capture(SlWidenCall *call);
extern int64 sl_widen_call_dirty_blocks(const SlWidenCall *call);
extern void sl_widen_call_make_ready(SlWidenCall *call);
extern bool sl_widen_call_catch_up(SlWidenCall *call);

/* tries.c */
extern void sl_widen_call_look(SlWidenCall *call, void (*look)(void *call));
extern void sl_widen_call_rehearse(SlWidenCall *call);
extern void sl_widen_call_set_up(SlWidenCall *call);
extern void sl_widen_call_switch(SlWidenCall *call);

#endif /* SEQLOCAL_WIDEN_CALL_H */
