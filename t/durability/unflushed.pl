# The record that covers a value may belong to a transaction that never flushed
# it.  The transaction that commits the value has to.

use strict;
use warnings;

use SeqlocalDraws qw(connect_for renew_schema draw warm);
use SeqlocalTest qw(methods builtin_method);
use SeqlocalWal
  qw(start_quiet_node freeze_wal_writer has_unflushed_wal crash_by_killing);
use Test::More;

my $node = start_quiet_node('main');

# Ways to leave a record of "s" unflushed.  Each takes the session that will
# commit a value, another, and the method.
my %reserve = (
	'rolled back' => sub {
		my ($own, undef, $method) = @_;

		$own->query('BEGIN');
		warm($own, 's', $method);
		$own->query('ROLLBACK');
	},
	'one value rolled back' => sub {
		shift->query(q{BEGIN; SELECT nextval('s'); ROLLBACK});
	},
	'committed asynchronously' => sub {
		my ($own, undef, $method) = @_;

		$own->query('SET synchronous_commit = off');
		warm($own, 's', $method);
		$own->query('RESET synchronous_commit');
	},
	'many values in an open transaction' => sub {
		my (undef, $other, $method) = @_;

		$other->query('BEGIN');
		warm($other, 's', $method);
	},
	'one value in an open transaction' => sub {
		my (undef, $other) = @_;

		$other->query(q{BEGIN; SELECT nextval('s')});
	},
	'unrouted draw in an open transaction' => sub {
		my (undef, $other) = @_;

		$other->query('BEGIN; INSERT INTO checked VALUES (1)');
	});

# Ways to commit a value, and print it, without writing WAL
my %commit = (
	'bare nextval' => q{SELECT nextval('s')},
	'savepoint rolled back' =>
	  q{BEGIN; SAVEPOINT p; SELECT nextval('s'); ROLLBACK TO p; COMMIT},
	'unlogged table' => 'INSERT INTO unlogged DEFAULT VALUES RETURNING id',
	'read-only at commit' =>
	  q{BEGIN; SELECT nextval('s'); SET TRANSACTION READ ONLY; COMMIT},
	'discarded before commit' =>
	  q{BEGIN; SELECT nextval('s'); DISCARD SEQUENCES; COMMIT},
	'cursor run by the commit' =>
	  q{BEGIN; DECLARE c CURSOR WITH HOLD FOR SELECT nextval('s'); COMMIT;
		FETCH c},
	'reserve' => q{SELECT last_value FROM seqlocal.reserve('s', 2)},
	'prepared transaction' =>
	  q{BEGIN; SELECT nextval('s'); PREPARE TRANSACTION 'p'});

# Returns the committed value, and the first value after the crash.  Methods
# cannot share a crash, since one's commit would flush the others' records.
sub crash_after
{
	my ($method, $reservation, $commit) = @_;
	my ($own, $other) = map { connect_for($node, $method) } 1, 2;

	renew_schema(
		$other, qq{
		CREATE SEQUENCE s START $method->{start};
		CREATE UNLOGGED TABLE unlogged (id $method->{unchecked} DEFAULT nextval('s'));
		CREATE UNLOGGED TABLE checked (x int CHECK (nextval('s') > 0))});

	# Reading the catalogs can prune them, and that WAL would be flushed at
	# commit whatever the extension does.
	$own->query('EXPLAIN INSERT INTO unlogged DEFAULT VALUES');

	my $wal_writer = freeze_wal_writer($node);
	$reserve{$reservation}->($own, $other, $method);
	has_unflushed_wal($node) or die "$method, $reservation: the WAL is flushed\n";
	my $committed = $own->query($commit{$commit});

	crash_by_killing($node, $wal_writer);

	my $survivor = connect_for($node, $method);
	$survivor->query(q{COMMIT PREPARED 'p'}) if $commit eq 'prepared transaction';
	return ($committed, draw($survivor, 's'));
}

my ($committed, $next) =
  crash_after(builtin_method(), 'one value rolled back', 'bare nextval');
cmp_ok($next, '<=', $committed,
	'the crash is harsh enough to make a builtin sequence repeat itself');

my @scenarios = (
	(map { [ $_, 'bare nextval' ] } sort keys %reserve),
	(map { [ 'rolled back', $_ ] } grep { !/^bare/ } sort keys %commit),
	[ 'one value in an open transaction', 'reserve' ]);

for my $method (methods())
{
	for my $scenario (@scenarios)
	{
		my ($reservation, $commit) = @{$scenario};

		# The commit would wait for that transaction, or fail for its draw.
		next if !$method->{concurrent} && $reservation =~ /open transaction/;

		($committed, $next) = crash_after($method, $reservation, $commit);
		$committed -= $method->{step}
		  if $method->{transactional} && $commit eq 'savepoint rolled back';
		$method->resumes_ok($next, $committed, "$method: $reservation, then $commit");
	}
}

done_testing();
