# The switch of widen_concurrently: its locks, and the snapshots from before it.

use strict;
use warnings;

use Concurrently qw(wait_until wait_for_blocker phase damage);
use Midway qw($node $session $keeper $worker $TABLES $SPARSE $ROWS $TYPE start_server begin_case
  stop_in_index stop_before_switch overtake go_on interrupt);
use PostgreSQL::Test::Utils qw(slurp_file);
use SeqlocalDraws qw(connect_to);
use Test::More;

start_server();

subtest 'older snapshots' => sub {
	my $schema = begin_case();
	my @snapshots;

	stop_before_switch();
	for my $change ('UPDATE t SET n = -n WHERE id < 500', 'DELETE FROM t WHERE id > 900', 'INSERT INTO t DEFAULT VALUES',
		'UPDATE t SET n = 0 WHERE id = 600; UPDATE t SET id = -id WHERE id = 700')
	{
		my $old = connect_to($node, search_path => $schema);

		$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
		push @snapshots, [ $old, $session->query($ROWS) ];
		$session->query($change);
	}
	go_on();
	is($_->[0]->query($ROWS), $_->[1], 'see their rows') for @snapshots;
	is($snapshots[2][0]->query('SET enable_seqscan = off; SELECT count(*) FROM t WHERE id > 0'), 900, 'by index too');
	is($snapshots[0][0]->attempt('UPDATE t SET n = 0 WHERE id = 5')->{state}, '40001', 'cannot update a changed row');
	is($snapshots[1][0]->attempt('INSERT INTO parts VALUES (950, 1)')->{state}, '40001', 'nor refer to a deleted one');
	is($snapshots[3][0]->attempt('INSERT INTO parts VALUES (600, 1)')->{state}, q{}, 'but to one whose key is the same');
	is($session->attempt('SELECT FROM t WHERE id = 600 FOR UPDATE NOWAIT')->{state}, '55P03', 'and that locks its latest version');
	is($snapshots[3][0]->attempt('INSERT INTO parts VALUES (700, 1)')->{state}, '40001', 'unlike one whose key is not');
	$_->[0]->quit for @snapshots;
};

