package Bench::Figure;

# One measured quantity, with its samples and its targets.  Fields:
#   table    the heading under which it is reported
#   title    what was measured
#   unit
#   rate     true if more is better
#   samples  a hash of lists, by column; lists are in the order of the rounds
#   columns  those to show, in order
#   compare  how to show the other columns against the first: "ratio" for a
#            multiple of its value, "change" for a difference in percent
#   batch    if set, ratios get a confidence interval, for which each run of
#            this many rounds counts as one observation
#   unpublished  true if it is printed, but left out of docs/benchmarks.md
#   targets  a list of [columns, kind, factor, other column]: each of the columns
#            is "within" that factor of the other's cost, or that much "faster"

use strict;
use warnings;

use List::Util qw(sum);
use POSIX      qw(ceil floor);

use Bench::Variant;

sub new
{
	my ($class, %fields) = @_;

	return bless { targets => [], %fields }, $class;
}

sub TO_JSON
{
	my ($self) = @_;

	return { %{$self} };
}

sub label
{
	my ($column) = @_;

	return $Bench::Variant::LABELS{$column} // $column;
}

# The columns that have samples, in order.
sub measured
{
	my ($self) = @_;

	return grep { $self->{samples}{$_} } @{ $self->{columns} };
}

sub _quantile
{
	my ($fraction, @values) = @_;
	my @sorted = sort { $a <=> $b } @values;
	my $position = $fraction * $#sorted;
	my ($below, $above) = @sorted[ floor($position), ceil($position) ];

	return $below + ($above - $below) * ($position - floor($position));
}

sub quantile
{
	my ($self, $column, $fraction) = @_;

	return _quantile($fraction, @{ $self->{samples}{$column} });
}

sub median
{
	my ($self, $column) = @_;

	return $self->quantile($column, 0.5);
}

# The 97.5th percentile of Student's t, by the first terms of its series.  That
# is within 1% from three degrees of freedom up.
sub _student
{
	my ($freedom) = @_;

	return 1.96 + 2.372 / $freedom + 2.823 / $freedom**2 +
	  2.556 / $freedom**3;
}

# Neighbouring rounds share their disturbances, so taking each for an
# independent observation would make the interval too narrow.
sub _batch_estimate
{
	my ($batch, @ratios) = @_;
	my @logs;

	push @logs, log _quantile(0.5, splice @ratios, 0, $batch) while @ratios;

	my $mean = sum(@logs) / @logs;
	my $variance = sum(map { ($_ - $mean)**2 } @logs) / $#logs;
	my $margin = _student($#logs) * sqrt($variance / @logs);

	return [ map { exp } $mean, $mean - $margin, $mean + $margin ];
}

# How many times the value of $versus the value of $column is, from the rounds'
# own ratios, which drift between rounds does not disturb.  Returns a list
# reference: the ratio and, with "batch", the ends of its 95% confidence
# interval.  The list is empty if there is nothing to compare.
sub ratio
{
	my ($self, $column, $versus) = @_;
	my ($top, $bottom) = @{ $self->{samples} }{ $column, $versus };

	return [] if !$top || !$bottom || grep { $_ == 0 } @{$bottom};

	my @ratios = map { $top->[$_] / $bottom->[$_] } 0 .. $#{$top};
	return _batch_estimate($self->{batch}, @ratios) if $self->{batch};
	return [ _quantile(0.5, @ratios) ];
}

# Likewise, how many times the cost of $versus the cost of $column is.
sub cost_ratio
{
	my ($self, $column, $versus) = @_;

	return $self->ratio($self->{rate} ? ($versus, $column) : ($column, $versus));
}

1;
