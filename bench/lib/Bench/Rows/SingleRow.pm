package Bench::Rows::SingleRow;

# What one small statement costs, in instructions and by the clock.

use strict;
use warnings;

use Bench::Callgrind;
use Bench::Figure;
use Bench::Turns;

my @METHODS = @Bench::Variant::METHODS;
my $INSERT = 'INSERT INTO t DEFAULT VALUES;';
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
		my $gains = $protocol eq 'prepared';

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
				[ [qw(seqlocal snowflake)], within => 1, 'stock' ],
				[ ['ordered'], within => $gains ? 0.98 : 1, 'stock' ]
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
		table => 'Time of single-row INSERTs',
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
		_timed($lab, "warm, @{$_}" =~ s/(\w) /$1, /r, $_->[0], [ $_->[1], 50, 60 ])
	} map { ([ $_, 'simple' ], [ $_, 'prepared' ]) } qw(serial identity);
}

sub _connect
{
	my ($lab) = @_;

	return map {
		_timed(
			$lab, "connect and run $_", 'serial',
			[ 'connect', $_, $_ == 1 ? 60 : 25 ],
			[ ['ordered'], within => 1.02, 'stock' ],
			[ ['builtin'], within => 1.01, 'stock' ])
	} 1, 100;
}

sub rows
{
	return (
		{ name => 'warm', measure => \&_warm, apart => 1 },
		{ name => 'connect', measure => \&_connect, apart => 1 },
		{ name => 'instructions', measure => \&_instructions, private => 1 });
}

1;
