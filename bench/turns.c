/*
 * turns.c
 *		Times one statement on several servers, which take short turns
 *
 * Usage: turns simple|prepared|connect STATEMENTS ROUNDS SQL CONNINFO...
 *
 * A turn runs the statement so many times: on a connection that stays open, or
 * with "connect" on a new one, up to its backend's exit.  Prints a line for
 * each round, with each turn's microseconds.  pgbench cannot do this, as it
 * talks to one server, and a machine drifts between two of its runs by more
 * than the servers differ.
 *
 * A "$1" in the statement stands for its number on that server, from 1 up.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <fcntl.h>
#include <libpq-fe.h>

#define MAX_SERVERS 16
#define WARM_UP_ROUNDS 8

static const char *mode;
static const char *sql;

static void
check(const PGconn *conn, PGresult *result)
{
	if (PQresultStatus(result) != PGRES_COMMAND_OK)
	{
		fputs(PQerrorMessage(conn), stderr);
		exit(1);
	}
	PQclear(result);
}

/* A backend's socket closes when the process has gone. */
static void
finish_and_wait(PGconn *conn)
{
	int socket = dup(PQsocket(conn));
	char byte;

	PQfinish(conn);
	fcntl(socket, F_SETFL, 0);
	while (read(socket, &byte, 1) > 0)
		continue;
	close(socket);
}

static PGresult *
run(PGconn *conn, int prepared, long number)
{
	const char *parameter = strstr(sql, "$1");
	char text[1000];

	if (parameter == NULL)
		return prepared ? PQexecPrepared(conn, "p", 0, NULL, NULL, NULL, 0) :
						  PQexec(conn, sql);
	if (prepared)
	{
		snprintf(text, sizeof(text), "%ld", number);
		return PQexecPrepared(conn, "p", 1, (const char *[]){text}, NULL, NULL,
							  0);
	}
	snprintf(text, sizeof(text), "%.*s%ld%s", (int) (parameter - sql), sql,
			 number, parameter + 2);
	return PQexec(conn, text);
}

static double
take_turn(PGconn **conn, const char *conninfo, int statements, long done)
{
	int prepared = strcmp(mode, "prepared") == 0;
	struct timespec start;
	struct timespec end;

	clock_gettime(CLOCK_MONOTONIC, &start);
	if (*conn == NULL)
	{
		*conn = PQconnectdb(conninfo);
		if (prepared)
			check(*conn, PQprepare(*conn, "p", sql, 0, NULL));
	}
	for (int i = 0; i < statements; i++)
		check(*conn, run(*conn, prepared, done + i + 1));
	if (strcmp(mode, "connect") == 0)
	{
		finish_and_wait(*conn);
		*conn = NULL;
	}
	clock_gettime(CLOCK_MONOTONIC, &end);
	return (end.tv_sec - start.tv_sec) * 1e6 +
		   (end.tv_nsec - start.tv_nsec) / 1e3;
}

int
main(int argc, char **argv)
{
	PGconn *conns[MAX_SERVERS] = {NULL};
	int order[MAX_SERVERS];
	int count = argc - 5;

	if (count < 1 || count > MAX_SERVERS)
		return 2;
	mode = argv[1];
	sql = argv[4];
	for (int round = -WARM_UP_ROUNDS; round < atoi(argv[3]); round++)
	{
		double times[MAX_SERVERS] = {0};

		/* In a fixed order, a server would profit from its predecessor. */
		for (int i = 0; i < count; i++)
		{
			int other = (int) (lrand48() % (i + 1));

			order[i] = other == i ? i : order[other];
			order[other] = i;
		}
		for (int i = 0; i < count; i++)
			times[order[i]] =
				take_turn(&conns[order[i]], argv[5 + order[i]], atoi(argv[2]),
						  (round + WARM_UP_ROUNDS) * atol(argv[2]));
		for (int i = 0; round >= 0 && i < count; i++)
			printf("%.1f%c", times[i], i + 1 < count ? ' ' : '\n');
	}
	for (int i = 0; i < count; i++)
		PQfinish(conns[i]);
	return 0;
}
