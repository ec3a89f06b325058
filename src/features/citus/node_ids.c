/*-------------------------------------------------------------------------
 *
 * node_ids.c
 *	  Seeing to it that no two nodes have the same number
 *
 * Nodes tend to share their configuration files, and two with the same
 * seqlocal.node_id would draw the same snowflake ids.  A key of a distributed
 * table includes the distribution column, so no index would notice.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "access/xact.h"
#include "executor/spi.h"
#include "utils/memutils.h"

#include "features/citus/metadata.h"
#include "features/citus/node_ids.h"
#include "lib/catalog.h"
#include "lib/compat.h"
#include "lib/run.h"

/*
 * A node's ids, with commas.  A role can have been given one of its own, and
 * if the role that asks has, only the files still show the others'.
 */
#define LIST_IDS                                                                                   \
	"SELECT pg_catalog.concat_ws(',', pg_catalog.current_setting('seqlocal.node_id'),"             \
	"  (SELECT f.setting FROM pg_catalog.pg_file_settings f"                                       \
	"   JOIN pg_catalog.pg_settings s ON s.name OPERATOR(pg_catalog.=) pg_catalog.lower(f.name)"   \
	"   WHERE s.name OPERATOR(pg_catalog.=) 'seqlocal.node_id' AND s.source"                       \
	"   OPERATOR(pg_catalog.<>) ALL ('{configuration file, command line}')"                        \
	"   ORDER BY seqno DESC LIMIT 1),"                                                             \
	"  pg_catalog.string_agg(pg_catalog.substring(setting, '(?i)^seqlocal[.]node_id=(.*)'), ','))" \
	" FROM pg_catalog.pg_db_role_setting, pg_catalog.unnest(setconfig) setting"                    \
	" WHERE setdatabase OPERATOR(pg_catalog.=) 0 OR setdatabase OPERATOR(pg_catalog.=)"            \
	"  (SELECT oid FROM pg_catalog.pg_database"                                                    \
	"   WHERE datname OPERATOR(pg_catalog.=) pg_catalog.current_database())"

/*
 * Finds nodes that have the same id, or else an active one that does not
 * answer. A node is new if this transaction has written its entry, or if it is
 * the worker that asks.
 */
static const char *const find_clash =
	"WITH others AS ("
	"  SELECT nodename, nodeport, isactive, age(xmin) <= 0 AS is_new"
	"  FROM pg_dist_node WHERE noderole = 'primary'"
	"  AND groupid <> (SELECT groupid FROM pg_dist_local_group)), "
	"answers AS ("
	"  SELECT format('%s:%s', nodename, nodeport) AS node, is_new, success, result"
	"  FROM (SELECT array_agg(nodename), array_agg(nodeport),"
	"               array_agg($$" LIST_IDS "$$::text)"
	"        FROM others) a (names, ports, commands),"
	"       master_run_on_worker(names, ports, commands, true)"
	"       JOIN others ON (nodename, nodeport) = (node_name, node_port)"
	"  WHERE success OR isactive"
	"  UNION ALL"
	"  SELECT CASE groupid WHEN 0 THEN 'the coordinator' ELSE 'this worker' END,"
	"         groupid <> 0, true, (" LIST_IDS ")"
	"  FROM pg_dist_local_group) "
	"SELECT CASE WHEN success"
	"       THEN format('Node id %s is set on %s.', id,"
	"                   string_agg(node, ' and ' ORDER BY node))"
	"       ELSE format('Node %s did not say which id it has.', min(node)) END,"
	"       success, success AND bool_or(is_new) "
	"FROM answers,"
	"     LATERAL (SELECT DISTINCT substring(word FROM '^[ +-]*([0-9]+)$')::numeric"
	"              FROM regexp_split_to_table(result, ',') word) n (id) "
	"GROUP BY success, id HAVING count(id) > 1 OR NOT success "
	"ORDER BY 3 DESC, 2 DESC, 1";

/* The worst that was found by asking the nodes for their ids */
typedef struct Answer
{
	char *sentence; /* NULL if all is well */
	bool is_clash;
	bool is_new;
} Answer;

static void
ask(void *answer)
{
	MemoryContext caller = CurrentMemoryContext;

	sl_set_for_now("search_path", "pg_catalog, pg_temp");

	/* A node that is down must not hold up its own replacement for long. */
	sl_set_for_now("citus.node_connection_timeout", "5s");
	SPI_connect();
	if (SPI_execute(find_clash, false, 1) != SPI_OK_SELECT)
		elog(ERROR, "could not ask the nodes for their ids");
	if (SPI_processed > 0)
	{
		HeapTuple row = SPI_tuptable->vals[0];
		TupleDesc columns = SPI_tuptable->tupdesc;
		bool isnull;

		*(Answer *) answer = (Answer){
			MemoryContextStrdup(caller, SPI_getvalue(row, columns, 1)),
			DatumGetBool(SPI_getbinval(row, columns, 2, &isnull)),
			DatumGetBool(SPI_getbinval(row, columns, 3, &isnull))};
	}
	SPI_finish();
}

/* The current role may be unable to log in there, but Citus's owner must. */
static Answer
ask_for_node_ids(void)
{
	Answer answer = {0};

	sl_run_as(sl_relation_owner(sl_citus_catalog("pg_dist_node")), ask,
			  &answer);
	return answer;
}

/*
 * Fails if a new node has the id of another.  Other trouble gets a warning,
 * since it must not keep a node from being replaced.  With "of_all" that fails
 * too, which is for commands that need every node in any case.
 */
void
sl_citus_require_node_ids(bool of_all)
{
	Answer answer = ask_for_node_ids();

	if (answer.sentence != NULL)
		ereport(
			of_all || answer.is_new ? ERROR : WARNING,
			errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("the nodes of this cluster could draw the same ids"),
			errdetail_internal("%s", answer.sentence),
			errhint(
				"Give each node its own seqlocal.node_id, in postgresql.conf."));
}

/* The nodes are asked once for all the sequences that a statement checks. */
static Answer
recent_answer(void)
{
	static Answer answer;
	static LocalTransactionId transaction = InvalidLocalTransactionId;
	static TimestampTz statement;

	if (transaction != MyLocalXid ||
		statement != GetCurrentStatementStartTimestamp())
	{
		MemoryContext caller = MemoryContextSwitchTo(TopTransactionContext);

		answer = ask_for_node_ids();
		MemoryContextSwitchTo(caller);
		transaction = MyLocalXid;
		statement = GetCurrentStatementStartTimestamp();
	}
	return answer;
}

/* For health.  A node's id can change at any time, unseen. */
void
sl_citus_check_node_ids(const SequenceAmCheckup *checkup)
{
	Answer answer = recent_answer();

	if (answer.sentence != NULL)
		checkup->report(checkup,
						answer.is_clash ? "nodes_disagree" : "not_checked",
						answer.sentence, NULL);
}
