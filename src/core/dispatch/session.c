/*-------------------------------------------------------------------------
 *
 * session.c
 *	  Writing drawn values into the server's own currval and lastval
 *
 * The server answers currval and lastval from memory that is private to its
 * sequence.c: a hash table with a slot for each sequence that the session has
 * touched, and a pointer to the slot that was drawn from last.  Any caller can
 * reach those answers without our knowledge, so the only way to keep them
 * right is to store our values there.  For that, this file and
 * syntax/redirect.c, and no others, step outside the extension API.  This one
 * changes only data, and only to what the server's nextval would have stored.
 *
 * The table is found by the name of its memory context.  Before we write to a
 * slot, we check that the slots have the size that we expect, and that one
 * which the server has just filled holds what we expect where we expect it.
 * On any doubt we stop, and the server serves every sequence itself.
 *
 * To move the pointer, we "announce" a value: we put it into the slot as a
 * cache of one, and have the server's nextval take it from there.  That is too
 * slow for every value, and yet it is needed for every value, because C code
 * may draw from another sequence between any two of ours.  So a session that
 * has announced a few values looks for the pointer among the server's
 * variables, and from then on sets it directly.  It tells later sessions where
 * it is, and those need only check that their first value has moved it.
 *
 * This mirrors private parts of commands/sequence.c.  On a new major version,
 * compare the struct in session.h, the table's name and key in
 * create_seq_hashtable, what init_sequence does to a slot, and how
 * nextval_internal serves a cached value and sets last_used_seq.  Check too
 * that pg_sequence_last_value still makes a slot, and that
 * utils/hash/dynahash.c still stores a table's name with it and uses that to
 * identify its memory context.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include <inttypes.h>
#ifdef __ELF__
#include <link.h>
#endif

#include "catalog/pg_authid.h"
#include "storage/lmgr.h"
#include "utils/fmgrprotos.h"
#include "utils/hsearch.h"
#include "utils/memutils.h"

#include "core/dispatch/session.h"
#include "core/dispatch/statement.h"
#include "lib/shmem.h"

#define TABLE_NAME "Sequence values"

/* Looking for the pointer costs about as much as this many announcements. */
#define ANNOUNCEMENTS_BEFORE_SEARCH 64

/* An OID, padded in case the table's keys turn out to be longer */
typedef struct PaddedKey
{
	Oid relid;
	Oid padding[15];
} PaddedKey;

/* A search among the server's variables for pointers to slots */
typedef struct Search
{
	uintptr_t lowest;
	uintptr_t span;
	int matches;
	SlSessionSlot **found;
} Search;

SlSessionSlot **sl_lastval_variable = NULL;
uint64 sl_session_discards = 0;
const char *sl_reason_for_doubt = NULL;

static void
init_distance(void *distance)
{
	pg_atomic_init_u64(distance, 0);
}

/*
 * How far the server's pointer lies from its variable MyProc, or 0 if unknown
 */
static SlSharedArray shared_distance = {
	.name = "seqlocal lastval",
	.element_size = sizeof(pg_atomic_uint64),
	.preloaded_length = 1,
	.init_element = init_distance,
};

/* NULL until it has been checked, and again after DISCARD */
static HTAB *table = NULL;

static uint64 announcements = 0;

/*
 * Has the server make a sequence's slot, and the table if need be.
 *
 * Only pg_sequence_last_value does so without drawing.  Before version 18 it
 * insists on a privilege that an identity column's users lack, so for them we
 * call it as pg_read_all_data.  Its result is not used, so they learn nothing
 * from that.
 */
static void
make_slot(Oid relid)
{
	Oid user;
	int context;
	LOCAL_FCINFO(call, 1);

	GetUserIdAndSecContext(&user, &context);
	if (pg_class_aclcheck(relid, user, ACL_SELECT | ACL_USAGE) != ACLCHECK_OK)
		SetUserIdAndSecContext(ROLE_PG_READ_ALL_DATA,
							   context | SECURITY_LOCAL_USERID_CHANGE);
	InitFunctionCallInfoData(*call, NULL, 1, InvalidOid, NULL, NULL);
	call->args[0] = (NullableDatum){.value = ObjectIdGetDatum(relid)};
	(void) pg_sequence_last_value(call);
	SetUserIdAndSecContext(user, context);
}

