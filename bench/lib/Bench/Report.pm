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

# A bracket is always the column's value over the first column's, whether more is
# better or worse.  It compares neighbouring samples, so on a drifting machine the
# medians can point the other way.  The ratio is the better evidence, and then
# stands alone.
sub _cell
{
	my ($figure, $column) = @_;
	my ($first) = $figure->measured;
	my $compare = $figure->{compare};

	return q{} unless $figure->{samples}{$column};

	my $value = _number($figure->median($column));
	return $value if !$compare || $column eq $first;

	my @ratio = @{ $figure->ratio($column, $first) };
	my @change = map { 100 * ($_ - 1) } @ratio;
	return sprintf '%+.1f%% (%+.1f to %+.1f)', @change if $figure->{batch};

	my $bracket = $compare eq 'change' ? sprintf('%+.1f%%', @change) : sprintf('%.2fx', @ratio);
	my $difference = $figure->median($column) - $figure->median($first);
	return $difference * $change[0] < 0 ? $bracket : "$value ($bracket)";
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

# Turns figures into lines of tables.  A line is a hash of the figure's "table",
# "title" and "unit", the labels of its "columns", and its "cells" by label.
sub lines
{
	my @figures = @_;
	my (@lines, %is_rate);

	for my $figure (@figures)
	{
		my ($table, $rate) = ($figure->{table}, $figure->{rate} // 0);
		my @columns = @{ $figure->{columns} };

		die "the table \"$table\" compares both rates and costs\n"
		  if $figure->{compare} && ($is_rate{$table} //= $rate) != $rate;
		push @lines,
		  {
			%{$figure}{qw(table title unit)},
			columns => [ map { Bench::Figure::label($_) } @columns ],
			cells => {
				map({ Bench::Figure::label($_) => _cell($figure, $_) } @columns),
				Spread => scalar _spread($figure)
			}
		  };
	}
	return @lines;
}

# The lines again, from what tables() has made of them
sub parse_lines
{
	my ($markdown) = @_;
	my @lines;

	while ($markdown =~ /^### (.*)\n\n((?:[|].*\n)+)/mg)
	{
		my ($table, $body) = ($1, $2);
		my ($header, undef, @rows) = map { [/[|] *([^|]*?) *(?=[|])/g] } split /\n/, $body;
		my (undef, undef, @columns) = @{$header};

		for my $row (@rows)
		{
			my %line = (table => $table, columns => [ grep { $_ ne 'Spread' } @columns ]);

			(@line{qw(title unit)}, @{ $line{cells} }{@columns}) = @{$row};
			push @lines, \%line;
		}
	}
	return @lines;
}

sub _section
{
	my @lines = @_;
	my @columns;

	for my $column (uniq(map { @{ $_->{columns} } } @lines), 'Spread')
	{
		push @columns, $column if any { length $_->{cells}{$column} } @lines;
	}
	return "### $lines[0]{table}\n\n"
	  . _table(
		2,
		[ 'Workload', 'Unit', @columns ],
		map { [ @{$_}{qw(title unit)}, map { $_ // q{} } @{ $_->{cells} }{@columns} ] } @lines);
}

sub tables
{
	my @lines = @_;
	my @sections;

	for my $table (uniq map { $_->{table} } @lines)
	{
		push @sections, _section(grep { $_->{table} eq $table } @lines);
	}
	return join "\n", @sections;
}

# Says where each row was measured, in a list item for each machine.  Takes hashes of
# a row's "name", "setting" and "commit".
sub origins
{
	my @rows = @_;
	my $list = q{};

	for my $setting (uniq map { $_->{setting} } @rows)
	{
		my @here = grep { $_->{setting} eq $setting } @rows;
		my %names;

		push @{ $names{ $_->{commit} } }, $_->{name} for @here;
		$list .= "- $setting\n";
		$list .= '  - ' . join(', ', @{ $names{$_} }) . ($_ && ": commit $_") . "\n" for uniq map { $_->{commit} } @here;
	}
	return $list;
}

# The rows again, from what origins() has made of them
sub parse_origins
{
	my ($markdown) = @_;
	my @rows;

	while ($markdown =~ /^- (.*)\n((?:  - .*\n)+)/mg)
	{
		my ($setting, $groups) = ($1, $2);

		for my $group ($groups =~ /^  - (.*)/mg)
		{
			my ($names, $commit) = split /: commit /, $group;

			push @rows, map { +{ name => $_, setting => $setting, commit => $commit // q{} } } split /, /, $names;
		}
	}
	return @rows;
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
