/*-------------------------------------------------------------------------
 *
 * validate.c
 *	  Having a method approve a sequence that has been created or changed
 *
 * The method is asked after the server has carried out the command, so it sees
 * the outcome rather than the syntax.  Its error undoes the command.
 *
 * It may also correct the increment and the position.  Changing a page is not
 * transactional, so where a rollback has to undo that, the sequence must have
 * been given new storage first.
 *
 * Locking: the command has locked the sequence against draws, unless it only
 * concerns a column, and then nothing is read from the page or written to it.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "nodes/makefuncs.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "ddl/columns.h"
#include "ddl/validate.h"
#include "dispatch/state.h"
#include "services/position.h"

/* Tables that this transaction has begun to truncate */
static List *truncated = NIL;

/*
 * Gives a sequence this increment and new storage, which also makes every
 * backend drop the values that the server has cached for it.
 */
void
sl_rewrite_sequence(Oid relid, int64 increment)
{
	AlterSeqStmt *stmt = makeNode(AlterSeqStmt);
	Node *number = (Node *) makeFloat(psprintf(INT64_FORMAT, increment));

	stmt->sequence = makeRangeVar(get_namespace_name(get_rel_namespace(relid)),
								  get_rel_name(relid), -1);
	stmt->options = list_make1(makeDefElem("increment", number, -1));
	(void) AlterSequence(NULL, stmt);
	CommandCounterIncrement();
}

static void
propose_columns(SequenceAmProposal *proposal)
{
	List *fed = sl_columns_fed_by(proposal->options->relid);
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
}

static void
store_corrections(SlSequence *seq, SlPosition position,
				  const SequenceAmProposal *proposal)
{
	Oid relid = seq->state.relid;

	if (proposal->position < seq->state.min ||
		proposal->position > seq->state.max)
		elog(ERROR, "access method proposed a position out of bounds");

	if (proposal->increment != seq->state.increment)
	{
		sl_rewrite_sequence(relid, proposal->increment);
		(void) sl_sequence_read(seq, relid);
	}
	if (proposal->position != position.last_value)
	{
		position.last_value = proposal->position;
		sl_position_set(seq, position);
	}
}

/* The routine is NULL for builtin. */
void
sl_validate_with(const SequenceAmRoutine *routine, Oid relid,
				 SequenceAmEvent event)
{
	SlSequence seq = {0};
	SequenceAmProposal proposal = {.event = event, .options = &seq.state};
	SlPosition position = {0};
	bool may_correct = event != SEQUENCE_AM_COLUMN;

	if (routine == NULL || routine->validate == NULL || IsBinaryUpgrade)
		return;

	proposal.type = sl_read_options(relid, &seq.state);
	if (!OidIsValid(proposal.type) ||
		(may_correct && !sl_sequence_read(&seq, relid)))
		return;
	if (may_correct)
		position = sl_position_read(&seq);

	proposal.increment = seq.state.increment;
	proposal.position = position.last_value;
	propose_columns(&proposal);
	routine->validate(&proposal);
	if (may_correct)
		store_corrections(&seq, position, &proposal);
}

/* Asks the method that the sequence has. */
void
sl_validate(Oid relid, SequenceAmEvent event)
{
	sl_validate_with(sl_method_routine_if_loadable(sl_sequence_method(relid)),
					 relid, event);
}

static void
validate_all(const List *sequences)
{
	ListCell *cell;

	foreach(cell, sequences)
		sl_validate(lfirst_oid(cell), SEQUENCE_AM_COLUMN);
}

/*
 * Asks the methods of the sequences that feed a table.  A new bigint column
 * can be no reason to refuse, and passing over those keeps the creation of
 * many partitions from taking quadratic time.
 */
void
sl_validate_columns(Oid table, bool bigint_too)
{
	List *sequences = NIL;
	Relation rel = try_relation_open(table, AccessShareLock);

	if (rel == NULL)
		return;
	for (int i = 0; i < RelationGetNumberOfAttributes(rel); i++)
	{
		Form_pg_attribute column = TupleDescAttr(RelationGetDescr(rel), i);

		if (!column->attisdropped &&
			(bigint_too || column->atttypid != INT8OID))
			sequences = list_concat_unique_oid(
				sequences, sl_sequences_feeding(table, column->attnum));
	}
	relation_close(rel, AccessShareLock);
	validate_all(sequences);
}

/* Asks the methods of the sequences that a domain's default draws from. */
void
sl_validate_domain(Oid domain)
{
	validate_all(sl_sequences_of_domain(domain));
}

/* Replication truncates without a command, so commit is the last occasion. */
static void
transaction_event(XactEvent event, void *arg)
{
	if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
		sl_validate_restarted();
	truncated = NIL;
}

/* To be called for each table of a TRUNCATE, before its sequences restart */
void
sl_note_truncate(Oid table)
{
	static bool registered = false;
	MemoryContext caller;

	if (!sl_extension_installed())
		return;
	if (!registered)
		RegisterXactCallback(transaction_event, NULL);
	registered = true;

	caller = MemoryContextSwitchTo(TopTransactionContext);
	truncated = lappend_oid(truncated, table);
	MemoryContextSwitchTo(caller);
}

/* RESTART IDENTITY leaves a sequence with this lock, and with new storage. */
static bool
was_restarted(Oid relid)
{
	Relation rel;
	bool restarted;

	if (!sl_holds_lock(relid, AccessExclusiveLock, false))
		return false;
	rel = relation_open(relid, NoLock);
	restarted = sl_has_new_storage(rel);
	relation_close(rel, NoLock);
	return restarted;
}

/* Asks the methods of the sequences that TRUNCATE has restarted. */
void
sl_validate_restarted(void)
{
	List *tables = truncated;
	ListCell *table;

	truncated = NIL;
	foreach(table, tables)
	{
		ListCell *cell;

		foreach(cell, getOwnedSequences(lfirst_oid(table)))
		{
			if (was_restarted(lfirst_oid(cell)))
				sl_validate(lfirst_oid(cell), SEQUENCE_AM_ALTER);
		}
	}
	list_free(tables);
}
