# The recipes that take more than one server run as printed.
# t/repair/follow_cut_over.pl runs the cut-over.

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Recipes qw(recipes);
use SeqlocalTest qw(start_node);
use Test::More;

my %recipe = recipes();
my $primary =
  start_node('primary', conf => 'seqlocal.node_id = 3', init => { allows_streaming => 1 });
my $standby = PostgreSQL::Test::Cluster->new('standby');
my $output;

$primary->safe_psql('postgres', $recipe{table});
$primary->backup('base');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my %conninfo = map { $_->name => $_->connstr('postgres') } $primary, $standby;

chdir PostgreSQL::Test::Utils::tempdir() or BAIL_OUT("chdir: $!");

# Polling from a standby that lags
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_pause()');
$standby->poll_query_until('postgres', q{SELECT pg_get_wal_replay_pause_state() = 'paused'});
$primary->safe_psql('postgres',
	q{SET synchronous_commit = off; INSERT INTO events (payload) VALUES ('late')});

my $psql = IPC::Run::start(
	[
		qw(psql -XAtq -v ON_ERROR_STOP=1 -v previous=0),
		map({ ('-v', "$_=$conninfo{$_}") } qw(primary standby)), $conninfo{primary}
	],
	\$recipe{standby}, \$output);

$psql->pump while length $recipe{standby};
ok( $standby->poll_query_until(
		'postgres', q{SELECT count(*) = 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'}),
	'the poller waits for the standby');
$standby->safe_psql('postgres', 'SELECT pg_wal_replay_resume()');
$psql->finish;
is($output, "1|late\n", 'and loses no row');

# A clone that keeps its node id
sub shared_node_ids
{
	IPC::Run::run([ 'sh', '-c', $recipe{node_ids}, q{-}, @conninfo{qw(primary standby)} ],
		\undef, \my $ids)
	  or die('the recipe failed');
	return $ids;
}

$standby->promote;
is(shared_node_ids(), "3\n", 'a shared node id is found');
$standby->append_conf('postgresql.conf', 'seqlocal.node_id = 4');
$standby->restart;
is(shared_node_ids(), q{}, 'and no other');

chdir q{/} or BAIL_OUT("chdir: $!");
done_testing();
