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

static uint64 last_key = 1;

/* Keys below this one must not come back into use. */
static uint64 oldest_good_key = 1;

/*
 * Enters a statement, with a new key.  The caller's struct must last until
 * sl_statement_end.
 */
pg_attribute_hot void
sl_statement_begin(SlStatement *statement)
{
	statement->outer = sl_statement;
	statement->will_route = false;
	statement->outer_key = sl_arming_key;
	sl_statement = statement;
	sl_arming_key = ++last_key;
}

/*
 * Leaves a statement, and releases the pins that were kept.  The outer
 * statement gets its key back, unless sl_disarm_all has been called since.
 * Must be called on an error too.
 */
pg_attribute_hot void
sl_statement_end(const SlStatement *statement)
{
	Assert(sl_statement == statement);
	sl_statement = statement->outer;
	sl_arming_key = statement->outer_key >= oldest_good_key ?
						statement->outer_key :
						++last_key;
	if (sl_kept_pins > 0)
		sl_buffer_unpin_all();
}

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
	oldest_good_key = sl_arming_key = ++last_key;
}
