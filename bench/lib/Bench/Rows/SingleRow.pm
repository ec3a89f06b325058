package Bench::Rows::SingleRow;

# What one small statement costs, in instructions and by the clock.

use strict;
use warnings;

use Bench::Callgrind;
use Bench::Figure;
use Bench::System qw(capture);
use Bench::Turns;

my @METHODS = @Bench::Variant::METHODS;
my $INSERT = 'INSERT INTO t DEFAULT VALUES;';
my $TIMES = 'Time of single-row INSERTs';
my %TABLES = (
	serial => 'CREATE TABLE t (id bigserial)',
	identity => 'CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY)');

sub _count
{
	my ($lab, $title, $script, @variants) = @_;
	my @figures;

	Bench::Callgrind::attach($lab);
	for my $protocol (qw(simple prepared))
	{
		push @figures, Bench::Figure->new(
			table => 'Instructions of a small statement',
			title => "$title, $protocol",
			unit => 'instructions',
			compare => 'change',
			columns => [ map { $_->{name} } @variants ],
			samples => Bench::Callgrind::count(
				$lab, "$title-$protocol", $script, $protocol, 128, @variants),
			targets => [
				[ [qw(absent builtin)], within => 1.003, 'stock' ],
				[ ['ordered'], within => 1, 'stock' ]
			]);
	}
	return @figures;
}

sub _instructions
{
	my ($lab) = @_;
	my @unused = qw(stock absent builtin);

	return (map { _count($lab, $_, $INSERT, $lab->variants($TABLES{$_}, @unused, @METHODS)) }
		  qw(serial identity)),
	  _count(
		$lab, 'SELECT',
		'SELECT x FROM t WHERE id = 77;',
		$lab->variants(
			[
				'CREATE TABLE t (id int PRIMARY KEY, x int)',
				'INSERT INTO t SELECT i, i FROM generate_series(1, 1000) i', 'ANALYZE t'
			],
			@unused));
}

sub _timed
{
	my ($lab, $title, $table, $turn, @targets) = @_;
	my @names = qw(stock control builtin ordered seqlocal snowflake);

	return Bench::Figure->new(
		table => $TIMES,
		title => $title,
		unit => 'microseconds',
		compare => 'change',
		columns => \@names,
		Bench::Turns::take($lab, $INSERT, $turn, $lab->variants($TABLES{$table}, @names)),
		targets => \@targets);
}

sub _warm
{
	my ($lab) = @_;

	return map {
		_timed($lab, "warm, @{$_}" =~ s/(\w) /$1, /r, $_->[0], [ $_->[1], 50, 60 ],
			[ ['ordered'], within => 1.015, 'stock' ])
	} map { ([ $_, 'simple' ], [ $_, 'prepared' ]) } qw(serial identity);
}

sub _connect
{
	my ($lab) = @_;

	return map {
		_timed(
			$lab, "connect and run $_", 'serial',
			[ 'connect', $_, $_ == 1 ? 60 : 25 ],
			[ [qw(builtin ordered)], within => 1.025, 'stock' ])
	} 1, 100;
}

# What an application sees, whose commits wait for the disk.  A disk's speed drifts,
# so a sample is only as many transactions as take a quarter of a second.  As in
# Bench::Turns, each batch of rounds has newly started servers.
sub _durable
{
	my ($lab) = @_;
	my @names = qw(stock control ordered);
	my @variants = $lab->variants('CREATE TABLE t (id serial PRIMARY KEY, n int)', @names);
	my @load = ('INSERT INTO t (n) VALUES (1);', '--protocol=prepared');
	my $rounds = 21;
	my (%runners, %samples);

	# What initdb has left unwritten would compete with the first rounds.
	capture('sync');

	my ($rate) = map { $_->pgbench(@load, '--time=1') } @variants;
	my $transactions = $lab->size(1 + int($rate / 4), 20);

	for my $variant (@variants)
	{
		$runners{ $variant->{name} } = sub { 1e6 / $variant->pgbench(@load, "--transactions=$transactions") };
	}
	for (1 .. $lab->size(10, 4))
	{
		$lab->restart_servers;

		my $batch = $lab->interleave($rounds, %runners);

		push @{ $samples{$_} }, @{ $batch->{$_} } for @names;
	}
	return Bench::Figure->new(
		table => $TIMES,
		title => 'pgbench, fsync on',
		unit => 'microseconds',
		compare => 'change',
		columns => \@names,
		samples => \%samples,
		batch => $lab->size($rounds, 1),
		targets => [ [ ['ordered'], within => 1.01, 'stock' ] ]);
}

sub rows
{
	return (
		{ name => 'warm', measure => \&_warm, apart => 1 },
		{ name => 'connect', measure => \&_connect, apart => 1 },
		{
			name => 'pgbench',
			measure => \&_durable,
			settings => { fsync => 'on', synchronous_commit => 'on' },
			private => 1
		},
		{ name => 'instructions', measure => \&_instructions, private => 1 });
}

1;
