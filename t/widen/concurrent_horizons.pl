# A copy lacks the versions that were dead on the primary when it was made or indexed.
# No snapshot that a standby has taken before that may read it.

use strict;
use warnings;

use Concurrently qw(call wait_until wait_at_gate phase);
use Midway qw($node $session $keeper $worker $SHADOW start_server begin_case stop_in_index go_on interrupt);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(slurp_file);
use SeqlocalDraws qw(connect_to);
use Test::More;

start_server(allows_streaming => 'logical');

my $standby = PostgreSQL::Test::Cluster->new('standby');

$node->backup('base');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 100ms');
$standby->start;

# This keeps the catalogs from being pruned, which would end the standby's snapshots too.
$session->query(q{SELECT pg_create_logical_replication_slot('idle', 'pgoutput')});

my $SMALL = q{CREATE SEQUENCE s AS int; CREATE TABLE t (id int DEFAULT nextval('s'), n int);
	INSERT INTO t (n) VALUES (1), (900); CREATE INDEX ON t (gate(n)); CREATE INDEX ON t (n, id)};

sub snapshot_on
{
	my ($server, $schema) = @_;

	$node->wait_for_catchup($standby);
	my $reader = connect_to($server, search_path => $schema);

	$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	return $reader;
}

sub answer
{
	my ($reader, $sql) = @_;
	my $pid = $reader->pid;

	return slurp_file($standby->logfile) =~ /\[$pid\].*conflict with recovery/ ? 'cancelled' : $reader->query($sql);
}

sub set_feedback
{
	my ($is_on) = @_;

	$standby->append_conf('postgresql.conf', "hot_standby_feedback = $is_on");
	$standby->reload;
	wait_until($session, "(SELECT (backend_xmin IS NOT NULL) = $is_on FROM pg_stat_replication)");
	return;
}

# Version 15 has a setting that puts the horizon behind every xmin, ours too.
subtest 'holding the horizon' => sub {
	my $has_setting = $session->query(q{SELECT 1 FROM pg_settings WHERE name = 'vacuum_defer_cleanup_age'});

	$session->script('ALTER SYSTEM SET vacuum_defer_cleanup_age = 20', 'SELECT pg_reload_conf()') if $has_setting;
	wait_until($worker, q{current_setting('vacuum_defer_cleanup_age', true) IS DISTINCT FROM '0'});
	for my $call (q{SELECT FROM seqlocal.widen('s')}, call('s'))
	{
		begin_case();
		my $before = $session->query('SELECT pg_current_xact_id()');

		$keeper->query('SELECT pg_advisory_lock(1)');
		$worker->start($call);
		wait_at_gate($session);
		cmp_ok($session->query('SELECT backend_xmin FROM pg_stat_activity WHERE pid = ' . $worker->pid),
			'>', $before, "does not set it back: $call");
		go_on();
	}
	$session->script('ALTER SYSTEM RESET ALL', 'SELECT pg_reload_conf()');
	wait_until($worker, q{current_setting('vacuum_defer_cleanup_age', true) IS DISTINCT FROM '20'});
};

# The primary's snapshot keeps a deleted row in the copy, and ends before the second index.
subtest 'feedback that begins after an index was built' => sub {
	my $schema = begin_case($SMALL);
	my $old = snapshot_on($node, $schema);

	stop_in_index();
	interrupt();
	my $reader = snapshot_on($standby, $schema);

	$session->query('DELETE FROM t WHERE n = 1');
	stop_in_index();
	$old->query('COMMIT');
	$keeper->query('BEGIN; SELECT FROM s; SELECT pg_advisory_unlock(1)');
	wait_until($session, phase('s') . q{ = 'switching'});
	set_feedback('true');
	is(go_on()->{message}, undef, 'does not stop the call');
	$node->wait_for_catchup($standby);
	is(answer($reader, 'SET enable_seqscan = off; SELECT count(*) FROM t WHERE n = 1'),
		'cancelled', 'nor keep the snapshot whose row that index lacks');
	set_feedback('false');
};

