package Bench::Csv;

# The figures as CSV: one line for each column of each figure.

use strict;
use warnings;

use Bench::Figure;

sub _line
{
	my @fields = @_;

	return
	  join(q{,}, map { /[",]/ ? q{"} . s/"/""/gr . q{"} : $_ } @fields)
	  . "\n";
}

sub csv
{
	my @figures = @_;
	my $text = _line(
		qw(table workload unit column samples min q1 median q3 max
		  cost_ratio_to_first_column ratio_low ratio_high));

	for my $figure (@figures)
	{
		my @columns = $figure->measured;

		for my $column (@columns)
		{
			my @ratio = map { sprintf '%.4f', $_ }
			  @{ $figure->cost_ratio($column, $columns[0]) };

			$text .= _line(
				@{$figure}{qw(table title unit)},
				Bench::Figure::label($column),
				scalar @{ $figure->{samples}{$column} },
				map({ 0 + sprintf '%.3f', $figure->quantile($column, $_ / 4) }
					0 .. 4),
				map { $ratio[$_] // q{} } 0 .. 2);
		}
	}
	return $text;
}

1;
