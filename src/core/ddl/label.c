/*-------------------------------------------------------------------------
 *
 * label.c
 *	  Recording a sequence's access method
 *
 * The method is the sequence's security label, because pg_dump carries that,
 * even for identity columns, and DROP removes it.  A builtin sequence has
 * none, so that its dump can be restored anywhere.
 *
 * A column can have a label too, which tells other servers its sequence's
 * method; see features/citus.  Here it is only accepted, so that a dump loads
 * anywhere, and removed with the extension.
 *
 * Locking: a switch of one sequence waits for its users, as any ALTER SEQUENCE
 * does.  A switch of many cannot, since under steady load they are never all
 * free at once.  Nor does it need to: values stay unique, and setval is heard,
 * while backends disagree about the method.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_seclabel.h"
#include "commands/seclabel.h"
#include "miscadmin.h"
#include "storage/lmgr.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "core/ddl/label.h"
#include "core/ddl/validate.h"
#include "core/dispatch/cluster.h"
#include "core/dispatch/shared_labels.h"
#include "core/dispatch/state.h"
#include "core/dispatch/store.h"
#include "lib/lock.h"

/* Might this be a restore?  Dumps turn this off, and so do some migrations. */
bool
sl_is_restoring(void)
{
	return !check_function_bodies;
}

/* Raises an error unless the method can be used.  This takes no lock. */
void
sl_check_method(const char *method)
{
	if (!sl_extension_installed())
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("sequence access methods are not installed in this "
					   "database"),
				errhint("Run CREATE EXTENSION seqlocal."));
	if (!sl_method_exists(method))
		ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
				errmsg("sequence access method \"%s\" does not exist", method),
				errhint(SL_LIST_METHODS_HINT " ALTER EXTENSION seqlocal "
											 "UPDATE may add more."));

	/* Better to hear of a broken handler now than at the first nextval */
	(void) sl_method_routine(method);
}

/*
 * Like sl_check_method, but also keeps the method from being dropped before a
 * new label is visible.  Call this before locking a sequence, which is the
 * order that a drop takes the two locks in.
 */
void
sl_require_method(const char *method)
{
	Oid handler = sl_find_handler(method);

	if (OidIsValid(handler))
		LockDatabaseObject(ProcedureRelationId, handler, 0, AccessShareLock);
	sl_check_method(method);
}

/* Enough by itself only for a sequence that nobody has used yet */
void
sl_write_label(Oid relid, const char *method)
{
	ObjectAddress address;

	sl_label_will_change(relid);
	ObjectAddressSet(address, RelationRelationId, relid);
	SetSecurityLabel(&address, SL_NAME,
					 strcmp(method, SL_BUILTIN) == 0 ? NULL : method);
}

static SequenceAmState
options_of(Oid relid)
{
	SequenceAmState options;

	if (!OidIsValid(sl_read_options(relid, &options)))
		elog(ERROR, "cache lookup failed for sequence %u", relid);
	return options;
}

static bool
may_correct(const SequenceAmRoutine *routine)
{
	return routine != NULL && routine->validate != NULL;
}

/*
 * Does a switch give the sequence new storage, and so need SL_ALTER_LOCK?  It
 * does if backends may hold values that the server has cached for them, and if
 * the new method may correct the position, which a rollback must undo.  And it
 * does if either method has a store, which cannot share the page with another
 * method.
 *
 * A caller that has yet to lock the sequence may ask too, so it may be gone.
 */
bool
sl_switch_needs_alter(Oid relid, const SequenceAmRoutine *routine)
{
	SequenceAmState options;

	return may_correct(routine) || sl_store_for(routine) ||
		   sl_store_in_use(relid) ||
		   (OidIsValid(sl_read_options(relid, &options)) && options.cache > 1);
}

/* Tells a sequence's method that the sequence is leaving it. */
void
sl_call_drop_callback(Oid relid)
{
	const SequenceAmRoutine *routine =
		sl_method_routine_if_usable(sl_sequence_method(relid));

	if (routine != NULL && routine->drop != NULL)
		routine->drop(relid);
}

static bool
is_temporary(Oid relid)
{
	return isAnyTempNamespace(get_rel_namespace(relid));
}

/* Does all that a switch needs but to write the label. */
static void
prepare_switch(Oid relid, const char *method, bool by_label)
{
	const SequenceAmRoutine *routine = sl_method_routine(method);
	const SlStore *store = sl_store_for(routine);
	bool differs = strcmp(sl_sequence_method(relid), method) != 0;

	/* A prepared transaction must not keep a temporary sequence locked. */
	if (is_temporary(relid))
		MyXactFlags |= XACT_FLAGS_ACCESSEDTEMPNAMESPACE;

	sl_release(relid);
	if (sl_cluster != NULL)
		sl_cluster->before_switch(relid, method);
	sl_before_alter(relid);
	if ((differs || may_correct(routine)) &&
		sl_switch_needs_alter(relid, routine))
		sl_rewrite_sequence(relid, options_of(relid).increment);
	sl_validate(routine, relid, SEQUENCE_AM_SWITCH);
	if (differs)
		sl_call_drop_callback(relid);
	else
		sl_after_alter(relid, false);
	if (store != NULL)
		store->attach(relid, by_label, !differs);

	/* This makes all backends look at the label again. */
	CacheInvalidateRelcacheByRelid(relid);
}