subtest 'the blocking widen, while the oldest snapshot ends' => sub {
	# The rehearsal indexes the first block, and would not wait at the gate.
	my $schema = begin_case($SMALL =~ s/VALUES \(1\), \(900\)/SELECT generate_series(1, 900)/r =~ s/\(n, id\)/(n, (id + 0))/r);
	my ($old, $reader) = map { snapshot_on($_, $schema) } $node, $standby;

	$session->query('DELETE FROM t WHERE n = 1');
	$keeper->query('SELECT pg_advisory_lock(1)');
	$worker->start(q{SELECT FROM seqlocal.widen('s')});
	wait_at_gate($session);
	$old->query('COMMIT');
	is(go_on()->{message}, undef, 'is done');
	$node->wait_for_catchup($standby);
	is(answer($reader, 'SET enable_seqscan = off; SELECT count(*) FROM t WHERE n = 1'), 1, 'and indexes what it has copied');
};

subtest 'a standby that waits for an older snapshot' => sub {
	my $schema = begin_case($SMALL);
	my $report = snapshot_on($standby, $schema);
	my $reader = connect_to($standby, search_path => $schema, lock_timeout => '1s');

	$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = -1');
	$standby->reload;
	wait_until($reader, q{current_setting('max_standby_streaming_delay') = '-1'});
	$session->query('DELETE FROM t WHERE n = 1');
	$worker->query(call('s'));
	wait_until($reader, q{EXISTS (SELECT FROM pg_stat_activity WHERE wait_event = 'RecoveryConflictSnapshot')});
	is($reader->attempt('TABLE t')->{message}, undef, 'has not locked the table');
	$report->query('COMMIT');
	$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 100ms');
	$standby->reload;
};

subtest 'a table whose rows are all dead' => sub {
	my $reader = snapshot_on($standby, begin_case($SMALL));

	$session->query('DELETE FROM t');
	$worker->query(call('s'));
	$node->wait_for_catchup($standby);
	is(answer($reader, 'SELECT count(*) FROM t'), 'cancelled', 'ends the snapshot that could see them');
};

# VACUUM moves the copy's horizon past that transaction, which a new snapshot does not.
subtest 'a transaction in another database' => sub {
	my $schema = begin_case($SMALL);
	my $other = connect_to($node, database => 'template1');

	$other->query('BEGIN; SELECT pg_current_xact_id()');
	stop_in_index();
	interrupt();
	$session->query('VACUUM FREEZE ' . $session->query("SELECT $SHADOW"));
	my $reader = snapshot_on($node, $schema);

	$worker->query("SET statement_timeout = '$PostgreSQL::Test::Utils::timeout_default s'");
	is($worker->attempt(call('s'))->{message}, undef, 'makes no snapshot one to wait for');
	is($reader->query('SELECT count(*) FROM t'), 2, 'which sees its rows');
};

subtest 'a snapshot that outlasts a promotion' => sub {
	my $schema = begin_case($SMALL);
	my $reader = snapshot_on($standby, $schema);

	$session->query('DELETE FROM t WHERE n = 1; INSERT INTO t (n) VALUES (2)');
	stop_in_index();
	interrupt();
	$node->wait_for_catchup($standby);
	$node->stop;
	$standby->promote;
	($session, $worker) = map { connect_to($standby, search_path => $schema) } 1, 2;
	$worker->start(call('s'));
	wait_until($session,
		q{EXISTS (SELECT FROM seqlocal.widen_progress WHERE phase = 'switching' AND lock_tries > 5)
		  OR (SELECT pg_typeof(max(id)) FROM t) = 'bigint'::regtype});
	is($reader->query('SELECT n FROM t ORDER BY n; COMMIT'), "1\n900", 'sees its own rows');
	is($worker->result->{message}, undef, 'the call switches when it has ended');
	is($session->query('SELECT n, pg_typeof(id) FROM t ORDER BY n'), "2|bigint\n900|bigint", 'to the present rows');
};

done_testing();
