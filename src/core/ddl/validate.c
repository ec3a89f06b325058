/*-------------------------------------------------------------------------
 *
 * validate.c
 *	  Having a method approve a sequence that has been created or changed
 *
 * The method is asked after the server has carried out the command, so it sees
 * the outcome rather than the syntax.  Its error undoes the command.
 *
 * It may also correct the increment and the position.  Changing a page is not
 * transactional, so the sequence is given new storage first, which a rollback
 * discards.
 *
 * Locking: the command has locked the sequence against draws, unless it only
 * concerns a column, and then nothing is read from the page or written to it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"

#include "core/columns/defaults.h"
#include "core/columns/feeds.h"
#include "core/ddl/validate.h"
#include "core/dispatch/registry.h"
#include "core/dispatch/store.h"
#include "core/page/position.h"

/* An option of ALTER SEQUENCE, whose number may be beyond an integer */
DefElem *
sl_sequence_option(char *name, int64 value)
{
	return makeDefElem(name, (Node *) makeFloat(psprintf(INT64_FORMAT, value)),
					   -1);
}

/* Alters a sequence, unseen by utility hooks and event triggers. */
void
sl_alter_sequence(Oid relid, List *options)
{
	AlterSeqStmt *stmt = makeNode(AlterSeqStmt);

	stmt->sequence = makeRangeVar(get_namespace_name(get_rel_namespace(relid)),
								  get_rel_name(relid), -1);
	stmt->options = options;
	(void) AlterSequence(NULL, stmt);
	CommandCounterIncrement();
}

/*
 * Gives a sequence this increment and new storage, which also makes every
 * backend drop the values that the server has cached for it.
 */
void
sl_rewrite_sequence(Oid relid, int64 increment)
{
	sl_alter_sequence(relid,
					  list_make1(sl_sequence_option("increment", increment)));
}

/*
 * Shows a method a proposal, with those of the columns that hold its values.
 */
static void
ask(const SequenceAmRoutine *routine, SequenceAmProposal *proposal,
	const List *fed)
{
	const SequenceAmColumn **columns =
		palloc(list_length(fed) * sizeof(*columns));
	ListCell *cell;

	foreach(cell, fed)
	{
		const SlColumn *one = lfirst(cell);

		if (one->link != SL_DERIVED)
			columns[proposal->ncolumns++] = &one->column;
	}
	proposal->columns = columns;
	proposal->increment = proposal->options->increment;
	routine->validate(proposal);
}

/* Would a rollback of the current subtransaction discard the storage? */
static bool
storage_is_new(Oid relid)
{
	Relation rel = relation_open(relid, NoLock);
	SubTransactionId current = GetCurrentSubTransactionId();
	bool is_new =
		rel->rd_createSubid == current || sl_storage_subid(rel) == current;

	relation_close(rel, NoLock);
	return is_new;
}

/* Stores the increment and the position, where the method changed them. */
static void
store_corrections(SlSequence *seq, SlPosition position,
				  const SequenceAmProposal *proposal)
{
	Oid relid = seq->state.relid;
	bool moves = proposal->position != position.last_value;

	if (proposal->position < seq->state.min ||
		proposal->position > seq->state.max)
		elog(ERROR, "access method proposed a position out of bounds");

	if (moves && !storage_is_new(relid))
	{
		sl_rewrite_sequence(relid, seq->state.increment);
		(void) sl_sequence_read(seq, relid);
	}
	if (moves)
		sl_position_set(seq,
						(SlPosition){proposal->position, position.is_called});

	/*
	 * A crash takes an unlogged sequence back to where it was last rewritten.
	 */
	if (proposal->increment != seq->state.increment ||
		(moves && seq->persistence == RELPERSISTENCE_UNLOGGED))
		sl_rewrite_sequence(relid, proposal->increment);
}

static bool
has_validate(const SequenceAmRoutine *routine)
{
	return routine != NULL && routine->validate != NULL && !IsBinaryUpgrade;
}

/* Returns NULL unless the sequence's method has a validate callback. */
const SequenceAmRoutine *
sl_validator_of(Oid relid)
{
	const SequenceAmRoutine *routine =
		sl_method_routine_if_usable(sl_sequence_method(relid));

	return has_validate(routine) ? routine : NULL;
}

/* Asks a method, which may be NULL, about a sequence and all its columns. */
void
sl_validate(const SequenceAmRoutine *routine, Oid relid, SequenceAmEvent event)
{
	SlSequence seq = {0};
	SequenceAmProposal proposal = {.event = event, .options = &seq.state};
	SlPosition position;

	if (!has_validate(routine) || !sl_sequence_read(&seq, relid))
		return;
	position = sl_position_read(&seq);
	proposal.type = sl_read_options(relid, &seq.state);
	proposal.position = position.last_value;
	ask(routine, &proposal, sl_columns_fed_by(relid));
	store_corrections(&seq, position, &proposal);
}

/*
 * Asks the method if this is a sequence that TRUNCATE has just restarted,
 * which leaves it with this lock and with new storage.
 */
void
sl_validate_if_restarted(Oid relid)
{
	if (sl_holds_lock(relid, AccessExclusiveLock, false) &&
		get_rel_relkind(relid) == RELKIND_SEQUENCE && storage_is_new(relid))
	{
		sl_validate(sl_validator_of(relid), relid, SEQUENCE_AM_ALTER);
		sl_after_alter(relid, true);
	}
}

/* Asks a sequence's method about columns that have changed. */
static void
validate_feed(SlFeed feed)
{
	const SequenceAmRoutine *routine = sl_validator_of(feed.sequence);
	SequenceAmState options = {0};
	SequenceAmProposal proposal = {
		.event = SEQUENCE_AM_COLUMN,
		.options = &options,
		.type = sl_read_options(feed.sequence, &options)};

	if (routine != NULL && OidIsValid(proposal.type))
		ask(routine, &proposal, feed.columns);
	if (sl_store_for(routine) != NULL)
		sl_store_for(routine)->validate_columns(feed.sequence, feed.columns);
}

static bool
is_validated(Oid sequence)
{
	return sl_validator_of(sequence) != NULL;
}

/* Asks the methods of the sequences that feed a list of SlColumnId. */
void
sl_validate_columns(const List *ids)
{
	ListCell *cell;

	foreach(cell, sl_feeds_into(ids, is_validated))
		validate_feed(*(SlFeed *) lfirst(cell));
}

/* Asks the methods of the sequences that a domain's default draws from. */
void
sl_validate_domain(Oid domain)
{
	ListCell *cell;

	foreach(cell, sl_sequences_of_domain(domain))
	{
		Oid sequence = lfirst_oid(cell);

		if (is_validated(sequence))
			validate_feed((SlFeed){sequence, sl_columns_fed_by(sequence)});
	}
}
