/*-------------------------------------------------------------------------
 *
 * cluster.h
 *	  Sequences of which other servers have copies
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CLUSTER_H
#define SEQLOCAL_CLUSTER_H

#include "sequenceam.h"

typedef enum SlSharing
{
	SL_NOT_SHARED,
	SL_SHARED,		   /* each server draws from its own copy */
	SL_DRAWN_ELSEWHERE /* this server's copy is never drawn from */
} SlSharing;

/* What a feature knows of an extension that spreads tables over servers */
typedef struct SlCluster
{
	SlSharing (*sharing)(Oid sequence);

	/* May other servers have rows of this table? */
	bool (*has_table)(Oid relid);

	/* Lowers the maximum to where other servers' values begin. */
	void (*confine)(SequenceAmState *options, int64 position);

	/* Adds to the report of health. */
	void (*check)(const SequenceAmCheckup *checkup);

	/* Is a sequence that is created now a copy of another? */
	bool (*is_copying)(void);

	/* Called while a sequence still has the method that it is losing */
	void (*before_switch)(Oid sequence, const char *method);
} SlCluster;

/* NULL unless such an extension is loaded */
extern const SlCluster *sl_cluster;

static inline SlSharing
sl_sharing_of(Oid sequence)
{
	return sl_cluster ? sl_cluster->sharing(sequence) : SL_NOT_SHARED;
}

#endif /* SEQLOCAL_CLUSTER_H */