/* The caller has checked ownership and the method, and holds the lock. */
void
sl_switch_method(Oid relid, const char *method)
{
	prepare_switch(relid, method, false);
	sl_write_label(relid, method);
	CommandCounterIncrement();
	InvokeObjectPostAlterHook(RelationRelationId, relid, 0);
}

/* SECURITY LABEL is how a restore sets the method. */
static void
check_label(const ObjectAddress *address, const char *label)
{
	Oid relid = address->objectId;

	if (address->classId == RelationRelationId && address->objectSubId > 0)
	{
		CacheInvalidateRelcacheByRelid(relid);
		return;
	}
	if (address->classId != RelationRelationId ||
		get_rel_relkind(relid) != RELKIND_SEQUENCE)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("only sequences can have a security label for \"%s\"",
					   SL_NAME));
	if (IsBinaryUpgrade)
		return;

	/* A dump of one table does not include the extension. */
	if (label != NULL && sl_extension_installed())
		sl_require_method(label);

	LockRelationOid(relid, SL_ALTER_LOCK);
	prepare_switch(relid, label ? label : SL_BUILTIN, true);
	sl_label_will_change(relid);
}

static bool
column_equals(HeapTuple tuple, Relation catalog, int attnum, const char *word)
{
	bool isnull;
	Datum datum =
		heap_getattr(tuple, attnum, RelationGetDescr(catalog), &isnull);

	return strcmp(TextDatumGetCString(datum), word) == 0;
}

/*
 * Returns the addresses of our labels, or of those that name one method.
 *
 * Temporary objects are left out.  Their labels are never dumped and go with
 * them, and a session could not exit while we held one.
 */
static List *
labelled_objects(const char *method)
{
	Relation catalog = table_open(SecLabelRelationId, AccessShareLock);
	SysScanDesc scan =
		systable_beginscan(catalog, InvalidOid, false, NULL, 0, NULL);
	List *addresses = NIL;
	HeapTuple tuple;

	while (HeapTupleIsValid(tuple = systable_getnext(scan)))
	{
		const FormData_pg_seclabel *row =
			(FormData_pg_seclabel *) GETSTRUCT(tuple);

		if (column_equals(tuple, catalog, Anum_pg_seclabel_provider,
						  SL_NAME) &&
			(method == NULL ||
			 column_equals(tuple, catalog, Anum_pg_seclabel_label, method)) &&
			!is_temporary(row->objoid))
		{
			ObjectAddress *address = palloc(sizeof(ObjectAddress));

			*address =
				(ObjectAddress){row->classoid, row->objoid, row->objsubid};
			addresses = lappend(addresses, address);
		}
	}
	systable_endscan(scan);
	table_close(catalog, AccessShareLock);
	return addresses;
}

/*
 * Makes the sequences of a method, or of all if NULL, builtin again, while its
 * handler is being dropped.  That drop makes every backend look at all labels
 * again.  An invalidation for each sequence would take quadratic time, since
 * the server compares each with those that it has queued.
 */
void
sl_remove_labels(const char *method)
{
	List *all = labelled_objects(NULL);
	List *addresses = method ? labelled_objects(method) : all;
	List *locked = NIL;
	ListCell *cell;

	/*
	 * One command may drop several handlers.  We lock the objects of every
	 * method at the first, so as not to wait at the next while holding these.
	 */
	foreach(cell, all)
		locked =
			lappend_oid(locked, ((ObjectAddress *) lfirst(cell))->objectId);
	list_sort(locked, list_oid_cmp);
	list_deduplicate_oid(locked);
	sl_lock_labels(locked);
	sl_release_all();
	foreach(cell, addresses)
	{
		const ObjectAddress *address = lfirst(cell);

		CHECK_FOR_INTERRUPTS();
		if (address->objectSubId > 0)
			SetSecurityLabel(address, SL_NAME, NULL);
		else if (get_rel_relkind(address->objectId) == RELKIND_SEQUENCE)
		{
			if (sl_cluster != NULL)
				sl_cluster->before_switch(address->objectId, SL_BUILTIN);
			sl_detach_from_store(address->objectId);
			sl_write_label(address->objectId, SL_BUILTIN);
		}
	}

	/* Another handler of the same extension must find these gone. */
	CommandCounterIncrement();
}

void
sl_label_init(void)
{
	register_label_provider(SL_NAME, check_label);
}
