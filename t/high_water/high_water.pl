# seqlocal.high_water_mark waits for whoever may still commit a row at or below
# the mark, holds up nobody, and refuses what it cannot vouch for.

use strict;
use warnings;

use List::Util qw(pairs);
use PostgreSQL::Test::Cluster;
use SeqlocalDraws qw(connect_to connect_for renew_schema draw warm);
use SeqlocalTest qw(variants builtin_method);
use SeqlocalWal
  qw(start_quiet_node freeze_wal_writer has_unflushed_wal crash_by_killing);
use Test::More;

my $node = start_quiet_node('main', init => { allows_streaming => 1 });
my $MARK = q{CALL seqlocal.high_water_mark('s')};
my $admin = connect_to($node);

# Starts the call, and returns once it is waiting for a transaction.
sub start_waiting
{
	my ($reader) = @_;

	$reader->start($MARK);
	$reader->wait_until_blocked($admin);
	return;
}

sub test_waiting
{
	my ($method) = @_;
	my $name = $method->{title};
	my ($reader, $slow, $quick) = map { connect_for($node, $method) } 1 .. 3;

	renew_schema($reader, "CREATE SEQUENCE s START $method->{start}");
	is($reader->query($MARK), $method->{start} - 1, "$name: an unused sequence");

	$slow->query('BEGIN');
	my $open = draw($slow, 's');
	start_waiting($reader);
	$quick->query('BEGIN');
	my $later = draw($quick, 's');
	$slow->query('COMMIT');

	my $mark = $reader->result->{rows}[0][0];
	ok($open <= $mark && $mark < $later,
		"$name: waits for earlier writers, and neither blocks nor awaits later ones"
	);

	$quick->query(q{PREPARE TRANSACTION 'p'});
	start_waiting($reader);
	$admin->query(q{COMMIT PREPARED 'p'});
	is($reader->result->{rows}[0][0], $later, "$name: waits for a prepared one");

	warm($_, 's', $method) for $slow, $quick;
	$mark = $reader->query($MARK);
	$quick->query('DISCARD SEQUENCES');
	cmp_ok(draw($_, 's'), '>', $mark, "$name: no tail is served or given back")
	  for $slow, $quick;

	$_->quit for $reader, $slow, $quick;
	return;
}

# Values that are not committed lie above all that are, so there is nobody to
# wait for.  The call would hang if it waited.
sub test_not_waiting
{
	my ($method) = @_;
	my $name = $method->{title};
	my ($reader, $writer) = map { connect_for($node, $method) } 1, 2;

	renew_schema($reader, "CREATE SEQUENCE s START $method->{start}");
	is($reader->query($MARK), $method->{start} - 1, "$name: an unused sequence");

	my $committed = draw($writer, 's');
	$writer->query('BEGIN');
	my $open = draw($writer, 's');
	is($reader->query($MARK), $committed, "$name: stays below an open transaction");
	$writer->query(q{PREPARE TRANSACTION 'p'});
	is($reader->query($MARK), $committed, "$name: and below a prepared one");
	$admin->query(q{COMMIT PREPARED 'p'});
	is($reader->query($MARK), $open, "$name: until that commits");

	$_->quit for $reader, $writer;
	return;
}

my @all = (builtin_method(), variants());
$_->{transactional} ? test_not_waiting($_) : test_waiting($_) for @all;

# The mark covers values whose record no commit has flushed.
{
	my %reader = map { $_->{title} => connect_for($node, $_) } @all;
	my $wal_writer = freeze_wal_writer($node);
	my %mark;

	for my $name (sort keys %reader)
	{
		$reader{$name}->script('BEGIN',
			q{SELECT max(nextval('s')) FROM generate_series(1, 20000)},
			'ROLLBACK', 'BEGIN');
	}
	ok(has_unflushed_wal($node), 'the rolled-back draws are not flushed');
	$mark{$_} = $reader{$_}->query($MARK) for sort keys %reader;
	crash_by_killing($node, $wal_writer);

	$admin = connect_to($node);
	cmp_ok(draw($admin, "$_->{schema}.s"),
		'>', $mark{ $_->{title} }, "$_->{title}: the mark holds over a crash")
	  for @all;
}

