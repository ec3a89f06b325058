/*-------------------------------------------------------------------------
 *
 * client.c
 *	  One connection of the torture run
 *
 * Usage: client SEED NUMBER DIRECTORY METHOD...
 *
 * Does random things to sequence "s" until SIGTERM, and reconnects whenever
 * the server goes away.  Given several methods, it also switches among them.
 * Given "gapless", it stores every number, as gapless.sql expects.  It keeps
 * two files in DIRECTORY:
 *
 *	NUMBER.record	"first last step origin" for each run of evenly spaced
 *					values, written once the server has acknowledged the commit
 *	NUMBER.tally	"action times values" for each action that it completed
 *
 * A lost connection is expected, and so is a violated CHECK.  Any other error
 * ends it with status 1.
 *
 *-------------------------------------------------------------------------
 */
#define _GNU_SOURCE

#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <libpq-fe.h>

#define lengthof(array) (sizeof(array) / sizeof((array)[0]))

#define MAX_METHODS 8

/* Changes whenever the method does, and is NULL while it is builtin */
#define LABEL_VERSION                                                         \
	"(SELECT xmin::text FROM pg_seclabel WHERE objoid = 's'::regclass)"

/*
 * A setval computed from a stale last_value would move the sequence backwards,
 * so it excludes all draws.  An advisory lock does that and, unlike ALTER
 * SEQUENCE, leaves the other backends' blocks in their hands.
 */
#define BEGIN_ALONE "BEGIN; SELECT pg_advisory_xact_lock(1);"
#define BEGIN_DRAWING                                                         \
	"BEGIN; SELECT pg_advisory_xact_lock_shared(1);"                          \
	"SELECT set_config('torture.label', " LABEL_VERSION ", true);"

#define DRAW "SELECT nextval('s') AS id FROM generate_series(1, %1$ld);"

/*
 * The server's own nextval is durable only in a transaction that writes WAL,
 * so one that may have used it must write some.  The others write none, and
 * depend on the method alone.
 */
#define WRITE_WAL "INSERT INTO anchor SELECT"
#define COMMIT                                                                \
	WRITE_WAL " WHERE current_setting('torture.label')"                       \
			  " IS DISTINCT FROM " LABEL_VERSION "; COMMIT"

/*
 * A plain SELECT does not keep ALTER SEQUENCE from replacing the storage that
 * it is reading.  This function takes a lock that does.
 */
#define KEEP_STORAGE "SELECT pg_sequence_last_value('s');"
#define POSITION                                                              \
	"SELECT last_value, seqincrement AS step FROM s, pg_sequence"             \
	" WHERE seqrelid = s.tableoid"

#define COPY_IN                                                               \
	"CREATE TEMP TABLE IF NOT EXISTS load"                                    \
	" (id bigint DEFAULT nextval('s'), x int);" BEGIN_DRAWING                 \
	"COPY load (x) FROM STDIN"
#define COPIED "; DELETE FROM load RETURNING id;"

typedef struct Action
{
	const char *name;
	int weight;

	/* The number of values is at most 2^max_bits, and stands for %1$ld. */
	int max_bits;

	/*
	 * A column named "id" is recorded.  NULL starts a new connection.  Each
	 * line is sent by itself, and %2$d stands for the backend's pid.
	 */
	const char *sql;
} Action;

