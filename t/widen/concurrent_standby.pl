# widen_concurrently waits for a standby, and no snapshot there sees the wrong rows.

use strict;
use warnings;

use Concurrently qw(call wait_until wait_at_gate phase);
use PostgreSQL::Test::Cluster;
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw($TABLE plpgsql);

my $primary = start_node('primary', init => { allows_streaming => 1 }, conf => 'autovacuum = off');
my $standby = PostgreSQL::Test::Cluster->new('standby');

$primary->backup('base');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 100ms');
$standby->start;

my ($session, $worker) = map { connect_to($primary) } 1, 2;
my $reader = connect_to($standby);
my $SHADOW = q{pg_relation_size(('pg_toast.seqlocal_shadow_' || 't'::regclass::oid)::regclass)};

$session->query("$TABLE INSERT INTO t (n) SELECT generate_series(1, 600000)");
$primary->wait_for_catchup($standby);
$reader->query('SELECT pg_wal_replay_pause()');
$worker->query(q{SET seqlocal.widen_max_lag = '1MB'});
$worker->start(call('s'));
wait_until($session, phase('s') . q{ = 'waiting for a standby'});
is($session->query("SELECT blocks_remaining > 0, $SHADOW < pg_relation_size('t') FROM seqlocal.widen_progress"),
	't|t', 'it waits for a standby that lags');
$session->query('SELECT pg_cancel_backend(' . $worker->pid . ')');
like("@{ $worker->result->{notices} }", qr/waiting for a standby/, 'and says so');

$reader->query('SELECT pg_wal_replay_resume()');
$primary->wait_for_catchup($standby);
is($reader->query('SELECT phase FROM seqlocal.widen_progress; SELECT problem FROM seqlocal.health()'),
	'on the primary', 'the standby raises no alarm');

$reader->query('SELECT pg_wal_replay_pause()');
$worker->start(call('s'));
wait_until($session, phase('s') . q{ = 'waiting for a standby'});
$reader->query('SELECT pg_wal_replay_resume()');
is($worker->result->{message}, undef, 'it goes on when the standby does');

$session->query("DROP TABLE t; DROP SEQUENCE s; $TABLE INSERT INTO t (n) SELECT generate_series(1, 100000)");
$reader->query('SELECT pg_wal_replay_pause()');
is($worker->script('SET seqlocal.widen_max_lag = -1', call('s'), 'SELECT pg_typeof(max(id)) FROM t'),
	'bigint', 'or when it is told not to wait');
$reader->query('SELECT pg_wal_replay_resume()');

# Makes a call that gets as far as the switch.
sub copy_all
{
	$session->query(
		plpgsql('refuse() RETURNS event_trigger',
			q{BEGIN IF EXISTS (SELECT FROM seqlocal.widen_progress WHERE phase = 'switching') THEN RAISE 'not yet'; END IF; END})
		  . 'CREATE EVENT TRIGGER refuse ON ddl_command_start EXECUTE FUNCTION refuse()');
	like($worker->attempt(call('s'))->{message}, qr/not yet/, 'a call ends at the switch');
	$session->query('DROP EVENT TRIGGER refuse');
	return;
}

# The first VACUUM sets a hint in the copy's page, and the second clears it.
my $old = connect_to($primary);

$session->query("DROP TABLE t; DROP SEQUENCE s; $TABLE INSERT INTO t (n) SELECT generate_series(1, 30000)");
$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$worker->query('SET wal_consistency_checking = generic');
for my $id (1, 2)
{
	$session->query("DELETE FROM t WHERE id = $id");
	copy_all();
	$old->quit if $id == 2;
	$session->query('VACUUM ' . $session->query(q{SELECT 'pg_toast.seqlocal_shadow_' || 't'::regclass::oid}));
}
$session->query('DELETE FROM t WHERE id = 3');
$worker->query(call('s'));
$primary->wait_for_catchup($standby);
is($standby->safe_psql('postgres', 'SELECT min(id), pg_typeof(min(id)) FROM t'), '4|bigint', 'its pages stay those of the primary');

# A version is copied, then found dead, and then a standby's feedback revives it.
$old = connect_to($primary);
$session->query("CREATE EXTENSION pageinspect; DROP TABLE t; DROP SEQUENCE s; $TABLE
	INSERT INTO t (n) SELECT generate_series(1, 30000)");
$primary->wait_for_catchup($standby);
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_pause()');
$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
$session->query('UPDATE t SET n = 0 WHERE id = 30000');
copy_all();
$old->quit;
copy_all();
$standby->append_conf('postgresql.conf', 'hot_standby_feedback = on');
$standby->reload;
wait_until($session, '(SELECT backend_xmin IS NOT NULL FROM pg_stat_replication)');
$worker->query(call('s'));
is( $session->query(
		q{SELECT count(*) FROM generate_series(0, pg_relation_size('t') / 8192 - 1) b, heap_page_items(get_raw_page('t', b))
		  WHERE t_xmax <> '0'}), 1, 'it has one copy');
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_resume()');

# Only the switch itself is left when the standby stops.
$session->query(
	plpgsql('gate(n int) RETURNS int IMMUTABLE', 'BEGIN PERFORM pg_advisory_xact_lock_shared(1); RETURN n; END')
	  . "DROP TABLE t; DROP SEQUENCE s; $TABLE CREATE INDEX ON t (gate(n))");
$session->script(q{ALTER SYSTEM SET synchronous_standby_names = '*'}, 'SELECT pg_reload_conf()');
wait_until($session, q{(SELECT sync_state = 'sync' FROM pg_stat_replication)});
$session->query('SELECT pg_advisory_lock(1)');
$worker->start(call('s'));
wait_at_gate($session);
$session->query('BEGIN; SELECT FROM s; SELECT pg_advisory_unlock(1)');
wait_until($session, phase('s') . q{ = 'switching'});
$standby->stop;
$session->query('COMMIT');
wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'SyncRep'});
is($session->query('SELECT pg_typeof(max(id)) FROM t'), 'bigint', 'no reader waits for a synchronous standby');
$standby->start;
is($worker->result->{message}, undef, 'but the call does');

$session->query("DROP TABLE t; DROP SEQUENCE s; $TABLE");
$standby->stop;
$worker->start(call('s'));
wait_until($session, '(SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $worker->pid . q{) = 'SyncRep'});
$session->query('SELECT pg_cancel_backend(' . $worker->pid . ')');
is($worker->result->{state}, '57014', 'a cancel ends the call, and not only that wait');
$standby->start;

# The primary freezes the new row in the copy, for all that it knows of.  Its own
# snapshot keeps the catalogs from being pruned, which would end the standby's too.
for my $feedback (qw(off on))
{
	$session->query("DROP TABLE t; DROP SEQUENCE s; $TABLE");
	$standby->append_conf('postgresql.conf', "hot_standby_feedback = $feedback");
	$standby->restart;
	$primary->wait_for_catchup($standby);
	$reader = connect_to($standby);
	$reader->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	wait_until($session, '(SELECT backend_xmin IS NOT NULL FROM pg_stat_replication)') if $feedback eq 'on';
	$session->query('INSERT INTO t DEFAULT VALUES');
	$session->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	$worker->query(call('s'));
	$primary->wait_for_catchup($standby);

	my $answer = eval { $reader->query('SELECT count(*) FROM t') } // 'cancelled';
	is($answer, $feedback eq 'on' ? 4 : 'cancelled', "an older snapshot on the standby, with feedback $feedback");
	$session->query('COMMIT');
}

done_testing();
