package Bench::Target;

# Judges a figure by one of its targets.  A target is a hash of:
#   of      the column that is judged, or a list of them
#   versus  the column that a ratio is to
# and one of these:
#   limit   the greatest value
#   below   a value that it must stay under
#   least   the least value
#   within  the greatest ratio of its cost to that of "versus"
#   faster  the least ratio of its speed to that of "versus"
#   equal   the percentage by which the ends of that ratio's confidence
#           interval may differ from 1

use strict;
use warnings;

use List::Util qw(all first);

use Bench::Figure;

my %BOUNDS = (
	limit => [ 'at most', sub { $_[0] <= $_[1] } ],
	below => [ 'under', sub { $_[0] < $_[1] } ],
	least => [ 'at least', sub { $_[0] >= $_[1] } ]);

sub _ratio
{
	my ($ratio, @interval) = @_;

	return
	  sprintf('%.4fx', $ratio)
	  . (@interval ? sprintf ' (%.3f to %.3f)', @interval : q{});
}

sub _judge_value
{
	my ($figure, $target, $column) = @_;
	my $kind = first { defined $target->{$_} } keys %BOUNDS;
	my ($words, $holds) = @{ $BOUNDS{$kind} };
	my $value = $figure->median($column);

	return "$words $target->{$kind} $figure->{unit}",
	  0 + sprintf('%.3f', $value), $holds->($value, $target->{$kind});
}

sub _judge_ratio
{
	my ($figure, $target, $column) = @_;
	my ($versus, $within, $faster, $equal) =
	  @{$target}{qw(versus within faster equal)};
	my $other = Bench::Figure::label($versus);
	my $wording =
		$within ? "within ${within}x of $other"
	  : $faster ? "at least ${faster}x as fast as $other"
	  :           "whole interval within $equal% of $other";
	my @ratio = @{
		  $within
		? $figure->cost_ratio($column, $versus)
		: $figure->gain($column, $versus)
	  }
	  or return $wording;

	return $wording, _ratio(@ratio), $ratio[0] <= $within if $within;
	return $wording, _ratio(@ratio),
	  all { abs($_ - 1) <= $equal / 100 } @ratio
	  if $equal;

	# On some hardware a gain is out of any sequence's reach.
	my ($best) = @{ $figure->gain('floor', $versus) };
	return $wording,
	  _ratio(@ratio) . ($best ? sprintf ' (floor %.2fx)', $best : q{}),
	  $ratio[0] >= $faster;
}

# For each column that the target names: its label, the target's wording, the
# measured value and whether it is met.  The last two are missing if the column
# to compare with was not measured.
sub verdicts
{
	my ($figure, $target) = @_;
	my $judge = $target->{versus} ? \&_judge_ratio : \&_judge_value;

	return
	  map { [ Bench::Figure::label($_), $judge->($figure, $target, $_) ] }
	  ref $target->{of} ? @{ $target->{of} } : $target->{of};
}

1;