static const Action common_actions[] = {
	{"draw_one", 250, 0, BEGIN_DRAWING DRAW COMMIT},
	{"draw_many", 300, 16, BEGIN_DRAWING DRAW COMMIT},
	{"rollback", 120, 12,
	 BEGIN_DRAWING "SELECT count(nextval('s')) FROM generate_series(1, %1$ld);"
				   "ROLLBACK"},
	{"savepoint", 40, 10,
	 BEGIN_DRAWING "SAVEPOINT p;" DRAW "ROLLBACK TO p;"
				   "SELECT nextval('s') AS id;" COMMIT},
	{"copy", 60, 12, COPY_IN COPIED COMMIT},
	{"copy_unrouted", 15, 8,
	 COPY_IN " WHERE x > 0" COPIED WRITE_WAL "; COMMIT"},
	/*
	 * The keys move on with the clock, so that some are new and most are not.
	 */
	{"upsert", 150, 6,
	 BEGIN_DRAWING
	 "INSERT INTO keyed (k) SELECT extract(epoch FROM now()) * 200 + random() * 200"
	 " FROM generate_series(1, %1$ld) ORDER BY 1"
	 " ON CONFLICT DO NOTHING RETURNING id;" COMMIT},
	{"poll", 20, 0, "CALL poll()"},
	{"reserve", 30, 10,
	 BEGIN_DRAWING
	 "SELECT generate_series(first_value, last_value,"
	 " greatest((last_value - first_value) / greatest(%1$ld - 1, 1), 1))"
	 " AS id FROM seqlocal.reserve('s', %1$ld);" COMMIT},
	/* The skipped values count as taken, as after a load of explicit ids. */
	{"move_forward", 10, 8,
	 BEGIN_ALONE KEEP_STORAGE
	 "WITH old AS MATERIALIZED (" POSITION ")"
	 " SELECT generate_series(last_value + step,"
	 " setval('s', last_value + %1$ld * step), step) AS id"
	 " FROM old; COMMIT"},
	/* Divides by zero unless the next value lies beyond the goal. */
	{"advance", 20, 12,
	 BEGIN_DRAWING KEEP_STORAGE
	 "SELECT seqlocal.advance('s', set_config('torture.goal',"
	 " (last_value + %1$ld * step)::text, true)::bigint)"
	 " FROM (" POSITION ") old;"
	 "SELECT nextval('s') AS id,"
	 " 1 / (lastval() > current_setting('torture.goal')::bigint)::int;" COMMIT},
	/* A sequence that has left snowflake would keep its increment for ever. */
	{"increment_one", 4, 0, "ALTER SEQUENCE s INCREMENT 1"},
	{"discard", 15, 0, "DISCARD SEQUENCES"},
	{"disconnect", 25, 0, NULL},
};

/* Scopes are taken in one order, so that there is no deadlock. */
#define NUMBER_ONLY                                                           \
	"INSERT INTO bills (tenant) SELECT g %% 4 FROM generate_series(%1$ld, 2 * %1$ld) g ORDER BY 1;"
#define STORE "INSERT INTO ledger SELECT FROM generate_series(1, %1$ld)"
#define KEEP STORE " RETURNING id;"
#define BOTH KEEP NUMBER_ONLY
#define UNRECORDED STORE ";" NUMBER_ONLY

static const Action gapless_actions[] = {
	{"draw_one", 200, 0, BOTH},
	{"draw_many", 100, 9, BOTH},
	{"one_scope", 200, 2, "INSERT INTO bills (tenant) VALUES (%1$ld - 1)"},
	{"repeatable", 50, 4,
	 "BEGIN ISOLATION LEVEL REPEATABLE READ;" BOTH "COMMIT"},
	{"serializable", 50, 4,
	 "BEGIN ISOLATION LEVEL SERIALIZABLE;" BOTH "COMMIT"},
	{"rollback", 80, 6, "BEGIN;" UNRECORDED "ROLLBACK"},
	{"savepoint", 80, 6,
	 "BEGIN;" KEEP "SAVEPOINT p;" UNRECORDED "ROLLBACK TO p;" BOTH "COMMIT"},
	{"exception", 40, 6,
	 "DO $$BEGIN " UNRECORDED "PERFORM 1 / 0;"
	 "EXCEPTION WHEN division_by_zero THEN NULL; END$$;" BOTH},
	{"violation", 20, 4, UNRECORDED "INSERT INTO bills (tenant) VALUES (-1)"},
	{"copy", 40, 8, "COPY ledger (x) FROM STDIN"},
	{"upsert", 60, 4,
	 "INSERT INTO ledger (k) SELECT extract(epoch FROM now()) * 20 + random() * 20"
	 " FROM generate_series(1, %1$ld) ON CONFLICT DO NOTHING RETURNING id"},
	{"reserve", 20, 6,
	 "INSERT INTO ledger SELECT generate_series(first_value, last_value)"
	 " FROM seqlocal.reserve('s', %1$ld) RETURNING id"},
	{"prepare", 40, 4,
	 "BEGIN;" BOTH "PREPARE TRANSACTION '%2$d'\nCOMMIT PREPARED '%2$d'"},
	{"unprepare", 40, 4,
	 "BEGIN;" UNRECORDED
	 "PREPARE TRANSACTION '%2$d'\nROLLBACK PREPARED '%2$d'"},
	{"terminate", 10, 4, UNRECORDED "SELECT pg_terminate_backend(%2$d)"},
	{"poll", 10, 0, "CALL poll()"},
	{"disconnect", 10, 0, NULL},
};