/* The context of the only hash table with that name, or NULL */
static MemoryContext
find_context(const char *name)
{
	MemoryContext found = NULL;

	for (MemoryContext child = TopMemoryContext->firstchild; child != NULL;
		 child = child->nextchild)
	{
		if (child->ident == NULL || strcmp(child->name, "dynahash") != 0 ||
			strcmp(child->ident, name) != 0)
			continue;
		if (found != NULL)
			return NULL;
		found = child;
	}
	return found;
}

/*
 * A hash table's name is stored in the same allocation as the table, and its
 * memory context's identifier points at that name.  So the context leads to
 * the table, given the distance between table and name.  That distance is
 * private to the server, so we measure it on a table of our own.  Returns 0 if
 * that table is not laid out in this way.
 */
static Size
name_offset(void)
{
	static Size offset = 0;

	if (offset == 0)
	{
		const char *name = "seqlocal specimen";
		HASHCTL control = {.keysize = sizeof(Oid), .entrysize = sizeof(Oid)};
		HTAB *own = hash_create(name, 1, &control, HASH_ELEM | HASH_BLOBS);
		MemoryContext context = find_context(name);

		if (context != NULL && GetMemoryChunkContext(own) == context &&
			(uintptr_t) context->ident - (uintptr_t) own <
				GetMemoryChunkSpace(own))
			offset = (uintptr_t) context->ident - (uintptr_t) own;
		hash_destroy(own);
	}
	return offset;
}

/* The postmaster does once what would be the same in each of its backends. */
void
sl_session_init(void)
{
	sl_shmem_register(&shared_distance);
	(void) name_offset();
}

/*
 * Are the table's slots as large as SlSessionSlot?  The table does not tell,
 * so we measure the distance between new ones.
 *
 * It hands out slots that lie side by side, except where it starts on a new
 * batch.  So of three, at least two are neighbors.  They are made for OIDs
 * that the table does not have, and removed again unread and unwritten.
 */
static bool
slots_have_our_size(HTAB *candidate)
{
	intptr_t stride =
		MAXALIGN(sizeof(HASHELEMENT)) + MAXALIGN(sizeof(SlSessionSlot));
	PaddedKey keys[3] = {0};
	intptr_t slots[3];
	Oid unused = InvalidOid;

	for (int i = 0; i < lengthof(keys); i++)
	{
		bool found;

		do
		{
			keys[i].relid = unused++;
			slots[i] = (intptr_t) hash_search(candidate, &keys[i], HASH_ENTER,
											  &found);
		} while (found);
	}
	for (int i = lengthof(keys) - 1; i >= 0; i--)
		(void) hash_search(candidate, &keys[i], HASH_REMOVE, NULL);

	return imaxabs(slots[0] - slots[1]) == stride ||
		   imaxabs(slots[1] - slots[2]) == stride;
}

/* Is this what the server leaves in a slot when it has opened a sequence? */
static bool
looks_just_opened(const SlSessionSlot *slot, const SlSequence *seq)
{
	uint8 has_value = *(const uint8 *) &slot->has_value;

	return slot->relid == seq->state.relid &&
		   slot->storage == sl_locator_number(seq->locator) &&
		   slot->locked_in == MyLocalXid && has_value <= 1 &&
		   (has_value || (slot->value == 0 && slot->cache_end == 0));
}

/* The server destroys the table at DISCARD, and our slots with it. */
static void
forget_table(void *arg)
{
	table = NULL;
	sl_session_discards++;
	sl_disarm_all();
}

/* Sets "table", or returns the reason not to. */
static const char *
find_table(const SlSequence *seq)
{
	static MemoryContextCallback callback = {.func = forget_table};
	Size offset = name_offset();
	MemoryContext context = find_context(TABLE_NAME);
	PaddedKey key = {.relid = seq->state.relid};
	const SlSessionSlot *slot;
	HTAB *candidate;

	if (offset == 0 || context == NULL)
		return "its table of current values cannot be identified";

	candidate = (HTAB *) (unconstify(char *, context->ident) - offset);
	slot = hash_search(candidate, &key, HASH_FIND, NULL);
	if (slot == NULL || !slots_have_our_size(candidate) ||
		!looks_just_opened(slot, seq))
		return "its table of current values has an unexpected layout";

	MemoryContextRegisterResetCallback(context, &callback);
	table = candidate;
	return NULL;
}

