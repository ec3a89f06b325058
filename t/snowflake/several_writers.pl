# The manual's recipe for several writers, under pgbench and with a crash
#
# Each insert also puts its id into a table that is not replicated.  Every
# subscriber must end up with exactly the ids in those tables.

use strict;
use warnings;

use IPC::Run;
use List::Util qw(sum);
use Manual qw(examples);
use PostgreSQL::Test::Utils;
use SeqlocalTest qw(start_node);
use SeqlocalWal qw(crash_by_shutdown);
use ServerVersion qw(server_has);
use Test::More;

my ($set_number, $set_up, $subscribe_both_ways, $subscribe_to_collect,
	$count_by_node)
  = examples('operations.md', 'Several writers', 5);

my $CLIENTS = 2;
my $TRANSACTIONS = 100;
my $ROWS = 10;
my $FUTURE = 1 << 62;

my $script = PostgreSQL::Test::Utils::tempdir() . '/insert.sql';
append_to_file(
	$script, "WITH new AS (INSERT INTO orders (item)
		SELECT 'x' FROM generate_series(1, $ROWS) RETURNING id)
	INSERT INTO written TABLE new");

sub follow_recipe
{
	my ($node, $database, $sql, %variables) = @_;

	return $node->safe_psql($database, $sql,
		extra_params => [ map { "--variable=$_=$variables{$_}" } keys %variables ]);
}

my %number = (a => 0, b => 1, c => 1023, collector => 500);
my @nodes = map {
	start_node(
		$_,
		init => { allows_streaming => 'logical' },
		conf => "wal_retrieve_retry_interval = 100ms\nmax_worker_processes = 16\n"
		  . "max_logical_replication_workers = 8\nmax_connections = 20\n")
} sort keys %number;
for my $node (@nodes)
{
	follow_recipe($node, 'postgres', $set_number, node => $number{ $node->name });
	$node->poll_query_until('postgres',
		q{SELECT current_setting('seqlocal.node_id') <> ''})
	  or BAIL_OUT('the node id is not set');
}

sub set_up
{
	my ($database, @members) = @_;

	for my $node (@members)
	{
		$node->safe_psql('postgres', "CREATE DATABASE $database");
		follow_recipe($node, $database, $set_up);
		$node->safe_psql($database, 'CREATE TABLE written (id bigint)');
	}
	return;
}

# Returns code that waits until the subscriber has caught up.
sub subscribe
{
	my ($database, $sql, $subscriber, $publisher) = @_;
	my $name = join '_', $database, $publisher->name, $subscriber->name;

	follow_recipe(
		$subscriber, $database, $sql,
		name => $name,
		peer => $publisher->connstr($database));
	return sub {
		$subscriber->wait_for_subscription_sync($publisher, $name, $database);
	};
}

# Returns code that waits for pgbench, and returns the count of rows that it saw
# committed.
sub start_pgbench
{
	my ($node, $database, $transactions) = @_;
	my $output;
	my $run = IPC::Run::start(
		[   'pgbench', '--no-vacuum',
			"--client=$CLIENTS", "--transactions=$transactions",
			"--file=$script", $node->connstr($database) ],
		'&>' => \$output,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));

	return sub {
		$run->finish;
		note($output);
		return $ROWS * ($output =~ /actually processed: (\d+)/)[0];
	};
}

sub write_on_all
{
	my ($database, @writers) = @_;

	return
	  map { $_->() } map { start_pgbench($_, $database, $TRANSACTIONS) } @writers;
}

sub ids
{
	my ($node, $database, $table) = @_;

	return split /\n/,
	  $node->safe_psql($database, "SELECT id FROM $table ORDER BY 1");
}

# The writers first follow the clock.  Then all go on from one position in the
# future, where only the node's bits keep them apart, and only the WAL keeps the
# one that crashes from repeating itself.
sub load_and_compare
{
	my ($database, $writers, $readers, @catch_up) = @_;
	my ($victim, @survivors) = @{$writers};
	my $each = $CLIENTS * $TRANSACTIONS * $ROWS;
	my @counts = write_on_all($database, @{$writers});

	$_->safe_psql($database, "SELECT setval('orders_id_seq', $FUTURE)")
	  for @{$writers};
	my $doomed = start_pgbench($victim, $database, 1_000_000);
	my @running = map { start_pgbench($_, $database, $TRANSACTIONS) } @survivors;
	$victim->poll_query_until($database,
		"SELECT count(*) > $each + 500 FROM written")
	  or BAIL_OUT('pgbench writes nothing');
	crash_by_shutdown($victim);
	my $before_crash = $doomed->();
	push @counts, (map { $_->() } @running), write_on_all($database, @{$writers});
	is_deeply(
		\@counts,
		[ ($each) x @counts ],
		"$database: only the crash stops a client");

	my %written = map { $_->name => [ ids($_, $database, 'written') ] } @{$writers};
	my @all = sort { $a <=> $b } map { @{$_} } values %written;
	my $unconfirmed = @all - sum(@counts, $before_crash);
	ok( $unconfirmed >= 0 && $unconfirmed <= $CLIENTS * $ROWS,
		"$database: the row counts add up, but for commits that the crash cut short"
	) or diag("$unconfirmed rows were not confirmed");

	# Replication would retry a duplicate until the test timed out.
	is(scalar(grep { $all[$_] == $all[ $_ - 1 ] } 1 .. $#all),
		0, "$database: no id comes twice")
	  or die "replication cannot catch up\n";

	$_->() for @catch_up;
	for my $reader (@{$readers})
	{
		my $title = "$database, on " . $reader->name;

		ok("@{[ ids($reader, $database, 'orders') ]}" eq "@all",
			"$title: every row is there");
		is( follow_recipe($reader, $database, $count_by_node),
			join("\n",
				map { "$number{$_}|" . @{ $written{$_} } } sort keys %written),
			"$title: each id names its writer");
		is($reader->safe_psql($database, 'SELECT * FROM seqlocal.health()'),
			q{}, "$title: health has no complaint");
	}
	return;
}

if (server_has('replication both ways', 16))
{
	my @pair = @nodes[ 0, 1 ];

	set_up('both_ways', @pair);
	load_and_compare(
		'both_ways', \@pair, \@pair,
		subscribe('both_ways', $subscribe_both_ways, @pair),
		subscribe('both_ways', $subscribe_both_ways, reverse @pair));
}

my ($collector, @writers) = reverse @nodes;
set_up('collected', @nodes);
my @catch_up =
  map { subscribe('collected', $subscribe_to_collect, $collector, $_) } @writers;
load_and_compare('collected', \@writers, [$collector], @catch_up);

# The worker restarts the sequence without running a command.
$writers[0]->safe_psql('collected', 'TRUNCATE orders RESTART IDENTITY');
$catch_up[0]->();
is( $collector->safe_psql(
		'collected', 'SELECT seqlocal.snowflake_node(last_value), is_called FROM orders_id_seq'),
	"$number{collector}|f",
	"a replicated RESTART IDENTITY leaves the subscriber's own first id");

done_testing();