/* The common ones, and two switches to each method */
static Action actions[lengthof(common_actions) + 2 * MAX_METHODS];
static size_t nactions;

static struct
{
	long times;
	long values;
} tally[lengthof(actions)];

static const char *number;
static PGconn *conn;
static volatile sig_atomic_t stopping;

/* What the open transaction has returned */
static long long *pending;
static size_t npending;
static size_t pending_room;

static void __attribute__((noreturn, format(printf, 1, 2)))
die(const char *format, ...)
{
	va_list args;

	fprintf(stderr, "client %s: ", number);
	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	fputc('\n', stderr);
	exit(1);
}

static void
request_stop(int signo)
{
	stopping = signo;
}

static void
ignore_notice(void *arg, const char *message)
{
}

static FILE *
create_file(const char *directory, const char *suffix)
{
	char path[4096];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s.%s", directory, number, suffix);
	file = fopen(path, "w");
	if (file == NULL)
		die("could not create \"%s\"", path);
	return file;
}

static void
add_switch(const char *prefix, const char *before, const char *method,
		   const char *after)
{
	char *name;
	char *sql;

	if (asprintf(&name, "%s_%s", prefix, method) < 0 ||
		asprintf(&sql, "%s%s%s", before, method, after) < 0)
		die("out of memory");
	actions[nactions++] = (Action){name, 3, 0, sql};
}

static void
list_actions(char *const *methods, int nmethods)
{
	bool gapless = strcmp(methods[0], "gapless") == 0;

	nactions = gapless ? lengthof(gapless_actions) : lengthof(common_actions);
	memcpy(actions, gapless ? gapless_actions : common_actions,
		   nactions * sizeof(Action));
	for (int i = 0; nmethods > 1 && i < nmethods; i++)
	{
		add_switch("to", "ALTER SEQUENCE s SET ACCESS METHOD ", methods[i],
				   "");

		/* Unlike ALTER, this need not wait for transactions that draw. */
		add_switch("all",
				   "SELECT seqlocal.set_schema_access_method('public', '",
				   methods[i], "')");
	}
}

static size_t
pick_action(void)
{
	long total = 0;
	long ticket;
	size_t i;

	for (i = 0; i < nactions; i++)
		total += actions[i].weight;
	if (total == 0)
		die("there is no action to pick");
	ticket = lrand48() % total;
	for (i = 0; ticket >= actions[i].weight; i++)
		ticket -= actions[i].weight;
	return i;
}

/* Every order of magnitude is as likely as another. */
static long
pick_count(int max_bits)
{
	long ceiling = 1L << (lrand48() % (max_bits + 1));

	return 1 + lrand48() % ceiling;
}

static void
collect_ids(const PGresult *result)
{
	int column = PQfnumber(result, "id");
	int nrows = PQntuples(result);

	if (column < 0)
		return;
	if (npending + nrows > pending_room)
	{
		pending_room = 2 * (npending + nrows);
		pending = realloc(pending, pending_room * sizeof(*pending));
		if (pending == NULL)
			die("out of memory");
	}
	for (int row = 0; row < nrows; row++)
		pending[npending++] = atoll(PQgetvalue(result, row, column));
}

/* A failure here shows in the next result. */
static void
send_rows(long count)
{
	while (count-- > 0)
		PQputCopyData(conn, "1\n", 2);
	PQputCopyEnd(conn, NULL);
}

