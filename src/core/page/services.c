/*-------------------------------------------------------------------------
 *
 * services.c
 *	  The table of services that a method is given
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "core/page/durability.h"
#include "core/page/page.h"
#include "core/page/position.h"
#include "core/page/services.h"

static pg_attribute_hot void
add_count(SequenceAmState *state, SequenceAmCounter counter, int64 amount)
{
	if ((unsigned) counter > SEQUENCE_AM_RETURNED)
		elog(ERROR, "unrecognized sequence counter: %d", (int) counter);
	sl_sequence_of(state)->counts[SL_REFILLS + counter] += amount;
}

SequenceAmServices sl_services = {
	.api_version = SEQUENCE_AM_API_VERSION,
	.take = sl_page_take,
	.take_range = sl_page_take_range,
	.take_from = sl_page_take_from,
	.take_block = sl_page_take_block,
	.block_is_last = sl_page_block_is_last,
	.give_back = sl_page_give_back,
	.require_durable = sl_durability_require,
	.count = add_count,
	.step_beyond = sl_position_beyond,
};
