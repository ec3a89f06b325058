package Bench::Rows::Ordering;

# How far from the order of time the values of concurrent clients are, and how
# many values they skip.

use strict;
use warnings;

use Bench::Figure;
use Bench::Variant;

my $CLIENTS = 4;
my $RATE = 500;

# A value is late by the time since a higher one was first handed out.  The
# clock is read before and after each draw, so that a backend that is merely
# preempted between a draw and a reading does not count.
my $DISORDER = q{
	SELECT count(*), 100 * avg((late > '0')::int),
	       1000 * extract(epoch FROM greatest(max(late), '0'))
	FROM (SELECT before - min(after) OVER (ORDER BY id DESC) FROM t) AS v (late)};

my ($LATE, $WORST, $SKIPPED) =
  ('% of values late', 'ms late, at worst', '% of values skipped');

# $values is the number that a statement draws.  %targets is by unit.
sub _measure
{
	my ($lab, $title, $values, %targets) = @_;
	my $transactions = $lab->size(2, 0.4) * $RATE / $CLIENTS;
	my %samples;

	for my $variant (
		$lab->variants(qw(stock cache1000), @Bench::Variant::METHODS))
	{
		my $name = $variant->{name};

		$variant->prepare(
			q{CREATE SEQUENCE s;
			  CREATE UNLOGGED TABLE t
				  (before timestamptz, id bigint, after timestamptz)});
		$variant->pgbench(
			{}, Bench::Variant::script('stamped'),
			"--define=values=$values", "--client=$CLIENTS",
			"--rate=$RATE", "--transactions=$transactions");

		my ($drawn, $late, $worst) = split /[|]/, $variant->query($DISORDER);
		$samples{$LATE}{$name} = [$late];
		$samples{$WORST}{$name} = [$worst];
		$samples{$SKIPPED}{$name} = [ 100 * $_ / $drawn ]
		  for $variant->skipped($drawn);
		$lab->progress;
	}

	return map {
		Bench::Figure->new(
			table => 'Order and gaps',
			title => "$CLIENTS clients, $title",
			unit => $_,
			samples => $samples{$_},
			targets => $targets{$_} // [])
	} $LATE, $WORST, $SKIPPED;
}

sub rows
{
	my $both_none = { of => [qw(ordered seqlocal)], limit => 0 };
	my $ordered_none = { of => 'ordered', limit => 0 };

	return (
		'order-rows' => sub {
			_measure(
				@_, 'single rows', 1,
				$LATE => [$both_none],
				$SKIPPED => [$both_none]);
		},
		'order-batches' => sub {
			_measure(
				@_, 'batches of 100', 100,
				$LATE => [$ordered_none],
				$SKIPPED =>
				  [ $ordered_none, { of => 'seqlocal', below => 1 } ]);
		});
}

1;