/* Makes a sequence's slot, and finds the table if need be.  NULL on doubt. */
static pg_noinline SlSessionSlot *
first_slot(const SlSequence *seq)
{
	if (sl_reason_for_doubt != NULL)
		return NULL;
	make_slot(seq->state.relid);
	if (table == NULL && (sl_reason_for_doubt = find_table(seq)) != NULL)
		return NULL;
	return hash_search(table, &seq->state.relid, HASH_FIND, NULL);
}

/*
 * Returns the slot of a sequence that the caller has locked and read, or NULL
 * if there is doubt.  It is good until sl_session_discards advances, or the
 * sequence is read again.
 */
SlSessionSlot *
sl_session_slot(const SlSequence *seq)
{
	Oid storage = sl_locator_number(seq->locator);
	SlSessionSlot *slot = NULL;

	if (table != NULL)
		slot = hash_search(table, &seq->state.relid, HASH_FIND, NULL);
	if (slot == NULL && (slot = first_slot(seq)) == NULL)
		return NULL;

	/*
	 * When a sequence has new storage, the server's nextval empties the slot's
	 * cache before it looks there.  A value that we announce would be lost
	 * with it, so we bring the slot up to date first.
	 */
	if (slot->storage != storage)
	{
		slot->storage = storage;
		slot->cache_end = slot->value;
	}
	return slot;
}

/*
 * The server keeps the lock that it took to make a slot until the transaction
 * ends.  This gives it up early, for a caller that has not used the sequence.
 */
void
sl_session_unlock(SlSessionSlot *slot)
{
	ResourceOwner owner = CurrentResourceOwner;

	if (slot->locked_in != MyLocalXid)
		return;
	slot->locked_in = InvalidLocalTransactionId;
	CurrentResourceOwner = TopTransactionResourceOwner;
	UnlockRelationOid(slot->relid, RowExclusiveLock);
	CurrentResourceOwner = owner;
}

/* Where the server's pointer to the slot of lastval may be */
static SlSessionSlot **
told_variable(void)
{
	pg_atomic_uint64 *shared = shared_distance.elements;
	uintptr_t distance = shared ? pg_atomic_read_u64(shared) : 0;

	return distance ? (SlSessionSlot **) ((uintptr_t) &MyProc + distance) :
					  NULL;
}

#ifdef __ELF__
static bool
is_slot(const SlSessionSlot *address)
{
	const SlSessionSlot *slot;
	HASH_SEQ_STATUS all;
	bool found = false;

	hash_seq_init(&all, table);
	while ((slot = hash_seq_search(&all)) != NULL)
		found |= slot == address;
	return found;
}

/*
 * Looks through the variables that start out as zero, in the part of memory
 * that holds the server's, for those that point at a slot.
 */
static sl_no_sanitize_address int
search_variables(struct dl_phdr_info *object, size_t size, void *arg)
{
	Search *search = arg;

	for (int i = 0; i < object->dlpi_phnum; i++)
	{
		const ElfW(Phdr) *segment = &object->dlpi_phdr[i];
		uintptr_t base = object->dlpi_addr + segment->p_vaddr;
		uintptr_t start = TYPEALIGN(sizeof(void *), base + segment->p_filesz);
		uintptr_t end = base + segment->p_memsz;

		if (segment->p_type != PT_LOAD || (uintptr_t) &MyProc < start ||
			(uintptr_t) &MyProc >= end)
			continue;
		for (SlSessionSlot **word = (SlSessionSlot **) start;
			 (uintptr_t) (word + 1) <= end; word++)
		{
			if ((uintptr_t) *word - search->lowest <= search->span &&
				is_slot(*word))
			{
				search->found = word;
				search->matches++;
			}
		}
		return 1;
	}
	return 0;
}
#endif

/* Counts the variables that point at any slot from "lowest" to "highest". */
static Search
search_for(const SlSessionSlot *lowest, const SlSessionSlot *highest)
{
	Search search = {(uintptr_t) lowest,
					 (uintptr_t) highest - (uintptr_t) lowest};

#ifdef __ELF__
	(void) dl_iterate_phdr(search_variables, &search);
#endif
	return search;
}

/*
 * We have just announced a value of this slot, so the server's pointer points
 * at it.  We look for that pointer once, when enough values have been
 * announced to make it worthwhile.  If the search finds nothing, or several,
 * every value goes on being announced.
 */
