/*-------------------------------------------------------------------------
 *
 * offer.h
 *	  Numbers that only a stored row takes
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_GAPLESS_OFFER_H
#define SEQLOCAL_GAPLESS_OFFER_H

#include "commands/trigger.h"

#include "core/dispatch/entry.h"

extern void sl_withdraw_offer(const TupleTableSlot *row, Oid sequence);
extern bool sl_is_replaced_offer(const TupleTableSlot *row, Oid sequence,
								 int64 number);
extern void sl_close_replaced_offers(const TupleTableSlot *row, Oid sequence);
extern void sl_open_offer(const TriggerData *call, TupleTableSlot *row,
						  SlEntry *entry, const char *scope, int64 number,
						  const List *other_tables, bool *withdrawn);

#endif /* SEQLOCAL_GAPLESS_OFFER_H */
