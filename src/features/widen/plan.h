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
#include "catalog/pg_sequence.h"
#include "nodes/pg_list.h"
#include "storage/lockdefs.h"
#include "utils/array.h"
#include "utils/hsearch.h"

#include "features/widen/expressions.h"
#include "features/widen/guard.h"
#include "features/widen/meaning.h"
#include "features/widen/query.h"

/* A column that holds the sequence's values, or is generated from one */
typedef struct SlWideColumn
{
	ObjectAddress address; /* hash key */
	FormData_pg_class class;
	FormData_pg_attribute attribute;
	bool holds_ids;
	bool is_narrow;		/* its type must become bigint */
	bool is_readded;	/* it is generated, and is dropped and added again */
	bool set_not_null;	/* in place of its domain's */
	Node *new_default;	/* if the present one would be lost, or narrows */
	SlMeaning *meaning; /* of that, or of its generation expression */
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

	/* For verify.c: how to find its successor, and what to expect of it */
	Datum identity[3];
	SlMeaning *meaning;
	char *privileges;
	Oid successor;
} SlDependent;

/* What the user has asked for */
typedef struct SlRequest
{
	Oid sequence;
	List *also;		/* of SlColumnId */
	List *reviewed; /* the OIDs of functions */
	bool is_concurrent;
	List *settings; /* the session's, each as a list of name and value */

	/* The session's search_path, as it is written and as OIDs */
	const char *path;
	List *schemas;
} SlRequest;

typedef struct SlWidening
{
	const SlRequest *request;
	char *sequence_command; /* NULL if it is wide already */
	List *columns;			/* of SlWideColumn */
	HTAB *columns_by_address;
	List *tables;	  /* the OIDs of those that change */
	List *dependents; /* of SlDependent, each before what it depends on */
	HTAB *dependents_by_address;
	List *row_types; /* see row_types.c */
	List *row_functions;
	List *stored; /* the OIDs of the relations whose rows are set aside */
	List *locked; /* the OIDs of the relations that a command would lock */
	const struct SlSearches *searches; /* see search.c; may be NULL */

	/* The schemas that the commands name, and what they were called */
	List *schemas;
	List *schema_names;

	/* For verify.c: what stays, but may come to mean something else */
	List *bystanders;
	Datum constraint_states;

	/* What the rehearsal has found; see findings.c */
	List *objections;
	List *narrowings;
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
	SL_STAGE_REFRESH, /* only for whoever pastes the commands */
	SL_STAGE_ANALYZE
} SlStage;

typedef struct SlCommand
{
	SlStage stage;
	char *sql;
	SlRunner runner;
	bool needs_role;	/* would it have another effect for anybody else? */
	const char *path;	/* the search_path that it needs, if any */
	const char *object; /* what an error is to name */
	Oid analyzed;		/* by a command of that stage */
} SlCommand;

/* request.c */
extern int sl_widen_fix_settings(void);
extern void sl_widen_refuse_nulls(FunctionCallInfo fcinfo,
								  const char *const *names, int count);
extern SlRequest sl_widen_request(Oid sequence, ArrayType *also,
								  ArrayType *reviewed);
extern SlWidening *sl_widen_plan(const SlRequest *request);
extern SlWidening *sl_widen_locked_plan(const SlRequest *request,
										LOCKMODE mode);

/* sequence.c */
extern Form_pg_sequence sl_widen_require_sequence(Oid sequence);
extern char *sl_widen_sequence_command(Oid sequence);
extern char *sl_widen_restart_command(const SlWidening *plan);
extern void sl_widen_report_limit(const SlWidening *plan);
extern void sl_widen_find_untied(SlWidening *plan);

/* columns.c */
extern void sl_widen_find_columns(SlWidening *plan);
extern SlWideColumn *sl_widen_column(const SlWidening *plan, Oid relid,
									 int16 attnum);