subtest 'the statistics, until ANALYZE is done' => sub {
	my $STATISTICS = q{SELECT tablename, attname, inherited, n_distinct, histogram_bounds, most_common_vals, correlation
		FROM pg_stats WHERE schemaname = current_schema ORDER BY 1, 2, 3;
		SELECT reltuples FROM pg_class WHERE relname IN ('t', 't_pkey') AND relnamespace = current_schema::regnamespace;
		EXPLAIN SELECT FROM t WHERE id < 123};

	begin_case("$TABLES ANALYZE t, parts, m");
	my $before = $session->query($STATISTICS) =~ s/cost=\S+|^.*(?=\(cost)|\n *(Filter|Index Cond).*//mgr;

	stop_before_switch();
	$keeper->script('SELECT pg_advisory_lock(1)', 'COMMIT');
	wait_until($session, phase('s') . q{ = 'analyzing' AND pg_blocking_pids(} . $worker->pid . q{) <> '{}'});
	is($session->query($STATISTICS) =~ s/cost=\S+|^.*(?=\(cost)|\n *(Filter|Index Cond).*//mgr, $before, 'are the old ones');
	my $logged = -s $node->logfile;

	interrupt();
	like(slurp_file($node->logfile, $logged), qr/ERROR: +canceling.*which are wide now/s, 'a cancel says how far it has got');
};

subtest 'a long transaction' => sub {
	begin_case();
	stop_before_switch();
	my $tries = $session->query('SELECT lock_tries FROM seqlocal.widen_progress');
	my $queued = 0;

	while ($session->query('SELECT lock_tries FROM seqlocal.widen_progress') < $tries + 3)
	{
		$queued += $session->query(q{SELECT count(*) FROM pg_locks WHERE mode = 'AccessExclusiveLock' AND locktype = 'relation'});
	}
	is($queued, 0, 'is waited for without a lock that anybody would have to wait behind');
	is(go_on()->{message}, undef, 'and then it switches');
};

# The backend is stopped while it waits, so that it gets both signals at once.
sub cancel_at_timeout
{
	wait_for_blocker($session, $worker);
	kill 'STOP', $worker->pid or BAIL_OUT("kill: $!");
	$session->query('SELECT pg_sleep(1.1), pg_cancel_backend(' . $worker->pid . ')');
	kill 'CONT', $worker->pid or BAIL_OUT("kill: $!");
	return go_on()->{state};
}

subtest 'a cancel just as a wait for the locks times out' => sub {
	begin_case();
	$worker->query(q{SET deadlock_timeout = '500 ms'});
	stop_before_switch();
	is(cancel_at_timeout(), '57014', 'is not lost');
	$keeper->query('BEGIN; SELECT FROM t');
	$worker->start(q{SELECT seqlocal.cancel_widen('s')});
	is(cancel_at_timeout(), '57014', 'nor by cancel_widen');
	$worker->query('RESET deadlock_timeout');
};

subtest 'a table that outgrows its bits' => sub {
	begin_case($SPARSE);
	stop_before_switch();
	$session->query('INSERT INTO t SELECT FROM generate_series(1, 17000)');
	wait_until($session, '(SELECT blocks_done > 17000 AND blocks_remaining = 0 FROM seqlocal.widen_progress)');
	$session->query('UPDATE t SET n = 1 WHERE id > 17900');
	go_on();
	is($session->query('SELECT count(*), sum(n), pg_typeof(max(id)) FROM t'), '17002|99|bigint', 'loses nothing');

	# A table this small has 16448 bits.
	my $old = connect_to($node, search_path => begin_case(q{CREATE SEQUENCE s AS int;
		CREATE UNLOGGED TABLE t (id int DEFAULT nextval('s'), n int, pad char(7000) DEFAULT '');
		ALTER TABLE t ALTER pad SET STORAGE PLAIN; CREATE INDEX ON t (gate(id)); INSERT INTO t VALUES (900)}));

	$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	stop_in_index();
	$keeper->query('BEGIN; INSERT INTO t SELECT FROM generate_series(1, 16447); ROLLBACK');
	is($keeper->query('UPDATE t SET n = 1 RETURNING ctid'), '(16448,1)', 'a successor has the bit of its predecessor');
	go_on();
	is($old->attempt('SELECT FROM t FOR KEY SHARE')->{message}, undef, 'and is linked to it');
	$old->quit;
};

subtest 'a transaction that outlasts its patience' => sub {
	my ($late) = overtake(begin_case($SPARSE), '2 s', 't');

	is($session->attempt("SET LOCAL lock_timeout = '1 min'; $TYPE")->{message}, undef, 'holds up no reader for good');
	$late->query('COMMIT');
	is(go_on()->{message}, undef, 'and the call gets the locks later');
};

# The call allows each lock as long as the first took, which here is past deadlock_timeout.
subtest 'a transaction that takes the locks in the opposite order' => sub {
	my ($slow, $opposite) = overtake(begin_case(), '20 s', 'parts', 't');

	$slow->query('SELECT pg_sleep(2.5); COMMIT');
	wait_until($session, q{EXISTS (SELECT FROM pg_locks WHERE relation = 't'::regclass AND NOT granted)});
	is($opposite->attempt('SELECT FROM parts; COMMIT')->{message}, undef, 'meets no deadlock');
	is(go_on()->{message}, undef, 'nor does the call');
};

subtest 'a bulk statement that ends while it queues' => sub {
	my ($bulk) = overtake(begin_case("$SPARSE INSERT INTO t SELECT FROM generate_series(1, 9000)"), '2 s', 't');

	$bulk->query('UPDATE t SET n = 1; COMMIT; BEGIN; SELECT FROM t LIMIT 1');
	is($bulk->query("$TYPE; COMMIT"), 'integer', 'makes it let go, and not catch up under the lock');
	go_on();
	is($session->query('SELECT sum(n), pg_typeof(max(id)) FROM t'), '9002|bigint', 'it switches later');
};
$worker->query('RESET deadlock_timeout');

# Functions in C run unseen by widen.  In the call alone, this index takes long for a row whose n is not 0.
sub slow_index
{
	my ($seconds) = @_;

	return q{CREATE FUNCTION nap(float8) RETURNS bool IMMUTABLE LANGUAGE internal AS 'pg_sleep';
		CREATE FUNCTION pid() RETURNS int IMMUTABLE LANGUAGE internal AS 'pg_backend_pid';}
	  . sprintf 'CREATE INDEX ON t (nap(least(n, 1) * %s * (pid() = %d)::int))', $seconds, $worker->pid;
}

subtest 'a statement that began before the switch, and locks rows after it' => sub {
	my $TAKE = 'EXECUTE take(pg_advisory_lock_shared(2)::text)';
	my $schema = begin_case("$SPARSE INSERT INTO t VALUES (2);" . slow_index(0.06));
	my $waiter = connect_to($node, search_path => $schema);

	# The versions fill several blocks.
	$waiter->query('PREPARE take (text) AS SELECT n FROM t WHERE id < 900 FOR UPDATE');
	$session->query('SELECT pg_advisory_lock(2)');
	my ($late) = overtake($schema, '20 s', 't');

	$waiter->start($TAKE);
	$waiter->wait_until_blocked($session);
	$late->script(('UPDATE t SET n = n + 1 WHERE id = 1') x 20, 'DELETE FROM t WHERE id = 2; COMMIT');
	go_on();
	$session->script('VACUUM FULL t', 'SELECT pg_advisory_unlock(2)');
	is_deeply($waiter->result->{rows}, [ [20] ], 'finds the latest version, even after another rewrite');

	$schema = begin_case();
	$waiter->quit;
	$waiter = connect_to($node, search_path => $schema);
	$waiter->query('PREPARE take (text) AS SELECT k FROM parts FOR UPDATE');
	$session->query('SELECT pg_advisory_lock(2)');
	stop_before_switch();
	$waiter->start($TAKE);
	$waiter->wait_until_blocked($session);
	$session->query('UPDATE parts SET k = 3 - k');
	go_on();
	$session->query('SELECT pg_advisory_unlock(2)');
	is($waiter->result->{state} . damage($session), '40001', 'or is told that it is in another partition');
	$waiter->quit;
};

subtest 'a switch that takes longer than its rehearsal' => sub {
	begin_case($SPARSE);
	stop_before_switch(q{max_stall => '2 s'});
	$session->query(q{CREATE SEQUENCE once; CREATE FUNCTION slow() RETURNS event_trigger SET search_path FROM CURRENT
		LANGUAGE plpgsql AS $$ BEGIN PERFORM pg_sleep(2) WHERE nextval('once') = 1; END $$;
		CREATE EVENT TRIGGER slow ON table_rewrite EXECUTE FUNCTION slow()});
	$keeper->query('COMMIT');
	wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'PgSleep'});
	is($session->query($TYPE), 'integer', 'is broken off for whoever waits');
	is(go_on()->{message}, undef, 'and tried again');
	$session->query('DROP EVENT TRIGGER slow');
};

subtest 'last rows whose index entries take long' => sub {
	my $schema = begin_case("$SPARSE ALTER TABLE t DROP pad, RESET (fillfactor);" . slow_index(1));
	my ($late) = overtake($schema, '2 s', 't');

	$late->query('INSERT INTO t (n) SELECT 1 FROM generate_series(1, 100); COMMIT');
	wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'PgSleep'});
	is($session->attempt("SET LOCAL lock_timeout = '1 min'; $TYPE")->{message}, undef, 'are not all copied under the locks');
	interrupt();
	$worker->query('RESET deadlock_timeout');
};

subtest 'writers that outrun it' => sub {
	my $schema = begin_case("$SPARSE INSERT INTO t SELECT FROM generate_series(1, 3000)");
	my $writer = connect_to($node, search_path => "$schema, public");

	$worker->query('SET vacuum_cost_delay = 1; SET vacuum_cost_limit = 200');
	stop_before_switch(q{max_stall => '1 s'});
	$writer->start('DO $$ BEGIN LOOP UPDATE t SET n = n + 1 WHERE id <> 900; COMMIT; END LOOP; END $$');
	wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'VacuumDelay'});
	wait_until($session, '(SELECT blocks_remaining > 2900 FROM seqlocal.widen_progress)');
	$keeper->query('COMMIT');
	wait_until($session, phase('s') . q{ = 'outrun by writers'});
	$session->query('SELECT pg_cancel_backend(' . $writer->pid . ')');
	$writer->result;
	my $sum = $session->query('SELECT sum(n) FROM t');

	like("@{ go_on()->{notices} }", qr/01000 writers change the tables faster/, 'get a warning');
	is($session->query('SELECT sum(n), pg_typeof(max(id)) FROM t'), "$sum|bigint", 'it ends when they do');
	$worker->query('RESET vacuum_cost_delay');
};

done_testing();
