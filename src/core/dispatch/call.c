/*-------------------------------------------------------------------------
 *
 * call.c
 *	  nextval and setval for sequences of any method
 *
 * These do what the server does around a call.  A call that has to fail is
 * passed to the server's own function, so that the error is the server's too.
 *
 * The checks mirror those that nextval_internal and do_setval make in
 * commands/sequence.c: privileges, read-only transactions, parallel mode and,
 * for setval, the bounds.  On a new major version, look there for a new reason
 * to refuse a call.  A routed draw would go ahead despite it, unless it is
 * added to sl_nextval_checked and, if it can arise in the middle of a
 * statement, to sl_may_draw.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "core/dispatch/call.h"
#include "core/dispatch/events.h"
#include "core/dispatch/lookup.h"
#include "core/dispatch/state.h"
#include "core/dispatch/store.h"

/* A read-only transaction may change only temporary sequences. */
static bool
is_writable(const SlEntry *entry)
{
	return !XactReadOnly || entry->seq->persistence == RELPERSISTENCE_TEMP;
}

/*
 * Has the current role the privilege for nextval?  A yes is remembered in the
 * entry until the catalogs change.
 */
static bool
may_call_nextval(SlEntry *entry)
{
	Oid user = GetUserId();

	if (entry->user != user &&
		pg_class_aclcheck(entry->relid, user, ACL_USAGE | ACL_UPDATE) ==
			ACLCHECK_OK)
		entry->user = user;
	return entry->user == user;
}

/*
 * Gets a locked entry's method ready to be asked for values.  Returns false if
 * currval could not be kept for them, so that the server must draw.
 */
pg_attribute_hot bool
sl_begin_draw(SlEntry *entry, bool own_statement)
{
	if (entry->slot == NULL || entry->slot_discards != sl_session_discards)
	{
		entry->slot = sl_session_slot(entry->seq);
		entry->slot_discards = sl_session_discards;
	}

	/*
	 * Values that the method has cached must go if the server has drawn from
	 * the sequence since our last draw, or if anybody has called setval.
	 *
	 * The epoch is compared even for an entry that is not active.  A method
	 * that runs SQL can be reset in the middle of a draw, and cache values
	 * after that.
	 */
	if (entry->slot == NULL ||
		(entry->active && entry->slot->value != entry->last) ||
		(entry->epoch.shared && !sl_epoch_is_current(&entry->epoch)))
		sl_state_reset(entry, SEQUENCE_AM_RELEASE);
	if (entry->slot == NULL)
		return false;

	sl_state_activate(entry);
	if (own_statement || entry->armed != sl_arming_key)
	{
		entry->armed = 0;
		sl_sequence_begin(entry->seq);
		if (unlikely(entry->routine->transaction || entry->routine->savepoint))
			sl_events_subscribe(entry);
		if (entry->routine->begin)
			entry->routine->begin(&entry->seq->state);
	}
	return true;
}

/* Like sl_begin_draw, for a draw that the server cannot make in our place */
void
sl_require_draw(SlEntry *entry)
{
	if (!sl_begin_draw(entry, true))
		ereport(
			ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg(
				"cannot use the access method of sequence \"%s\" on this server",
				get_rel_name(entry->relid)),
			errhint("seqlocal.status() says why."));
}

/*
 * nextval with every check made.  Sets *cache to the entry if the statement's
 * further draws may try sl_may_draw on it, and to NULL otherwise.
 */
pg_attribute_hot int64
sl_nextval_checked(void **cache, SlCallSite site)
{
	SlEntry *entry = IsInParallelMode() ? NULL : sl_state_lock(site.relid);
	bool by_hook;
	int64 value;

	*cache = NULL;
	if (entry == NULL || entry->seq == NULL || !is_writable(entry) ||
		(site.check_privilege && !may_call_nextval(entry)))
		return nextval_internal(site.relid, site.check_privilege);
	if (unlikely(!sl_begin_draw(entry, site.own_statement)))
	{
		if (entry->hook->unrouted != NULL)
			entry->hook->unrouted(entry);
		return nextval_internal(site.relid, site.check_privilege);
	}

	/* Each draw that a hook makes has to come this way. */
	by_hook = unlikely(entry->hook->enabled) &&
			  entry->hook->draw(entry, site.call, &value);
	if (!by_hook)
		value = sl_draw(entry);

	/*
	 * Arm the entry, so that the statement's further draws skip the checks.
	 * That would be wrong if an invalidation has arrived since we made them.
	 * It would also be wrong outside a statement, where no end of statement
	 * will come to disarm the entry or to release the page's pin.
	 */
	if (sl_statement == NULL)
		sl_buffer_unpin_all();
	else if (!site.own_statement && entry->active &&
			 entry->state_read == sl_catalog_generation &&
			 sl_session_doubt() == NULL)
	{
		entry->armed = sl_arming_key;
		*cache = by_hook ? NULL : entry;
	}
	return value;
}

static bool
server_accepts_setval(const SlEntry *entry, int64 value)
{
	return is_writable(entry) && value >= entry->seq->state.min &&
		   value <= entry->seq->state.max &&
		   pg_class_aclcheck(entry->relid, GetUserId(), ACL_UPDATE) ==
			   ACLCHECK_OK;
}

/* Lets the method refuse or correct a setval. */
static int64
validate_setval(const SlEntry *entry, int64 value)
{
	SequenceAmState options;
	SequenceAmProposal proposal = {
		.event = SEQUENCE_AM_SETVAL, .options = &options, .position = value};

	if (entry->routine->validate == NULL)
		return value;

	options = entry->seq->state;
	proposal.type = sl_read_options(entry->relid, &options);
	proposal.increment = options.increment;
	entry->routine->validate(&proposal);
	return proposal.position;
}

/* The server's setval runs for every method.  Returns the stored value. */
int64
sl_setval(Oid relid, int64 value, bool is_called)
{
	SlEntry *entry = NULL;
	const SlStore *store = NULL;
	bool locked = false;

	if (!IsInParallelMode())
	{
		entry = sl_state_lock(relid);

		/*
		 * Other backends learn of the setval from the epoch.  Attaching to the
		 * epochs can raise an error, and if that came after the page had
		 * changed, they would keep their old blocks.  So attach first.
		 */
		(void) sl_epochs_available();
	}
	if (entry != NULL && entry->seq != NULL &&
		server_accepts_setval(entry, value))
	{
		value = validate_setval(entry, value);
		store = sl_store_for(entry->routine);
		locked = store != NULL && store->before_setval(entry);
	}

	(void) DirectFunctionCall3(setval3_oid, ObjectIdGetDatum(relid),
							   Int64GetDatum(value), BoolGetDatum(is_called));
	sl_epoch_advance(relid);
	if (store != NULL)
		store->after_setval(entry, locked);
	if (entry == NULL)
		return value;

	entry->armed = 0;
	if (entry->seq != NULL && entry->routine->setval)
	{
		entry->routine->setval(&entry->seq->state, value, is_called);
		sl_sequence_publish(entry->seq);
	}
	return value;
}
