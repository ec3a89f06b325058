/*-------------------------------------------------------------------------
 *
 * sender.c
 *	  The role as which a label is sent
 *
 * Citus has a connection to each worker for each role.  Only that of the role
 * which made a change can see it there, and holds its locks.  By the commit,
 * that role may no longer be current, as after RESET ROLE or a SECURITY
 * DEFINER function.  So we note who is current when the transaction's own
 * invalidations are processed.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/guc.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "features/citus/sender.h"
#include "lib/compat.h"
#include "lib/lock.h"
#include "lib/run.h"

/* Who has changed a relation */
typedef struct Note
{
	Oid relid; /* hash key */

	/*
	 * The last role to do so outside such a function, and the first inside
	 * one.  Citus goes on to become a superuser in the same way, for its own
	 * purposes.
	 */
	Oid outer_role;
	Oid inner_role;
} Note;

static HTAB *notes;
static LocalTransactionId noted_in = InvalidLocalTransactionId;

/* The callback for changed relations.  Our lock shows whose change it is. */
void
sl_citus_note_role(Oid relid)
{
	Note *note;
	bool found;

	if (!IsTransactionState() ||
		!TransactionIdIsValid(GetTopTransactionIdIfAny()) ||
		!sl_holds_lock(relid, SL_LABEL_LOCK, true))
		return;
	if (noted_in != MyLocalXid)
	{
		HASHCTL control = {.keysize = sizeof(Oid),
						   .entrysize = sizeof(Note),
						   .hcxt = TopTransactionContext};

		notes = hash_create("seqlocal senders", 16, &control,
							HASH_ELEM | HASH_BLOBS | HASH_CONTEXT);
		noted_in = MyLocalXid;
	}
	note = hash_search(notes, &relid, HASH_ENTER, &found);
	if (!found)
		*note = (Note){relid};
	if (!InLocalUserIdChange())
		note->outer_role = GetUserId();
	else if (!OidIsValid(note->inner_role))
		note->inner_role = GetUserId();
}

/*
 * The role that has changed a table, or one of its sequences.  Returns
 * InvalidOid unless that role owns the table.
 */
Oid
sl_citus_sender_for(Oid table, Oid changed)
{
	const Note *note = noted_in == MyLocalXid ?
						   hash_search(notes, &changed, HASH_FIND, NULL) :
						   NULL;
	Oid role = note == NULL					? GetUserId() :
			   OidIsValid(note->outer_role) ? note->outer_role :
											  note->inner_role;

	return object_ownercheck(RelationRelationId, table, role) ? role :
																InvalidOid;
}

/*
 * Runs SECURITY LABEL just before the commit.  That fires event triggers,
 * whose path must not be another role's, and for whose deferred checks it is
 * otherwise too late.
 */
void
sl_citus_send(Oid role, const char *command)
{
	int level = NewGUCNestLevel();
	int context;
	Oid user;

	GetUserIdAndSecContext(&user, &context);
	if (role != user)
		sl_set_for_now("search_path", "pg_catalog, pg_temp");

	/* Citus sends no label without this. */
	sl_set_for_now("citus.enable_alter_role_propagation", "on");
	SetUserIdAndSecContext(role, context | SECURITY_LOCAL_USERID_CHANGE);
	sl_run_command(command);
	SetUserIdAndSecContext(user, context);
	AtEOXact_GUC(false, level);
	AfterTriggerFireDeferred();
}