my ($reader, $writer, $second) = map { connect_to($node) } 1 .. 3;
$admin->query(<<'SQL');
CREATE SEQUENCE s USING ordered;
CREATE SEQUENCE down INCREMENT -5 USING seqlocal;
CREATE SEQUENCE cached CACHE 2;
CREATE SEQUENCE capped CACHE 20 USING seqlocal;
CREATE SEQUENCE cyclic CYCLE USING ordered;
CREATE UNLOGGED SEQUENCE unlogged USING ordered;
CREATE SEQUENCE lowest MINVALUE -9223372036854775808;
CREATE TABLE t (id bigint DEFAULT nextval('s'));
INSERT INTO t SELECT FROM generate_series(1, 3);
CREATE ROLE visitor;
CREATE FUNCTION mark() RETURNS bigint LANGUAGE plpgsql AS $$
  DECLARE m bigint; BEGIN CALL seqlocal.high_water_mark('s', m); RETURN m; END $$;
CREATE FUNCTION poll() RETURNS SETOF bigint LANGUAGE plpgsql AS $$
  DECLARE m bigint := mark();
  BEGIN RETURN QUERY SELECT id FROM t WHERE id <= m; END $$;
CREATE FUNCTION stable_count(m bigint) RETURNS bigint LANGUAGE plpgsql STABLE
  AS 'BEGIN RETURN (SELECT count(*) FROM t WHERE id <= m); END';
SQL

is($reader->query(q{CALL seqlocal.high_water_mark('down')}),
	0, 'an unused descending sequence');
warm($writer, 'down');
my $low = $reader->query(q{CALL seqlocal.high_water_mark('down')});
is(draw($writer, 'down'), $low - 5, 'a descending one carries on below its mark');

$writer->query('BEGIN; INSERT INTO t DEFAULT VALUES');
is($reader->attempt("SET LOCAL lock_timeout = 10; $MARK")->{state},
	'55P03', 'it obeys lock_timeout');
start_waiting($reader);
$admin->query('SELECT pg_cancel_backend(' . $reader->pid . ')');
is($reader->result->{state}, '57014', 'and can be cancelled');

$second->query('BEGIN');
start_waiting($second);
$reader->start('SELECT count(*) FROM poll()');
$reader->wait_until_blocked($admin);
$writer->query('COMMIT');
is_deeply($reader->result->{rows},
	[ [4] ], 'a PL/pgSQL function sees the row that it waited for');
is($second->result->{rows}[0][0], 4, 'readers do not wait for each other');
is($reader->query("$MARK; $MARK"), "4\n4", 'nor for one that keeps its transaction');
$second->query('COMMIT');

sub of
{
	my ($argument) = @_;

	return "CALL seqlocal.high_water_mark($argument)";
}

for my $case (
	pairs(
		q{} => "SET TRANSACTION READ ONLY; $MARK",
		q{} => 'SELECT mark()',
		q{} => "GRANT SELECT ON s TO visitor; SET ROLE visitor; $MARK",
		q{} => "GRANT USAGE ON s TO visitor; SET ROLE visitor; $MARK",
		42501 => "GRANT UPDATE ON s TO visitor; SET ROLE visitor; $MARK",
		22004 => of('NULL'),
		42809 => of(q{'t'}),
		'42P01' => of('0'),
		55000 => of(q{'cached'}),
		55000 => of(q{'capped'}),
		55000 => of(q{'cyclic'}),
		55000 => of(q{'unlogged'}),
		22003 => of(q{'lowest'}),
		25000 => "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ; $MARK",
		25000 => "SET TRANSACTION ISOLATION LEVEL SERIALIZABLE; $MARK",
		25000 => "INSERT INTO t DEFAULT VALUES; $MARK",
		25000 => 'SELECT FROM t WHERE id <= mark()',
		25000 => 'SELECT FROM t WHERE id <= (SELECT mark())',
		25000 => 'SELECT FROM mark() m, t WHERE id <= m',
		25000 => 'SELECT stable_count(mark())',
		25000 => 'SELECT * FROM stable_count(mark())',
		25000 => q{DO 'BEGIN PERFORM FROM t WHERE id <= mark(); END'}))
{
	is($reader->attempt("BEGIN; $case->[1]")->{state},
		$case->[0], ($case->[0] ? 'refused: ' : 'accepted: ') . $case->[1]);
	$reader->query('ROLLBACK');
}

$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
is(connect_to($standby)->attempt($MARK)->{state}, '55000', 'refused on a standby');

done_testing();
