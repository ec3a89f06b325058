# A copy lacks the versions that were dead on the primary when it was made or indexed.
# No snapshot that a standby has taken before that may read it.

use strict;
use warnings;

use Concurrently qw(call wait_until phase);
use Midway qw($node $session $keeper $worker start_server begin_case stop_in_index go_on interrupt);
use PostgreSQL::Test::Cluster;
use SeqlocalDraws qw(connect_to);
use Test::More;

start_server(allows_streaming => 'logical');

my $standby = PostgreSQL::Test::Cluster->new('standby');

$node->backup('base');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->append_conf('postgresql.conf', 'max_standby_streaming_delay = 100ms');
$standby->start;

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

sub set_feedback
{
	my ($is_on) = @_;

	$standby->append_conf('postgresql.conf', "hot_standby_feedback = $is_on");
	$standby->reload;
	wait_until($session, "(SELECT (backend_xmin IS NOT NULL) = $is_on FROM pg_stat_replication)");
	return;
}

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
	is(eval { $reader->query('SET enable_seqscan = off; SELECT count(*) FROM t WHERE n = 1') } // 'cancelled',
		'cancelled', 'nor keep the snapshot whose row that index lacks');
	set_feedback('false');
};

# The VACUUM leaves nothing in the catalogs whose pruning would end the snapshot.
subtest 'a snapshot that outlasts a promotion' => sub {
	my $schema = begin_case($SMALL);

	$session->query('VACUUM');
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
