# The long steps of widen_concurrently: building an index, and comparing.

use strict;
use warnings;

use Concurrently qw(call wait_until wait_at_gate phase damage);
use List::Util qw(pairs);
use Midway qw($node $session $keeper $worker $TABLES $SPARSE $SHADOW start_server begin_case
  stop_in_index stop_before_switch go_on interrupt);
use PostgreSQL::Test::Utils qw(slurp_file);
use SeqlocalDraws qw(connect_to);
use Test::More;
use Widening qw(plpgsql);

start_server();

my $DOMAIN = 'CREATE DOMAIN d AS int; ALTER TABLE t ADD d d;';

subtest 'an index whose function catches the cancel' => sub {
	my $STUBBORN = $TABLES . $DOMAIN . 'DROP INDEX gated;'
	  . plpgsql('stubborn(id bigint) RETURNS bigint IMMUTABLE',
		'BEGIN RETURN public.gate(id); EXCEPTION WHEN query_canceled THEN PERFORM pg_advisory_lock_shared(2), pg_advisory_unlock_shared(2); RETURN -1; END')
	  . 'CREATE INDEX ON t (stubborn(id))';

	begin_case($STUBBORN);
	stop_in_index();
	$session->query('ALTER DOMAIN d ADD CHECK (VALUE > 0)');
	is(go_on()->{state} . damage($session), q{}, 'is not kept with what that returned');

	begin_case($STUBBORN);
	$keeper->query('SELECT pg_advisory_lock(2)');
	stop_in_index();
	is($session->attempt(q{SET LOCAL lock_timeout = '30 s'; ALTER DOMAIN d ADD CHECK (VALUE > 0)})->{message}, undef, 'is cancelled again');
	is(go_on()->{state} . damage($session), q{}, 'and built later');

	# Ours is repeated by a timer, so only the user's can be sure to come first.
	begin_case($STUBBORN);
	$keeper->query('SELECT pg_advisory_lock(2)');
	stop_in_index();
	$session->query('SELECT pg_cancel_backend(' . $worker->pid . ')');
	wait_until($session, q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND objid = 2 AND NOT granted)});
	$session->query('ALTER DOMAIN d ADD CHECK (VALUE > 0)');
	is(go_on()->{state}, '57014', q{the user's cancel is not taken for ours});

	begin_case($STUBBORN =~ s/RETURN -1/RAISE 'bad value'/r);
	stop_in_index();
	$session->query('ALTER DOMAIN d ADD CHECK (VALUE > 0)');
	is(go_on()->{message}, undef, 'nor ours for an error');

	begin_case($STUBBORN);
	stop_in_index();
	is(interrupt(), '57014', q{the user's ends the call all the same});
	stop_before_switch();
	$session->query('SELECT pg_advisory_lock(1); UPDATE t SET n = -n WHERE id > 800');
	wait_at_gate($session);
	is(interrupt(), '57014', 'while catching up too');
	$session->query('SELECT pg_advisory_unlock(1)');
	is($worker->attempt(call('s'))->{state} . damage($session), q{}, 'and no wrong entry stays');
};

subtest 'parallel workers' => sub {
	for my $case (pairs 'RESET (parallel_workers)' => 1, 'SET (parallel_workers = 0)' => 0)
	{
		begin_case("$TABLES DROP INDEX gated; ALTER TABLE t " . $case->key);
		my $logged = -s $node->logfile;

		$worker->script('SET log_min_messages = debug1; SET min_parallel_table_scan_size = 0; SET maintenance_work_mem = 100000',
			call('s'), 'RESET log_min_messages; RESET min_parallel_table_scan_size; RESET maintenance_work_mem');
		my $table = $session->query(q{SELECT 't'::regclass::oid});

		is(slurp_file($node->logfile, $logged) =~ /"seqlocal_shadow_$table" with request for \d parallel/ ? 1 : 0, $case->value, $case->key);
	}

	begin_case("$TABLES ALTER MATERIALIZED VIEW m SET (parallel_workers = 2)");
	stop_in_index();
	chmod 0, $node->data_dir . '/pg_dynshmem' or BAIL_OUT("chmod: $!");
	is(go_on()->{message}, undef, 'are done without if there is no shared memory for them');
	chmod oct 700, $node->data_dir . '/pg_dynshmem' or BAIL_OUT("chmod: $!");
};

subtest 'toasted values that are vacuumed while an index is built' => sub {
	my $old = connect_to($node);

	begin_case();
	$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$session->query('DELETE FROM t WHERE id = 901');
	stop_in_index();
	$old->query('COMMIT');
	$session->query('VACUUM t');
	is(go_on()->{message}, undef, 'are kept until it is done');
};

# Returns a condition that holds while the call sleeps in a transaction of many batches.
sub slow_down
{
	$worker->query('SET vacuum_cost_delay = 5; SET vacuum_cost_limit = 1');
	return 'EXISTS (SELECT FROM pg_stat_activity WHERE pid = '
	  . $worker->pid
	  . q{ AND wait_event = 'VacuumDelay' AND xact_start < now() - interval '300 ms')};
}

subtest 'a comparison of large values' => sub {
	begin_case(q{CREATE SEQUENCE s AS int; CREATE TABLE t (id int DEFAULT nextval('s'), body bytea);
		INSERT INTO t (body) SELECT noise(i, 9000) FROM generate_series(1, 120) i});
	my $in_long_step = slow_down();

	$worker->start(call('s'));
	wait_until($session, "$in_long_step AND " . phase('s') . q{ = 'comparing'});
	is($session->query('LOCK t; SELECT blocks_done FROM seqlocal.widen_progress'), 0, 'lets go of the table within a block');
	is(go_on()->{message}, undef, 'and counts each row once');
};

# An open transaction keeps its blocks dirty, so that each pass is long.
subtest 'the pass before an index build' => sub {
	my $schema = begin_case("$SPARSE INSERT INTO t SELECT FROM generate_series(1, 150); CREATE INDEX ON t (gate(id), n)");
	my $writer = connect_to($node, search_path => "$schema, public");
	my $in_long_step = slow_down();

	stop_in_index();
	$writer->query('BEGIN; DELETE FROM t');
	$keeper->query('SELECT pg_advisory_unlock(1)');
	wait_until($session, "$in_long_step AND (SELECT count(*) = 1 FROM pg_index WHERE indrelid = $SHADOW)");
	$session->query('REINDEX TABLE ' . $session->query("SELECT $SHADOW"));
	$session->query('SELECT pg_cancel_backend(' . $worker->pid . ')');
	unlike("@{ $worker->result->{notices} }", qr/making way/, 'stops for a command, and does not leave that to the build');
	$writer->quit;
};

done_testing();
