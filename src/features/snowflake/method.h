/*-------------------------------------------------------------------------
 *
 * method.h
 *	  The snowflake access method
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_SNOWFLAKE_METHOD_H
#define SEQLOCAL_SNOWFLAKE_METHOD_H

extern void sl_snowflake_init(void);

#endif /* SEQLOCAL_SNOWFLAKE_METHOD_H */
