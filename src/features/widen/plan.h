/*-------------------------------------------------------------------------
 *
 * plan.h
 *	  What widening a sequence involves
 *
 *-------------------------------------------------------------------------
 */
#ifndef SEQLOCAL_WIDEN_PLAN_H
#define SEQLOCAL_WIDEN_PLAN_H

#include "catalog/objectaddress.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_class.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/hsearch.h"

/* A column that holds the sequence's values, or is generated from one */
typedef struct SlWideColumn
{
	ObjectAddress address; /* hash key */
	FormData_pg_class class;
	FormData_pg_attribute attribute;
	bool holds_ids;
	bool is_narrow;	   /* its type must become bigint */
	bool is_readded;   /* it is generated, and is dropped and added again */
	bool set_not_null; /* in place of its domain's */
	Node *new_default; /* if the present one would be lost, or narrows */
} SlWideColumn;

/* Something that depends on such a column, and does not outlast the change */
typedef struct SlDependent
{
	ObjectAddress address; /* hash key */
	char *description;
	Oid relid;		 /* the relation that it is, or belongs to, if any */
	Oid owner;		 /* who may drop it */
	bool is_rebuilt; /* ALTER TABLE makes it anew by itself */
	bool is_listed;	 /* false while we look for its own dependents */

	/* For commands.c: how to find its successor, and what to expect of it */
	Datum identity[3];
	int narrowings;
	char *grants;
} SlDependent;

typedef struct SlWidening
{
	Oid sequence;
	char *sequence_command; /* NULL if it is wide already */
	List *columns;			/* of SlWideColumn */
	HTAB *columns_by_address;
	List *tables;	  /* the OIDs of those that change */
	List *dependents; /* of SlDependent, each before what it depends on */
	HTAB *dependents_by_address;
} SlWidening;

/* The order in which commands run.  definitions.sql has the same numbers. */
typedef enum SlStage
{
	SL_STAGE_DROP = 1,
	SL_STAGE_DROP_NOT_NULL,
	SL_STAGE_ALTER,
	SL_STAGE_ADD_NOT_NULL,
	SL_STAGE_CREATE,
	SL_STAGE_FOREIGN_KEY,
	SL_STAGE_FINISH,
	SL_STAGE_ANALYZE
} SlStage;

typedef struct SlCommand
{
	SlStage stage;
	char *sql;
	Oid role;			/* who runs it */
	bool needs_role;	/* would it have another effect for anybody else? */
	const char *object; /* what an error is to name */
	Oid table;			/* the table that it rewrites, if any */
} SlCommand;

/* columns.c */
extern void sl_widen_find_columns(SlWidening *plan, const List *also);
extern SlWideColumn *sl_widen_column(const SlWidening *plan, Oid relid,
									 int16 attnum);

/* dependents.c */
extern void sl_widen_find_dependents(SlWidening *plan);

/* objects.c */
extern void sl_widen_describe(SlDependent *dependent);
extern List *sl_widen_expressions(const ObjectAddress *object);
extern void sl_widen_require_owner(Oid owner, const char *description);
extern Oid sl_widen_schema(const SlDependent *dependent);
extern Oid sl_widen_keeper(const SlDependent *dependent);
extern Oid sl_widen_creator(const SlDependent *dependent);
extern void sl_widen_obstacle(const char *description, const char *reason,
							  const char *hint);

/* expressions.c */
extern bool sl_is_narrow_integer(Oid type);
extern Node *sl_without_narrowing(Node *expr);
extern int sl_count_narrowings(Node *tree);
extern int sl_count_narrowed_results(Oid function, Node *body);
extern List *sl_written_relations(Node *tree);
extern bool sl_parsing_runs_code(Node *tree);
extern bool sl_simplifying_runs_code(Node *tree);

/* locks.c */
extern bool sl_widen_lock(const SlWidening *plan, LOCKMODE mode, List **held);
extern bool sl_widen_keep_locks(const SlWidening *plan, LOCKMODE mode,
								const List *held);

/* commands.c */
extern List *sl_widen_commands(const SlWidening *plan);
extern void sl_widen_verify(const SlWidening *plan);
extern void sl_widen_suggest(const SlWidening *plan);

#endif /* SEQLOCAL_WIDEN_PLAN_H */
