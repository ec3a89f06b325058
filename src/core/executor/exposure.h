/*-------------------------------------------------------------------------
 *
 * exposure.h
 *	  Who may have seen a value that was drawn for a conflicting row
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_EXPOSURE_H
#define SEQLOCAL_EXPOSURE_H

#include "nodes/execnodes.h"

/* For some columns of one table or partition, in one statement */
typedef struct SlWitnesses
{
	ResultRelInfo *table;
	Bitmapset *columns; /* as the statement's target numbers them */

	bool copied;	/* ON CONFLICT refers to them, as EXCLUDED */
	bool seen;		/* a trigger or function is given them */
	bool runs_code; /* something in the row's way could ask for currval */
	List *arbiters; /* the indexes in which they could be the conflict */
} SlWitnesses;

extern void sl_find_witnesses(ModifyTableState *node, SlWitnesses *witnesses);
extern void sl_note_currval_call(void);
extern bool sl_currval_may_be_called(void);

#endif /* SEQLOCAL_EXPOSURE_H */
