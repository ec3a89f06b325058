# Durability costs a flush only while the record that covers a value is not
# safe, and no pattern of use writes more records than CACHE 1.  That takes a
# method that logs ahead: any other writes records for each commit.

use strict;
use warnings;

use List::Util qw(sum uniq);
use SeqlocalDraws qw(connect_to connect_for renew_schema);
use SeqlocalTest qw(methods variants set_role_method);
use SeqlocalWal qw(start_quiet_node freeze_wal_writer flush_wal
  roll_back_a_record records_written_by);
use Test::More;

my $node = start_quiet_node('main');

my $NEXTVAL = q{SELECT nextval('s')};

# Runs statements, and tests how many of them flushed the WAL, and how many
# commit records they wrote.  They may write no other kind.
sub costs
{
	my ($session, $statements, $flushes, $commits, $name) = @_;
	my $position = 'SELECT pg_current_wal_flush_lsn()';
	my @flushed;
	my $records = records_written_by(
		$node,
		sub {
			@flushed = map { $session->script($_, $position) =~ /(.*)\z/ } 'SELECT',
			  @{$statements};
		});

	is_deeply(
		{ %{$records}, flushes => uniq(@flushed) - 1 },
		{ sequence => 0, noop => 0, commit => $commits, flushes => $flushes },
		$name);
	return;
}

sub test_commits
{
	my ($method) = @_;
	my $session = connect_for($node, $method);
	my $insert = q{INSERT INTO t VALUES (nextval('s'))};
	my $roll_back = sub { roll_back_a_record($session, shift, $method) };

	# Fills the caches, so that no record below comes from pruning the catalogs.
	renew_schema(
		$session,
		"CREATE TABLE t (id bigint);
		 CREATE SEQUENCE s START $method->{start};
		 CREATE UNLOGGED SEQUENCE u",
		$insert, q{SELECT nextval('u')});

	$roll_back->('s');
	costs($session, [ ($NEXTVAL) x 10 ],
		1, 0, "$method: of ten commits under an unflushed record, one pays");

	$roll_back->('s');
	costs($session, [$insert], 1, 1,
		"$method: a transaction that writes WAL anyway pays nothing more");

	$roll_back->('s');
	costs($session, [ "BEGIN; $NEXTVAL; ROLLBACK", 'SELECT 1' ],
		0, 0, "$method: nor does a rollback, or a later commit that draws nothing");

	$roll_back->('u');
	costs($session, [q{SELECT nextval('u')}],
		0, 0, "$method: nor a commit from an unlogged sequence");

	$roll_back->('s');
	flush_wal($node);
	$session->query('SET LOCAL synchronous_commit = off; INSERT INTO t VALUES (0)');
	costs($session, [$NEXTVAL], 0, 0,
		"$method: nor one whose record somebody else has flushed");

	$session->quit;
	return;
}

my $wal_writer = freeze_wal_writer($node);
test_commits($_) for methods('logs_ahead');
kill 'CONT', $wal_writer;

sub burst
{
	my ($count) = @_;

	return qq{SELECT count(nextval('w')) FROM generate_series(1, $count);\n};
}

my $RECONNECT = "\\connect\n";
my $PAUSE = "SELECT pg_sleep(0.003);\n";
my $HALF_UNDONE = 'BEGIN;' . burst(3) . 'ROLLBACK;' . burst(1);
my $HASTY = "SET seqlocal.max_age = '1ms';\n";

my %workload = (
	'steady single values' => burst(1) x 1000,
	'a trickle' => $HASTY . (burst(1) . $PAUSE) x 100,
	'bursts whose blocks expire' => $HASTY . (burst(40) . $PAUSE) x 50,
	'no blocks' => "SET seqlocal.max_age = 0;\n" . burst(1) x 200,
	'blocks of two' => "SET seqlocal.max_block = 2;\n" . burst(1) x 500,
	'rollbacks between commits' => $HALF_UNDONE x 200);

for my $count (1, 9, 20, 33, 100)
{
	$workload{"connections that draw $count"} = (burst($count) . $RECONNECT) x 40;
	$workload{"pool resets after $count"} =
	  (burst($count) . "DISCARD ALL;\n") x 100;
}

my $admin = connect_to($node);

# Returns a hash of workload => the number of records that it writes.
sub records_with
{
	my ($method, $start) = @_;
	my %records;

	for my $name (keys %workload)
	{
		$admin->query(
			"DROP SEQUENCE IF EXISTS w; CREATE SEQUENCE w START $start USING $method");
		$records{$name} = sum values %{
			records_written_by($node,
				sub { $node->safe_psql('postgres', $workload{$name}) })
		};
	}
	return %records;
}

my %builtin = records_with('builtin', 1);

for my $method (variants('logs_ahead'))
{
	set_role_method($node, 'CURRENT_USER', $method);

	my %records = records_with($method, $method->{start});

	ok( 0 < $records{$_} && $records{$_} <= $builtin{$_},
		"$method->{title}, $_: $records{$_} records, $builtin{$_} with CACHE 1")
	  for sort keys %workload;
}
$admin->quit;

done_testing();
