/*-------------------------------------------------------------------------
 *
 * label.h
 *	  Recording a sequence's access method
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_LABEL_H
#define SEQLOCAL_LABEL_H

#include "sequenceam.h"

#define SL_LIST_METHODS_HINT                                                  \
	"The view seqlocal.access_methods lists the available methods."

extern void sl_label_init(void);
extern bool sl_is_restoring(void);
extern void sl_check_method(const char *method);
extern void sl_require_method(const char *method);
extern void sl_write_label(Oid relid, const char *method);
extern bool sl_switch_needs_alter(Oid relid, const SequenceAmRoutine *routine);
extern void sl_call_drop_callback(Oid relid);
extern void sl_switch_method(Oid relid, const char *method);
extern void sl_remove_labels(const char *method);

#endif /* SEQLOCAL_LABEL_H */
