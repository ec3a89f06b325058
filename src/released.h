/*-------------------------------------------------------------------------
 *
 * released.h
 *	  Serving a database that still has the SQL of an earlier release
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_RELEASED_H
#define SEQLOCAL_RELEASED_H

extern void sl_guard_released_tools(Oid function);

#endif /* SEQLOCAL_RELEASED_H */
