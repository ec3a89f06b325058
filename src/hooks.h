/*-------------------------------------------------------------------------
 *
 * hooks.h
 *	  The server's hooks that every session has
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_HOOKS_H
#define SEQLOCAL_HOOKS_H

extern void sl_hooks_init(void);
extern bool sl_copy_is_routed(void);
extern bool sl_sees_commands_first(void);

#endif /* SEQLOCAL_HOOKS_H */
