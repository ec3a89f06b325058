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
	return likely(!XactReadOnly) ||
		   entry->seq->persistence == RELPERSISTENCE_TEMP;
}

/*
 * Has the current role the privilege for nextval?  A yes is remembered in the
 * entry until the catalogs change.
 */
static inline bool
may_call_nextval(SlEntry *entry)
{
	Oid user = GetUserId();

	if (unlikely(entry->user != user) &&
		pg_class_aclcheck(entry->relid, user, ACL_USAGE | ACL_UPDATE) ==
			ACLCHECK_OK)
		entry->user = user;
	return entry->user == user;
}

/*
 * Finds the entry's slot, releases cached values that may no longer be served,
 * and makes the entry active.  Returns false if there is no slot.
 */
static pg_attribute_cold pg_noinline bool
renew(SlEntry *entry)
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

	if (!entry->active)
		sl_state_activate(entry);
	return true;
}

/* Is everything as our last draw left it, so that renew has nothing to do? */
static inline bool
is_as_left(const SlEntry *entry)
{
	return entry->active && entry->slot != NULL &&
		   entry->slot_discards == sl_session_discards &&
		   entry->slot->value == entry->last &&
		   sl_epoch_is_current(&entry->epoch);
}

/* The body of sl_begin_draw, of which sl_nextval_checked has its own copy */
static pg_attribute_always_inline bool
begin_draw(SlEntry *entry, bool own_statement)
{
	if (unlikely(!is_as_left(entry)) && !renew(entry))
		return false;

	if (likely(entry->armed != sl_arming_key) || own_statement)
	{
		entry->armed = 0;
		sl_sequence_begin(entry->seq);
		if (unlikely(entry->routine->transaction) ||
			unlikely(entry->routine->savepoint))
			sl_events_subscribe(entry);
		if (entry->routine->begin)
			entry->routine->begin(&entry->seq->state);
	}
	return true;
}

/*
 * Gets a locked entry's method ready to be asked for values.  Returns false if
 * currval could not be kept for them, so that the server must draw.
 */
bool
sl_begin_draw(SlEntry *entry, bool own_statement)
{
	return begin_draw(entry, own_statement);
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

/* A draw for which currval cannot be kept */
static pg_attribute_cold pg_noinline int64
leave_to_server(SlEntry *entry, Oid relid, bool check_privilege)
{
	if (entry->hook->unrouted != NULL)
		entry->hook->unrouted(entry);
	return nextval_internal(relid, check_privilege);
}

/*
 * Arms an entry after a draw, so that the statement's further draws skip the
 * checks, and returns whether it has.
 *
 * That would be wrong if an invalidation has arrived since we made them.  It
 * would also be wrong outside a statement, where no end of statement will come
 * to disarm the entry or to release the page's pin.
 */
static pg_attribute_always_inline bool
arm(SlEntry *entry, bool own_statement)
{
	if (unlikely(sl_statement == NULL))
	{
		sl_buffer_unpin_all();
		return false;
	}
	if (unlikely(own_statement) || unlikely(!entry->active) ||
		unlikely(entry->state_read != sl_catalog_generation) ||
		unlikely(sl_session_doubt() != NULL))
		return false;
	entry->armed = sl_arming_key;
	return true;
}

/* Each draw that a hook makes has to pass every check, so none is cached. */
static pg_noinline int64
draw_with_hook(SlEntry *entry, FmgrInfo *site, bool own_statement)
{
	int64 value;
	bool by_hook = entry->hook->draw(entry, site->fn_expr, &value);

	if (!by_hook)
		value = sl_draw(entry);
	if (arm(entry, own_statement) && !by_hook)
		site->fn_extra = entry;
	return value;
}

/*
 * nextval with every check made.  Sets the call site's fn_extra to the entry
 * if the statement's further draws may try sl_may_draw on it, and to NULL
 * otherwise.  check_privilege is false for an identity column's default, and
 * own_statement is true if each evaluation is a statement of its own.
 *
 * This is the only draw of most statements, whose cost lies less in the
 * instructions than in fetching them.  So the usual way through is one
 * straight run of code, and whatever is rare is done in other functions.
 */
pg_attribute_hot int64
sl_nextval_checked(FmgrInfo *site, Oid relid, bool check_privilege,
				   bool own_statement)
{
	SlEntry *entry;
	int64 value;

	site->fn_extra = NULL;
	if (unlikely(IsInParallelMode()))
		return nextval_internal(relid, check_privilege);
	entry = sl_state_lock(relid);
	if (unlikely(entry->seq == NULL) || unlikely(!is_writable(entry)) ||
		(check_privilege && unlikely(!may_call_nextval(entry))))
		return nextval_internal(relid, check_privilege);
	if (!begin_draw(entry, own_statement))
		return leave_to_server(entry, relid, check_privilege);
	if (unlikely(entry->hook->enabled))
		return draw_with_hook(entry, site, own_statement);

	value = sl_draw(entry);
	if (arm(entry, own_statement))
		site->fn_extra = entry;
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
