/*-------------------------------------------------------------------------
 *
 * init.c
 *	  Numbers without gaps: what the feature consists of, and its callbacks
 *
 * method.c is the access method, and uses nothing but sequenceam.h.  The rest
 * is what that API promises to a method with counters, scopes or the trait
 * "transactional", and so serves another extension's method as well:
 *
 * 	counter_table.c	the counters, as rows of a table
 * 	link.c, ddl.c	keeping that table with its sequence
 * 	position.c		the counter of nextval, which is also on the page
 * 	store.c			counters, as the commands and the tools see them
 * 	next_in.c		the SQL functions for scopes
 * 	number_rows.c	the trigger; triggers.c has its catalog rows
 * 	scopes.c		a row's scope, and the numbers that a table has in it
 * 	watch.c, fate.c	taking back the numbers of rows that are not written
 * 	copy.c			noticing that a COPY has skipped a numbered row
 * 	checks.c		comparing counters with rows, for health and catch_up
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/page/services.h"
#include "features/gapless/copy.h"
#include "features/gapless/gapless.h"
#include "features/gapless/position.h"
#include "features/gapless/store.h"
#include "features/gapless/triggers.h"
#include "features/gapless/watch.h"

void
sl_gapless_init(void)
{
	sl_services.lock_counter = sl_lock_counter;
	sl_services.store_counter = sl_store_counter;
	sl_services.store_position = sl_store_position;
	sl_register_store(&sl_counter_store);
	sl_register_draw_hook(&sl_gapless_draw_hook);
	sl_copy_hook = &sl_gapless_copy_hook;
	sl_trigger_hook = sl_column_of_trigger;
}
