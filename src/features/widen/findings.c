/*-------------------------------------------------------------------------
 *
 * findings.c
 *	  What widen refuses for, and what it only points out
 *
 * Much of what stands in the way is found only once the commands have run.
 * That is collected, so that one error can list it all.  What would fail only
 * for a large id is no reason to refuse, and is stored for seqlocal.health.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/heapam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/regproc.h"
#include "utils/rel.h"

#include "features/widen/plan.h"

typedef struct Objection
{
	const char *description;
	const char *reason;
	char *to_review; /* a function whose review would settle it, if any */
} Objection;

typedef struct Narrowing
{
	Oid function;
	const char *detail;
} Narrowing;

/* Raises the error for something that we cannot carry over. */
void
sl_widen_obstacle(const char *description, const char *reason,
				  const char *hint)
{
	ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			errmsg("cannot widen because of %s", description),
			errdetail_internal("%s", reason), hint ? errhint("%s", hint) : 0);
}

/* Notes an obstacle, for sl_widen_raise_objections. */
void
sl_widen_object(SlWidening *plan, const char *description, const char *reason,
				Oid to_review)
{
	Objection *objection;
	ListCell *cell;

	/* A trigger's function is checked for each of its tables. */
	foreach(cell, plan->objections)
	{
		objection = lfirst(cell);
		if (strcmp(objection->description, description) == 0 &&
			strcmp(objection->reason, reason) == 0)
			return;
	}
	objection = palloc(sizeof(Objection));
	*objection = (Objection){
		description, reason,
		OidIsValid(to_review) ? format_procedure_qualified(to_review) : NULL};
	plan->objections = lappend(plan->objections, objection);
}

static const char *
hint_for(const List *to_review)
{
	StringInfoData names;
	ListCell *cell;

	if (to_review == NIL)
		return "Change it first, or drop it and create it again afterwards.";
	initStringInfo(&names);
	foreach(cell, to_review)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 quote_literal_cstr(strVal(lfirst(cell))));
	return psprintf(
		"Make the functions work with bigint.  %sName those that you have checked "
		"yourself: reviewed => ARRAY[%s]::regprocedure[]",
		OidIsValid(get_extension_oid("plpgsql_check", true)) ?
			"" :
			"With the extension plpgsql_check, most PL/pgSQL is checked for you.  ",
		names.data);
}

/* Raises one error for all the objections, if there are any. */
void
sl_widen_raise_objections(const SlWidening *plan)
{
	List *objects = NIL;
	List *to_review = NIL;
	StringInfoData detail;
	const char *first;
	ListCell *cell;

	if (plan->objections == NIL)
		return;
	foreach(cell, plan->objections)
	{
		const Objection *objection = lfirst(cell);

		objects = list_append_unique(
			objects, makeString(pstrdup(objection->description)));
		if (objection->to_review != NULL)
			to_review = list_append_unique(to_review,
										   makeString(objection->to_review));
	}

	initStringInfo(&detail);
	foreach(cell, plan->objections)
	{
		const Objection *objection = lfirst(cell);

		if (detail.len > 0)
			appendStringInfoChar(&detail, '\n');
		if (list_length(objects) > 1)
			appendStringInfo(&detail, "%s: ", objection->description);
		appendStringInfoString(&detail, objection->reason);
	}
	first = strVal(linitial(objects));
	sl_widen_obstacle(
		list_length(objects) == 1 ?
			first :
			psprintf("%s, and %d more", first, list_length(objects) - 1),
		detail.data, hint_for(to_review));
}

/* Notes that a function works for now, but will not for an id beyond 2^31. */
void
sl_widen_note_narrowing(SlWidening *plan, Oid function, const char *detail)
{
	Narrowing *narrowing;
	ListCell *cell;

	foreach(cell, plan->narrowings)
	{
		narrowing = lfirst(cell);
		if (narrowing->function == function &&
			strcmp(narrowing->detail, detail) == 0)
			return;
	}
	narrowing = palloc(sizeof(Narrowing));
	*narrowing = (Narrowing){function, detail};
	plan->narrowings = lappend(plan->narrowings, narrowing);
}

/* No command can write to a materialized view; see narrowings.sql. */
static void
store_narrowing(Oid sequence, const Narrowing *narrowing)
{
	ObjectAddress function = {ProcedureRelationId, narrowing->function, 0};
	Relation store = table_open(
		get_relname_relid("narrowings",
						  get_namespace_oid("seqlocal_internal", false)),
		RowExclusiveLock);
	SPITupleTable *rows = sl_widen_ask_about(
		"SELECT oid::regprocedure::text, hashtext(prosrc) FROM pg_proc WHERE oid = $2",
		&function, false);
	Datum values[] = {ObjectIdGetDatum(sequence), sl_widen_field(rows, 0, 1),
					  sl_widen_field(rows, 0, 2),
					  CStringGetTextDatum(narrowing->detail)};
	bool nulls[lengthof(values)] = {0};

	simple_heap_insert(
		store, heap_form_tuple(RelationGetDescr(store), values, nulls));
	table_close(store, NoLock);
}

void
sl_widen_report_narrowings(const SlWidening *plan)
{
	ListCell *cell;

	foreach(cell, plan->narrowings)
	{
		const Narrowing *narrowing = lfirst(cell);

		ereport(
			NOTICE,
			errmsg("function %s will fail for ids that only a bigint can hold",
				   format_procedure_qualified(narrowing->function)),
			errdetail_internal("%s", narrowing->detail));
		store_narrowing(plan->request->sequence, narrowing);
	}
}