/* dependents.c */
extern void sl_widen_find_dependents(SlWidening *plan);
extern List *sl_widen_retyped_relations(const SlWidening *plan);
extern ObjectAddress sl_widen_whole_of(ObjectAddress object);
extern void sl_widen_refuse_extensions(ObjectAddress object);

/* row_types.c */
extern void sl_widen_find_row_types(SlWidening *plan);
extern List *sl_widen_row_users(const SlWidening *plan);

/* references.c */
extern void sl_widen_find_references(SlWidening *plan);

/* objects.c */
extern HTAB *sl_widen_address_table(const char *name, Size entry_size);
extern void sl_widen_describe(SlDependent *dependent);
extern List *sl_widen_with_parts(const ObjectAddress *object);
extern List *sl_widen_expressions(const ObjectAddress *object);
extern bool sl_widen_has_expression(const ObjectAddress *object);
extern bool sl_widen_has_index(const SlDependent *dependent);
extern void sl_widen_require_owner(Oid owner, const char *description);
extern Oid sl_widen_schema(const SlDependent *dependent);
extern Oid sl_widen_keeper(const SlDependent *dependent);
extern Oid sl_widen_creator(const SlDependent *dependent);

/* paths.c */
extern bool sl_widen_calls_functions(Oid relid);
extern void sl_widen_limit_workers(Oid relid);
extern char *sl_widen_path(const List *first, const char *middle,
						   const List *last);
extern char *sl_widen_command_path(const SlWidening *plan, const List *trees,
								   const List *tables);
extern SlRunner sl_widen_runner(const SlWidening *plan, Oid role, SlTask task,
								Oid relid);

/* locks.c */
extern List *sl_widen_changed_relations(const SlWidening *plan);
extern bool sl_widen_lock(const SlWidening *plan, LOCKMODE mode, List **held);
extern bool sl_widen_keep_locks(const SlWidening *plan, LOCKMODE mode,
								const List *held);

/* commands.c */
extern List *sl_widen_commands(const SlWidening *plan);
extern SlCommand *sl_widen_analysis(const SlWidening *plan, Oid relid);

/* rehearse.c */
extern List *sl_widen_rehearse(SlWidening *plan, const List *commands);
extern void sl_widen_analyze(const SlWidening *plan, const List *commands);
extern void sl_widen_finish(const SlWidening *plan, const List *commands,
							const List *stores, bool is_dry_run);

/* verify.c */
extern void sl_widen_remember(SlWidening *plan);
extern void sl_widen_verify(SlWidening *plan);
extern Oid sl_widen_successor(const SlWidening *plan, Oid catalog, Oid oid);

/* functions.c */
extern List *sl_widen_read_functions(const SlWidening *plan);
extern void sl_widen_check_functions(SlWidening *plan, const List *checks);

/* indexes.c */
extern List *sl_widen_indexes_of(Oid relid);
extern void sl_widen_try_indexes(const SlWidening *plan);
extern void sl_widen_forget_expressions(const SlWidening *plan);
extern List *sl_widen_hide_indexes(Oid relid);
extern void sl_widen_build_indexes(const SlWidening *plan,
								   const List *indexes);

/* key_order.c */
extern HTAB *sl_widen_note_key_order(const SlWidening *plan);
extern void sl_widen_restore_key_order(const SlWidening *plan, HTAB *names);

/* findings.c */
extern void sl_widen_obstacle(const char *description, const char *reason,
							  const char *hint);
extern void sl_widen_object(SlWidening *plan, const char *description,
							const char *reason, Oid to_review);
extern void sl_widen_raise_objections(const SlWidening *plan);
extern void sl_widen_note_narrowing(SlWidening *plan, Oid function,
									const char *detail);
extern void sl_widen_report_narrowings(const SlWidening *plan);

/* notices.c */
extern void sl_widen_advise(const SlWidening *plan);
extern void sl_widen_report_replication(const SlWidening *plan);

#endif /* SEQLOCAL_WIDEN_PLAN_H */
