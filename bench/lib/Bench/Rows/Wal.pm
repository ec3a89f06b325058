package Bench::Rows::Wal;

# The WAL that drawing values writes, and the values it skips, at several rates.

use strict;
use warnings;

use List::Util qw(pairs sum0);

use Bench::Figure;
use Bench::System qw(capture);
use Bench::Variant;

# Only a pause's ratio to max_age matters, so shortening both shortens the run.
my %HURRIED = ('seqlocal.max_age' => '20ms');

my @VARIANTS = (qw(stock cache1000), @Bench::Variant::METHODS);

# Distances between positions would count page headers, the background writer's
# records and the images of catalog pages that checksums ask for.  Those vary by
# more than the variants may differ.
sub _bytes_written
{
	my ($server, $workload) = @_;
	my $position = 'SELECT pg_current_wal_insert_lsn()';
	my $start = $server->query($position);

	$workload->();
	$server->wait_for_exits;

	my $end = $server->query($position);
	$server->query(q{SELECT pg_logical_emit_message(true, 'flush', '')});

	my $records = capture(
		'pg_waldump', "--path=$server->{directory}/data",
		"--start=$start", "--end=$end");
	$records =~ s/^.*FPI_FOR_HINT.*$//mg;
	return sum0 $records =~
	  m{^rmgr: (?:Sequence|Transaction|XLOG) +len \(rec/tot\): *\d+/ *(\d+)}mg;
}

# Options:
#   statements  how many to run, in the full run and in the quick one
#   values      how many each draws
#   pause       milliseconds between them, with a shortened max_age
#   reconnect   true for a new connection each
#   targets     any beyond writing no more than CACHE 1
sub _pace
{
	my ($lab, $title, %options) = @_;
	my $statements = $lab->size(@{ $options{statements} });
	my $drawn = $statements * $options{values};
	my (%bytes, %skipped);

	for my $variant ($lab->variants(@VARIANTS))
	{
		my $workload = sub {
			$variant->pgbench(
				{ settings => $options{pause} ? \%HURRIED : {} },
				Bench::Variant::script('paced'),
				"--transactions=$statements",
				"--define=values=$options{values}",
				'--define=pause=' . ($options{pause} // 0),
				$options{reconnect} ? '--connect' : ());
		};

		$variant->prepare('CREATE SEQUENCE s');
		$bytes{ $variant->{name} } =
		  [ _bytes_written($variant->{server}, $workload) ];
		$skipped{ $variant->{name} } = [$_] for $variant->skipped($drawn);
		$lab->progress;
	}

	$title .= " ($drawn values)" if $statements > 1;
	return Bench::Figure->new(
		table => 'WAL',
		title => $title,
		unit => 'bytes',
		samples => \%bytes,
		targets => [
			@{ $options{targets} // [] },
			{ of => [qw(ordered seqlocal)], versus => 'stock', within => 1 }
		]),
	  Bench::Figure->new(
		table => 'Order and gaps',
		title => $title,
		unit => 'values skipped',
		samples => \%skipped);
}

# Each of $rate statements a second draws $values.  Without a rate, they follow
# each other at once.
sub _steady
{
	my ($lab, $title, $values, $rate) = @_;
	my $seconds = $lab->size(2, 1);
	my %bytes;

	for my $variant ($lab->variants('stock', @Bench::Variant::METHODS))
	{
		my $workload = sub {
			$variant->pgbench(
				{}, Bench::Variant::script('paced'),
				"--time=$seconds", "--define=values=$values",
				'--define=pause=0', $rate ? "--rate=$rate" : ());
		};

		$variant->prepare('CREATE SEQUENCE s');
		$bytes{ $variant->{name} } =
		  [ _bytes_written($variant->{server}, $workload) / $seconds ];
		$lab->progress;
	}
	return Bench::Figure->new(
		table => 'WAL',
		title => $title,
		unit => 'bytes a second',
		samples => \%bytes,
		targets => [ { of => 'snowflake', limit => 2000 } ]);
}

sub _rates
{
	my ($lab) = @_;

	return map { _steady($lab, @{$_}) } (
		[ '20 values a second', 1, 20 ],
		[ '1,000 values a second', 1, 1000 ],
		[ '1,000,000 values a second', 1000, 1000 ],
		[ 'as fast as one client can', 10_000 ]);
}

my @PACES = (
	'wal-million' => [
		'a million values in a statement',
		statements => [ 1, 1 ],
		values => 1_000_000,
		targets => [
			{ of => 'ordered', limit => 30_000 },
			{ of => 'seqlocal', limit => 10_000 }
		]
	],
	'wal-transactions' => [
		'one value a transaction',
		statements => [ 2000, 300 ],
		values => 1
	],
	'wal-trickle' => [
		'ten values every max_age',
		statements => [ 300, 70 ],
		values => 1,
		pause => 2
	],
	'wal-drip' => [
		'under one value every max_age',
		statements => [ 40, 10 ],
		values => 1,
		pause => 25
	],
	'wal-bursts' => [
		'bursts of 100, idle between',
		statements => [ 12, 3 ],
		values => 100,
		pause => 50
	],
	'wal-connections' => [
		'one value a connection',
		statements => [ 100, 20 ],
		values => 1,
		reconnect => 1
	],
	'wal-short-sessions' => [
		'20 values a connection',
		statements => [ 50, 10 ],
		values => 20,
		reconnect => 1
	]);

sub _row
{
	my ($name, $pace) = @_;

	return ($name => sub { _pace(@_, @{$pace}) });
}

sub rows
{
	return map({ _row(@{$_}) } pairs @PACES), 'wal-rates' => \&_rates;
}

1;
