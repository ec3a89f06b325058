/*-------------------------------------------------------------------------
 *
 * checks.c
 *	  health's checks for a sequence with counters
 *
 * Rows are read only on request, by audit.c.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_trigger.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "core/columns/plain.h"
#include "features/gapless/audit.h"
#include "features/gapless/checks.h"
#include "features/gapless/counter_rows.h"
#include "features/gapless/counter_table.h"
#include "features/gapless/counters.h"
#include "features/gapless/tables.h"
#include "features/gapless/triggers.h"
#include "lib/catalog.h"

/* So many scopes get a row of their own for each problem. */
#define MAX_REPORTED 10

typedef struct Findings
{
	const SequenceAmCheckup *checkup;
	int64 with_gaps;
	int64 with_repeats;
	int64 unbound;
} Findings;

static void
check_counter_table(const SequenceAmCheckup *checkup)
{
	Oid sequence = checkup->options->relid;

	if (sl_counters_are_missing(sequence))
		checkup->report(
			checkup, "missing_counters",
			psprintf("Table %s is missing. Restore it, or make a new one.",
					 quote_identifier(sl_counter_table_name(sequence))),
			sl_counters_cure(sequence));
}

/* Like the other checks, this locks only what the role may read. */
static void
check_table(const SequenceAmCheckup *checkup, SlBoundColumn *bound)
{
	Relation rel;

	if (!bound->is_shown || bound->column->relkind != RELKIND_RELATION ||
		sl_check_column_access(bound->column) == SL_NO_PRIVILEGE ||
		(rel = try_relation_open(bound->relid, AccessShareLock)) == NULL)
		return;
	if (!sl_table_is_plain(bound->relid))
	{
		/* The tables in which the rows are kept may be its children. */
		if (sl_parents_of(bound->relid) == NIL)
			checkup->report(
				checkup, "unbound",
				psprintf(
					"Its numbers cannot be checked in column %s, so it refuses to draw. " SL_NOT_PLAIN_DETAIL,
					sl_column_name(&bound->column->column)),
				NULL);
	}
	else if (sl_describe_bound(bound) != NULL &&
			 !sl_has_number_index(bound, rel))
		checkup->report(
			checkup, "missing_index",
			psprintf(
				"Each transaction that draws has to read all of column %s.",
				sl_column_name(&sl_root_of(bound->column)->column)),
			sl_index_cure(bound));
	relation_close(rel, AccessShareLock);
}

/* Those of add_numbering work only together. */
static void
check_triggers(const SequenceAmCheckup *checkup, const SlBoundColumn *bound)
{
	bool is_disabled = false;
	bool issues = false;
	bool keeps_before = false;
	bool keeps_after = false;
	ListCell *cell;

	foreach(cell, bound->is_shown ? sl_triggers_on(bound->relid) : NIL)
	{
		const SlTrigger *trigger = lfirst(cell);

		if (sl_tied_sequence(trigger->oid) != checkup->options->relid)
			continue;
		is_disabled |= !trigger->is_enabled;
		issues |= trigger->kind == SL_ISSUE_NUMBER;
		keeps_before |= trigger->kind == SL_KEEP_NUMBER &&
						TRIGGER_FOR_BEFORE(trigger->type);
		keeps_after |= trigger->kind == SL_KEEP_NUMBER &&
					   TRIGGER_FOR_DELETE(trigger->type);
	}
	if (is_disabled || issues != keeps_before || issues != keeps_after)
		checkup->report(
			checkup, "unbound",
			psprintf(
				"A trigger for column %s is disabled or missing, so its rows may get no number or lose it.",
				sl_column_name(&sl_root_of(bound->column)->column)),
			NULL);
}

static bool
note_any(const SlCounterRow *row, void *found)
{
	*(bool *) found = true;
	return false;
}

