/*-------------------------------------------------------------------------
 *
 * sender.h
 *	  The role as which a label is sent
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_CITUS_SENDER_H
#define SEQLOCAL_CITUS_SENDER_H

extern void sl_citus_note_role(Oid relid);
extern Oid sl_citus_sender_for(Oid table, Oid changed);
extern void sl_citus_send(Oid role, const char *command);

#endif /* SEQLOCAL_CITUS_SENDER_H */
