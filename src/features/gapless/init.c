/*-------------------------------------------------------------------------
 *
 * init.c
 *	  Numbers without gaps: what the feature consists of, and its callbacks
 *
 * method.c is the access method, and uses nothing but sequenceam.h.  The rest
 * is what that API promises to a method with counters, scopes or the trait
 * "transactional", and so serves another extension's method as well:
 *
 * Where the numbers are
 * 	binding.c		the columns that hold them
 * 	triggers.c		the triggers that say so, in the catalogs
 * 	generation.c	when those must be read again
 * 	scopes.c		a row's scope
 * 	tables.c		the tables that may have a scope's rows
 * 	rows.c			reading them
 *
 * The promise
 * 	follow.c		a scope goes on beyond its rows
 * 	verify.c		a commit finds its numbers in rows
 * 	setup.c, copy.c	what could not be checked is refused
 *
 * Counters
 * 	counters.c		locking and storing them
 * 	counter_rows.c	as rows of a table
 * 	counter_table.c	that table; link.c keeps it with its sequence
 * 	position.c		that of nextval, which is also on the page
 * 	store.c, ddl.c	as the tools and the commands see them; with notes.c
 *
 * Drawing
 * 	next_in.c		the SQL functions for scopes
 * 	add_numbering.c	makes the triggers, which share numbering.c
 * 	number_rows.c	numbers a row, or at_commit.c does; keep.c guards it
 * 	offer.c			a trigger's row that is not stored takes no number
 * 	excluded.c		and shows none to DO UPDATE
 * 	watch.c			nor does one of nextval; with fate.c and copies.c
 *
 * Reports
 * 	audit.c, checks.c	seqlocal.audit, and the checks of health
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/page/services.h"
#include "core/routing/copy.h"
#include "features/gapless/copy.h"
#include "features/gapless/counters.h"
#include "features/gapless/follow.h"
#include "features/gapless/gapless.h"
#include "features/gapless/position.h"
#include "features/gapless/store.h"
#include "features/gapless/triggers.h"
#include "features/gapless/verify.h"
#include "features/gapless/watch.h"

void
sl_gapless_init(void)
{
	sl_services.lock_counter = sl_lock_counter;
	sl_services.store_counter = sl_store_counter;
	sl_services.store_position = sl_store_position;
	sl_services.follow_rows = sl_follow_rows;
	sl_services.check_runs = sl_check_runs;
	sl_register_store(&sl_counter_store);
	sl_register_draw_hook(&sl_gapless_draw_hook);
	sl_copy_hook = sl_refuse_unrouted_copy;
	sl_trigger_hook = sl_column_of_trigger;
}
