/*-------------------------------------------------------------------------
 *
 * session.h
 *	  Writing drawn values into the server's own currval and lastval
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SESSION_H
#define SEQLOCAL_SESSION_H

#include "core/page/sequence.h"

/*
 * What the server remembers of one sequence in this session.
 *
 * This mirrors SeqTableData, which is private to commands/sequence.c.  On a
 * new major version, compare the order, types and meaning of the fields.
 * There they are named relid, filenumber (filenode in version 15), lxid,
 * last_valid, last, cached and increment.  session.c checks the layout at run
 * time, but cannot notice a field whose meaning has changed.
 */
typedef struct SlSessionSlot
{
	Oid relid;
	Oid storage;
	LocalTransactionId locked_in;
	bool has_value;
	int64 value;	 /* currval */
	int64 cache_end; /* the values after "value", up to this, are cached */
	int64 increment;
} SlSessionSlot;

/* What a draw is about to overwrite */
typedef struct SlSessionUndo
{
	SlSessionSlot *slot;
	uint64 discards;
	bool has_value;
	int64 value;
	SlSessionSlot *lastval;
	int64 last_value; /* in that slot */
	bool complete;	  /* false if lastval's slot could not be found out */
} SlSessionUndo;

/*
 * The address of the server's pointer to the slot of lastval, or NULL until we
 * have found it.  Only session.c changes this address; it is exported because
 * sl_session_record, below, writes through it for every value.
 */
extern sl_hot_global SlSessionSlot **sl_lastval_variable;

/*
 * How often the server has freed all slots.  Only session.c changes it; it is
 * exported because each statement's first draw reads it.
 */
extern sl_hot_global uint64 sl_session_discards;

/* For sl_session_doubt, below, which each statement's first draw asks */
extern sl_hot_global const char *sl_reason_for_doubt;

extern void sl_session_init(void);
extern pg_attribute_cold SlSessionSlot *sl_session_slot(const SlSequence *seq);
extern void sl_session_unlock(SlSessionSlot *slot);
extern int64 sl_session_announce(SlSessionSlot *slot, int64 value);
extern void sl_session_save(SlSessionSlot *slot, SlSessionUndo *undo);
extern bool sl_session_undo(const SlSessionUndo *undo, int64 value);
extern void sl_session_skip_draw(SlSessionUndo *later,
								 const SlSessionUndo *undone, int64 value);

/*
 * Why we have stopped writing to the server's memory, or NULL if we have not
 */
static inline const char *
sl_session_doubt(void)
{
	return sl_reason_for_doubt;
}

/*
 * Makes a value that has just been drawn the sequence's currval and the
 * session's lastval, and empties the server's cache for the sequence.  Returns
 * the value to hand out, which is the same unless sl_session_doubt says why.
 */
static inline int64
sl_session_record(SlSessionSlot *slot, int64 value)
{
	if (unlikely(sl_lastval_variable == NULL))
		return sl_session_announce(slot, value);
	slot->value = slot->cache_end = value;
	slot->has_value = true;
	*sl_lastval_variable = slot;
	return value;
}

#endif /* SEQLOCAL_SESSION_H */
