package Bench::Report;

# The figures as Markdown, aligned so that it also reads well in a terminal.

use strict;
use warnings;

use List::Util qw(any max uniq);

use Bench::Figure;

sub _number
{
	my ($value) = @_;
	my $decimals = abs $value >= 100
	  || $value == int $value ? 0 : abs $value >= 10 ? 1 : 2;
	my $text = sprintf '%.*f', $decimals, $value;

	1 while $text =~ s/^(-?\d+)(\d{3})/$1,$2/;
	return $text;
}

sub _cell
{
	my ($figure, $column) = @_;
	my ($first) = $figure->measured;
	my $compare = $figure->{compare};

	return q{} unless $figure->{samples}{$column};

	my $value = _number($figure->median($column));
	return $value if !$compare || $column eq $first;

	my $gain = $figure->gain($column, $first);
	my $cost = $figure->cost_ratio($column, $first);
	return sprintf '%s (%.2fx)', $value, $gain->[0] if $compare eq 'gain';
	return sprintf '%s (%.2fx)', $value, $cost->[0] if $compare eq 'cost';

	my @change = map { 100 * ($_ - 1) } @{ $figure->{rate} ? $gain : $cost };
	return sprintf '%+.1f%% (%+.1f to %+.1f)', @change if $figure->{batch};
	return sprintf '%s (%+.1f%%)', $value, @change;
}

# The widest interquartile range of any column, relative to its median.
sub _spread
{
	my ($figure) = @_;
	my @columns = grep { @{ $figure->{samples}{$_} } > 1 } $figure->measured;

	return q{} if $figure->{batch} || !@columns || !$figure->{compare};
	return sprintf '%.0f%%', 100 * max map {
		($figure->quantile($_, 0.75) - $figure->quantile($_, 0.25)) /
		  $figure->median($_)
	} @columns;
}

# The first $text_columns columns are aligned left, the others right.
sub _table
{
	my ($text_columns, $header, @rows) = @_;
	my (@formats, @rule);

	for my $column (0 .. $#{$header})
	{
		my $width = max 3, map { length $_->[$column] } $header, @rows;
		my $is_text = $column < $text_columns;

		push @formats, $is_text ? "%-${width}s" : "%${width}s";
		push @rule, '-' x ($width - 1) . ($is_text ? q{-} : q{:});
	}

	my $format = '| ' . join(' | ', @formats) . " |\n";
	return join q{}, map { sprintf $format, @{$_} } $header, \@rule, @rows;
}

sub _figures
{
	my @figures = @_;
	my %measured = map { $_ => 1 } map { $_->measured } @figures;
	my @columns =
	  grep { $measured{$_} } uniq map { @{ $_->{columns} } } @figures;
	my $has_spread = any { _spread($_) } @figures;
	my @rows;

	for my $figure (@figures)
	{
		push @rows,
		  [
			@{$figure}{qw(title unit)},
			map({ _cell($figure, $_) } @columns),
			$has_spread ? _spread($figure) : ()
		  ];
	}
	return _table(
		2,
		[
			'Workload', 'Unit',
			map({ Bench::Figure::label($_) } @columns),
			$has_spread ? 'Spread' : ()
		],
		@rows);
}

# $notes is a list of sentences to go above the tables.
sub tables
{
	my ($notes, @figures) = @_;
	my @sections;

	for my $table (uniq map { $_->{table} } @figures)
	{
		push @sections, "### $table\n\n"
		  . _figures(grep { $_->{table} eq $table } @figures);
	}
	return join "\n", join(q{}, map { "- $_\n" } @{$notes}), @sections;
}

sub _verdicts
{
	my ($figure, $columns, $kind, $factor, $versus) = @_;
	my $within = $kind eq 'within';
	my @rows;

	for my $column (@{$columns})
	{
		my ($ratio) = @{ $figure->cost_ratio($within ? ($column, $versus) : ($versus, $column)) }
		  or next;

		push @rows,
		  [
			"$figure->{title}, $figure->{unit}",
			sprintf($within ? '%s: within %sx of %s' : '%s: %sx as fast as %s',
				Bench::Figure::label($column), $factor, Bench::Figure::label($versus)),
			sprintf('%.4fx', $ratio),
			($within ? $ratio <= $factor : $ratio >= $factor) ? 'yes' : '**no**'
		  ];
	}
	return @rows;
}

sub targets
{
	my @figures = @_;
	my @rows;

	for my $figure (@figures)
	{
		push @rows, _verdicts($figure, @{$_}) for @{ $figure->{targets} };
	}
	return unless @rows;
	return
		"### Targets\n\n"
	  . _table(2, [qw(Workload Target Measured Met)], @rows)
	  . sprintf "\n%d of %d targets are met.\n",
	  scalar(grep { $_->[-1] eq 'yes' } @rows), scalar @rows;
}

1;
