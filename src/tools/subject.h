/*-------------------------------------------------------------------------
 *
 * subject.h
 *	  What the tools know about a sequence that they are looking at
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SUBJECT_H
#define SEQLOCAL_SUBJECT_H

#include "services/position.h"

typedef struct SlSubject
{
	SequenceAmState options;
	const char *method;

	/* Never NULL.  For a builtin sequence, every member is zero. */
	const SequenceAmRoutine *routine;

	bool has_position;
	SlPosition position;
} SlSubject;

extern const SequenceAmRoutine *sl_traits_of(const char *method);
extern bool sl_peek_position(Oid relid, SlPosition *position);
extern bool sl_subject_read(SlSubject *subject, Oid relid);
extern bool sl_subject_next(const SlSubject *subject, int64 *next);

/* The value that a sequence is heading for */
static inline int64
sl_limit_of(const SequenceAmState *options)
{
	return options->increment > 0 ? options->max : options->min;
}

#endif /* SEQLOCAL_SUBJECT_H */
