/*-------------------------------------------------------------------------
 *
 * plain.h
 *	  Whether the server itself stores a table's rows
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_PLAIN_H
#define SEQLOCAL_PLAIN_H

extern bool sl_all_tables_are_plain(void);
extern bool sl_table_is_plain(Oid relid);
extern bool sl_keeper_is_absent(void);
extern bool sl_tables_are_disguised(void);
extern void sl_show_all_rows(void);

/* For an error about a table that is not */
#define SL_NOT_PLAIN_DETAIL                                                   \
	"Another extension keeps its rows in other tables or on other servers."

#endif /* SEQLOCAL_PLAIN_H */
