#!/usr/bin/perl

# Usage: perl bench/report.pl RESULTS [DOCS]
#
# Prints the stored results of the chosen rows with their targets, and writes
# the tables and the chart.  Given DOCS, it also replaces those rows' figures
# there.  It fails if a row has no result.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";

use List::Util qw(first);
use Path::Tiny qw(path);

use Bench::Chart;
use Bench::Report;
use Bench::Results;
use Bench::Rows;

my ($directory, $docs) = @ARGV;
my (@results, @missing);

STDOUT->autoflush;

# Puts each new item in the place of the old one that has the same fields, or else
# at the end.
sub replace
{
	my ($old, $new, @fields) = @_;
	my @items = @{$old};

	for my $item (@{$new})
	{
		my $place = first { "@{ $items[$_] }{@fields}" eq "@{$item}{@fields}" } keys @items;

		$items[ $place // @items ] = $item;
	}
	return @items;
}

# The page is the record of the rows that were left out, so a few rows can be
# measured again without the others.
sub publish
{
	my @published = grep { !$_->{unpublished} } @results;
	my @figures = grep { !$_->{unpublished} } map { @{ $_->{figures} } } @published;
	my $page = path("$docs/benchmarks.md");
	my ($head, $old, $tail) = $page->slurp =~ /(.*^<!-- figures: [^\n]*\n)(.*)(^<!-- end of figures -->.*)/ms
	  or die "$page has no place for the figures\n";

	$old = q{} if !$ENV{ROWS};

	my @origins = replace([ Bench::Report::parse_origins($old) ], \@published, 'name');
	my @lines = replace([ Bench::Report::parse_lines($old) ], [ Bench::Report::lines(@figures) ], qw(table title unit));

	$page->spew(
		join "\n", $head, "![Speed relative to CACHE 1](benchmarks.svg)\n",
		Bench::Report::origins(@origins), Bench::Report::tables(@lines), $tail);
	path("$docs/benchmarks.svg")->spew(Bench::Chart::svg(@lines));
	return;
}

for my $row (Bench::Rows::chosen())
{
	my $result = Bench::Results::load($directory, $row->{name});

	if ($result && !$result->{error})
	{
		push @results, { %{$result}, %{$row}{qw(name unpublished)}, commit => $result->{commit} // q{} };
	}
	else
	{
		push @missing, $row->{name};
	}
}
die "no row has a result\n" unless @results;

my @figures = map { @{ $_->{figures} } } @results;
my @lines = Bench::Report::lines(@figures);
my $report = join "\n", $ENV{QUICK} ? "These figures are of QUICK=1, and say nothing about speed.\n" : (),
  Bench::Report::origins(@results), Bench::Report::tables(@lines), Bench::Report::targets(@figures);

path("$directory/figures.md")->spew($report);
path("$directory/benchmarks.svg")->spew(Bench::Chart::svg(@lines));
print "\n$report\nThe figures and the chart are in $directory.\n";

die $docs ? 'not published: ' : q{},
  "some rows have no result; measure them with ROWS='@missing'\n"
  if @missing;
publish() if $docs;