/*
 * Errors without a SQLSTATE are libpq's own, about the connection, and class
 * 57P is the server going down.
 */
static void
judge_error(const Action *action, const PGresult *result)
{
	const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);

	if (sqlstate != NULL && strncmp(sqlstate, "57P", 3) != 0 &&
		strcmp(sqlstate, "23514") != 0)
		die("%s: %s", action->name, PQresultErrorMessage(result));
}

/* Returns whether the server acknowledged every statement. */
static bool
send_line(const Action *action, const char *sql, long count)
{
	bool ok = PQsendQuery(conn, sql);
	PGresult *result;

	while (ok && (result = PQgetResult(conn)) != NULL)
	{
		switch (PQresultStatus(result))
		{
			case PGRES_COMMAND_OK:
				break;
			case PGRES_TUPLES_OK:
				collect_ids(result);
				break;
			case PGRES_COPY_IN:
				send_rows(count);
				break;
			default:
				judge_error(action, result);
				ok = false;
		}
		PQclear(result);
		ok = ok && PQstatus(conn) == CONNECTION_OK;
	}
	return ok;
}

/* Returns whether the action is known to have been completed. */
static bool
perform(const Action *action)
{
	long count = pick_count(action->max_bits);
	char sql[1024];
	bool ok = true;

	npending = 0;
	if (action->sql == NULL)
	{
		PQreset(conn);
		return true;
	}

	snprintf(sql, sizeof(sql), action->sql, count, PQbackendPID(conn));
	for (char *rest, *line = strtok_r(sql, "\n", &rest); ok && line != NULL;
		 line = strtok_r(NULL, "\n", &rest))
		ok = send_line(action, line, count);
	if (ok && PQtransactionStatus(conn) == PQTRANS_IDLE)
		return true;
	PQreset(conn);
	return false;
}

/* A run's step is a power of two, as the checker requires. */
static void
write_record(FILE *file, const Action *action)
{
	for (size_t first = 0, last; first < npending; first = last + 1)
	{
		long long step =
			first + 1 < npending ? pending[first + 1] - pending[first] : 1;

		if (step <= 0 || (step & (step - 1)) != 0)
			step = 1;
		last = first;
		while (last + 1 < npending &&
			   pending[last + 1] - pending[last] == step)
			last++;
		fprintf(file, "%lld %lld %lld %s/%s\n", pending[first], pending[last],
				step, number, action->name);
	}
}

static void
write_tally(FILE *file)
{
	rewind(file);
	for (size_t i = 0; i < nactions; i++)
		fprintf(file, "%-14s %12ld %12ld\n", actions[i].name, tally[i].times,
				tally[i].values);
	if (fflush(file) != 0)
		die("could not write the tally");
}

int
main(int argc, char **argv)
{
	FILE *record_file;
	FILE *tally_file;

	if (argc < 5 || argc > 4 + MAX_METHODS)
	{
		fprintf(stderr, "usage: %s SEED NUMBER DIRECTORY METHOD...\n",
				argv[0]);
		return 2;
	}
	number = argv[2];
	list_actions(argv + 4, argc - 4);
	signal(SIGTERM, request_stop);
	srand48(atol(argv[1]) * 1000 + atol(number));
	record_file = create_file(argv[3], "record");
	tally_file = create_file(argv[3], "tally");
	conn = PQconnectdb("");
	PQsetNoticeProcessor(conn, ignore_notice, NULL);

	while (!stopping)
	{
		size_t i;

		if (PQstatus(conn) != CONNECTION_OK)
		{
			usleep(100000);
			PQreset(conn);
			continue;
		}
		i = pick_action();
		if (!perform(&actions[i]))
			continue;
		write_record(record_file, &actions[i]);
		tally[i].times++;
		tally[i].values += npending;
		write_tally(tally_file);
	}

	PQfinish(conn);
	if (ferror(record_file) || fclose(record_file) != 0)
		die("could not write the record");
	fclose(tally_file);
	return 0;
}