/* Returns whether the sequence has any column to audit. */
static bool
check_binding(const SequenceAmCheckup *checkup)
{
	const SlBinding *binding = sl_binding_of(checkup->options->relid);
	bool has_scoped_column = false;
	bool has_scopes = false;
	ListCell *cell;

	foreach(cell, binding->columns)
	{
		SlBoundColumn *bound = lfirst(cell);

		has_scoped_column |= bound->is_shown && bound->fixed != NULL;
		check_table(checkup, bound);
		check_triggers(checkup, bound);
	}
	if (!has_scoped_column)
		sl_counters_each(binding->sequence, NULL, note_any, &has_scopes);
	if (has_scopes)
		checkup->report(
			checkup, "unbound",
			"Nothing checks the numbers of its scopes. Let seqlocal.number_rows draw them, so that it is known which rows hold them.",
			NULL);
	else if (!binding->has_shown)
		checkup->report(
			checkup, "unbound",
			"Nothing checks its numbers, since no integer column is known to hold them.",
			psprintf("ALTER SEQUENCE %s OWNED BY :column;",
					 checkup->sequence));
	else if (!binding->has_followed)
		checkup->report(
			checkup, "unbound",
			"It does not go on above its rows. " SL_UNTRUSTED_OWNER,
			psprintf("GRANT UPDATE ON SEQUENCE %s TO :owner;",
					 checkup->sequence));
	return binding->has_shown;
}

static char *
name_of(const char *scope)
{
	return scope ? psprintf("Scope %s", quote_literal_cstr(scope)) : "It";
}

static void
report_scope(const SlAudit *audit, void *arg)
{
	Findings *findings = arg;
	const SequenceAmCheckup *checkup = findings->checkup;
	const char *cure = psprintf("SELECT * FROM seqlocal.audit(%s);",
								quote_literal_cstr(checkup->sequence));

	if (audit->missing.count > 0 && findings->with_gaps++ < MAX_REPORTED)
		checkup->report(
			checkup, "has_gaps",
			psprintf("%s lacks %llu of its numbers, and first %lld.",
					 name_of(audit->scope),
					 (unsigned long long) audit->missing.count,
					 (long long) audit->missing.first),
			cure);
	if (audit->repeated.count > 0 && findings->with_repeats++ < MAX_REPORTED)
		checkup->report(
			checkup, "has_repeats",
			psprintf("%s repeats %llu of its numbers, and first %lld.",
					 name_of(audit->scope),
					 (unsigned long long) audit->repeated.count,
					 (long long) audit->repeated.first),
			cure);
	if (!audit->is_bound && audit->scope != NULL &&
		findings->unbound++ < MAX_REPORTED)
		checkup->report(checkup, "unbound",
						psprintf("%s has a counter, but no row can be in it.",
								 name_of(audit->scope)),
						NULL);
}

static void
report_more(const SequenceAmCheckup *checkup, const char *problem, int64 count)
{
	if (count > MAX_REPORTED)
		checkup->report(checkup, problem,
						psprintf("The same goes for %lld more scopes.",
								 (long long) count - MAX_REPORTED),
						NULL);
}

/* Tells the comparison's caller of each column that the role may not read. */
static bool
may_audit(Oid sequence, SlComparison *comparison)
{
	bool may = true;
	ListCell *cell;

	foreach(cell, sl_binding_of(sequence)->columns)
	{
		const SlBoundColumn *bound = lfirst(cell);
		SlObstacle obstacle = bound->is_shown && sl_holds_rows(bound->column) ?
								  sl_check_column_access(bound->column) :
								  SL_NO_OBSTACLE;

		if (obstacle != SL_NO_OBSTACLE)
			comparison->skipped(comparison, bound->column, obstacle, NULL);
		may &= obstacle == SL_NO_OBSTACLE;
	}
	return may;
}

void
sl_check_numbers(const SequenceAmCheckup *checkup, SlComparison *comparison)
{
	Oid sequence = checkup->options->relid;
	Findings findings = {checkup};

	check_counter_table(checkup);
	if (!check_binding(checkup) || !comparison->may_scan ||
		!may_audit(sequence, comparison))
		return;
	sl_audit(sequence, InvalidOid, report_scope, &findings);
	report_more(checkup, "has_gaps", findings.with_gaps);
	report_more(checkup, "has_repeats", findings.with_repeats);
	report_more(checkup, "unbound", findings.unbound);
}
