/*-------------------------------------------------------------------------
 *
 * shared_labels.h
 *	  Labels that other backends have read already
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SHARED_LABELS_H
#define SEQLOCAL_SHARED_LABELS_H

extern void sl_shared_labels_init(void);
extern const char *sl_shared_label(Oid relid);
extern void sl_label_will_change(Oid relid);
extern void sl_forget_labels_of(Oid database);

#endif /* SEQLOCAL_SHARED_LABELS_H */
