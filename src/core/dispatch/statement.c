/*-------------------------------------------------------------------------
 *
 * statement.c
 *	  The statements that are running
 *
 * A statement's first draw from a sequence makes every check, and then "arms"
 * the sequence's entry so that later draws can skip most of them.  Each
 * statement has a key of its own for that, so a nested statement makes the
 * checks again, and the outer one finds its entries still armed afterwards.
 * Anything that could change the outcome for many sequences at once replaces
 * the key.
 *
 * Each FETCH from a cursor counts as a statement.  A plan that cannot draw
 * does not, so that it costs nothing.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/dispatch/statement.h"

const SlStatement *sl_statement = NULL;
uint64 sl_arming_key = 1;
uint64 sl_last_key = 1;
uint64 sl_oldest_good_key = 1;

/*
 * When the server sets up a call of its own nextval, hooks.c takes it that the
 * server is about to draw, and releases all blocks.  A caller that will
 * replace such calls before they run says so here, to keep the blocks.  The
 * flag belongs to the innermost statement, so a nested statement does not
 * inherit it and an error cannot leave it set.
 */
void
sl_statement_set_will_route(bool will_route)
{
	unconstify(SlStatement *, sl_statement)->will_route = will_route;
}

/* Identifies the frames of sl_query_enter, and adds nothing to a message. */
void
sl_query_frame(void *query)
{
}

/* Makes the next draw from each sequence, in any statement, check again. */
void
sl_disarm_all(void)
{
	sl_oldest_good_key = sl_arming_key = ++sl_last_key;
}
