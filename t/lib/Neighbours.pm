package Neighbours;

# Servers that have another extension beside ours.

use strict;
use warnings;

use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to);
use Test::More;

our @EXPORT_OK = qw(has_extension require_extension citus_node citus_cluster add_worker
  refused clock_floor);

# Is an extension installed?  One that SEQLOCAL_NEIGHBOURS names has to be.
sub has_extension
{
	my ($name) = @_;
	my ($share) = run_command([qw(pg_config --sharedir)]);

	return 1 if -e "$share/extension/$name.control";
	BAIL_OUT("$name is not installed") if ($ENV{SEQLOCAL_NEIGHBOURS} // q{}) =~ /\b$name\b/;
	return 0;
}

# Skips the whole file for lack of an extension, and says so where prove shows it.
sub require_extension
{
	my ($name) = @_;

	plan skip_all => "$name is not installed, so NOTHING was tested beside it"
	  unless has_extension($name);
	return;
}

# Starts a node with Citus, and with a node id if one is given.
sub citus_node
{
	my ($name, $id) = @_;
	my $node = PostgreSQL::Test::Cluster->new($name);

	$node->init;
	$node->append_conf(
		'postgresql.conf', qq{
		shared_preload_libraries = 'citus, seqlocal'
		seqlocal.node_id = '$id'
		max_connections = 50
		log_statement = none
		citus.local_hostname = '@{[ $node->host ]}'
		citus.node_conninfo = 'sslmode=disable'
		citus.enable_statistics_collection = off
		citus.shard_count = 4});
	$node->start;
	$node->safe_psql('postgres', 'CREATE EXTENSION citus');
	return $node;
}

# The statement that adds a node to a cluster
sub add_worker
{
	my ($node) = @_;

	return sprintf q{SELECT citus_add_node('%s', %d)}, $node->host, $node->port;
}

# Returns a coordinator and two workers, whose node ids are 1, 2 and 3.
sub citus_cluster
{
	my @nodes = map { citus_node("node$_", $_) } 1 .. 3;
	my $session = connect_to($nodes[0]);

	$session->query(sprintf q{SELECT citus_set_coordinator_host('%s', %d)},
		$nodes[0]->host, $nodes[0]->port);
	$session->query(add_worker($_)) for @nodes[ 1, 2 ];
	$session->query('CREATE EXTENSION seqlocal');
	$session->quit;
	return @nodes;
}

# Tests that a statement fails with an SQLSTATE, and says why.
sub refused
{
	my ($result, $state, $reason, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return like(
		join(q{ }, map { $_ // q{} } @{$result}{qw(state message detail)}),
		qr/^$state .*$reason/s, $name);
}

# The lowest snowflake id that a later statement may draw.  The pause leaves an id
# that merely follows the last one below it.
sub clock_floor
{
	my ($session) = @_;

	return $session->query(
		'SELECT seqlocal.snowflake_floor(clock_timestamp()) FROM pg_sleep(0.003)');
}

1;