static sl_no_sanitize_address void
count_announcement(SlSessionSlot *slot)
{
	SlSessionSlot **told = told_variable();
	Search search;

	if (told != NULL && *told == slot)
		sl_lastval_variable = told;
	else if (++announcements == ANNOUNCEMENTS_BEFORE_SEARCH &&
			 (search = search_for(slot, slot)).matches == 1)
	{
		sl_lastval_variable = search.found;
		if (shared_distance.elements != NULL)
			pg_atomic_write_u64(shared_distance.elements,
								(uintptr_t) search.found -
									(uintptr_t) &MyProc);
	}
}

/*
 * Finds lastval's slot before we know the pointer to it, and has the next
 * announcement look for that.  It is the only variable that points at a slot,
 * unless the session has drawn nothing yet.
 */
static sl_no_sanitize_address bool
find_lastval(SlSessionSlot **lastval)
{
	SlSessionSlot **told = told_variable();
	const SlSessionSlot *lowest = NULL;
	const SlSessionSlot *highest = NULL;
	const SlSessionSlot *slot;
	HASH_SEQ_STATUS all;
	Search search;

	if (told != NULL || announcements >= ANNOUNCEMENTS_BEFORE_SEARCH)
	{
		*lastval = told ? *told : NULL;
		return told != NULL;
	}

	announcements = ANNOUNCEMENTS_BEFORE_SEARCH - 1;
	hash_seq_init(&all, table);
	while ((slot = hash_seq_search(&all)) != NULL)
	{
		lowest = lowest ? Min(lowest, slot) : slot;
		highest = Max(highest, slot);
	}
	search = search_for(lowest, highest);
	*lastval = search.found ? *search.found : NULL;
	return search.matches <= 1;
}

/* To be called just before sl_session_record, if that may have to be undone */
void
sl_session_save(SlSessionSlot *slot, SlSessionUndo *undo)
{
	*undo = (SlSessionUndo){slot, sl_session_discards, slot->has_value,
							slot->value, .complete = true};
	if (sl_lastval_variable != NULL)
		undo->lastval = *sl_lastval_variable;
	else
		undo->complete = find_lastval(&undo->lastval);
	if (undo->complete && undo->lastval != NULL)
		undo->last_value = undo->lastval->value;
}

/*
 * To be called when a draw has been undone before a later one, which must not
 * bring its value back if it is undone too.
 */
void
sl_session_skip_draw(SlSessionUndo *later, const SlSessionUndo *undone,
					 int64 value)
{
	if (later->slot == undone->slot && later->value == value)
	{
		later->has_value = undone->has_value;
		later->value = undone->value;
	}
	if (later->lastval == undone->slot && later->last_value == value)
	{
		later->lastval = undone->lastval;
		later->last_value = undone->last_value;
	}
}

/*
 * Makes currval and lastval what they would be had a value not been drawn.  A
 * later draw keeps its effect.  Returns false if that cannot be done.
 */
bool
sl_session_undo(const SlSessionUndo *undo, int64 value)
{
	SlSessionSlot *slot = undo->slot;

	if (!undo->complete || sl_lastval_variable == NULL ||
		undo->discards != sl_session_discards)
		return false;
	if (slot->value == value)
	{
		slot->has_value = undo->has_value;
		slot->value = slot->cache_end = undo->value;
		if (*sl_lastval_variable == slot)
			*sl_lastval_variable = undo->lastval;
	}
	return true;
}

/*
 * The slow way of sl_session_record: puts the value into the slot as a cache
 * of one, and has the server's nextval take it.  The cache is emptied on an
 * error too, or a later call would be handed the value.
 */
int64
sl_session_announce(SlSessionSlot *slot, int64 value)
{
	Oid relid = slot->relid;
	volatile int64 echo = 0;

	slot->increment = value > 0 ? 1 : -1;
	slot->value = value - slot->increment;
	slot->cache_end = value;
	slot->has_value = true;
	PG_TRY();
	{
		echo = nextval_internal(relid, false);
	}
	PG_FINALLY();
	{
		slot->value = slot->cache_end = value;
	}
	PG_END_TRY();

	if (unlikely(echo != value))
	{
		/*
		 * The slot does not work as we think, so what we have written may give
		 * a wrong currval.  Have the server forget all slots: an undefined
		 * currval is an error that the user gets to see.  Our value is not
		 * handed out, and the server draws another.
		 */
		sl_reason_for_doubt =
			"it did not return a value that was put into its cache";
		ResetSequenceCaches();
		return nextval_internal(relid, false);
	}
	count_announcement(slot);
	return value;
}
