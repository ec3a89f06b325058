#!/usr/bin/perl

# Usage: perl bench/report.pl RESULTS [DOCS]
#
# Prints the stored results of the chosen rows with their targets, and writes
# the tables and the chart.  Given DOCS, it takes every row, and also
# replaces the figures there.  It fails if a row has no result.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";

use List::Util qw(uniq);
use Path::Tiny qw(path);

use Bench::Chart;
use Bench::Report;
use Bench::Results;
use Bench::Rows;

my ($directory, $docs) = @ARGV;
my (@results, @missing);

STDOUT->autoflush;

sub command
{
	return join q{ }, 'make bench',
	  map({ $ENV{$_} ? "$_=1" : () } qw(QUICK PUBLISH)),
	  $ENV{ROWS} && !$docs ? "ROWS='$ENV{ROWS}'" : (),
	  $ENV{CONNINFO}       ? 'CONNINFO=...'      : ();
}

# Names the commit of most rows, and then the rows of each other one.
sub commits
{
	my %rows;

	push @{ $rows{ $_->{commit} } }, $_->{name}
	  for grep { $_->{commit} } @results;

	my ($usual, @others) =
	  sort { @{ $rows{$b} } <=> @{ $rows{$a} } || $a cmp $b } keys %rows;
	return unless $usual;
	return join '; ', "Code: commit $usual",
	  map { "$_ for " . join ', ', @{ $rows{$_} } } @others;
}

sub publish
{
	my ($tables) = @_;
	my $page = path("$docs/benchmarks.md")->slurp;
	my $figures = "![Speed relative to CACHE 1](benchmarks.svg)\n\n$tables";

	die "not published: the rows were measured on different servers\n"
	  if uniq(map { "@{ $_->{setting} }" } @results) > 1;
	$page =~
	  s/^<!-- figures: [^\n]*\n\K.*(?=^<!-- end of figures -->)/\n$figures\n/ms
	  or die "$docs/benchmarks.md has no place for the figures\n";
	path("$docs/benchmarks.md")->spew($page);
	path("$directory/benchmarks.svg")->copy($docs);
	return;
}

for my $row ($docs ? Bench::Rows::all() : Bench::Rows::chosen())
{
	my $result = Bench::Results::load($directory, $row->{name});

	if ($result && !$result->{error})
	{
		push @results, { %{$result}, name => $row->{name} };
	}
	else
	{
		push @missing, $row->{name};
	}
}
die "no row has a result\n" unless @results;

my @figures = map { @{ $_->{figures} } } @results;
my $tables = Bench::Report::tables(
	[
		'Command: `' . command() . q{`}, commits(),
		uniq(map { @{ $_->{setting} } } @results)
	],
	@figures);
my $report = join "\n", $tables, Bench::Report::targets(@figures);

path("$directory/figures.md")->spew($report);
path("$directory/benchmarks.svg")->spew(Bench::Chart::svg(@figures));
print "\n$report\nThe figures and the chart are in $directory.\n";

die $docs ? 'not published: ' : q{},
  "some rows have no result; measure them with ROWS='@missing'\n"
  if @missing;
publish($tables) if $docs;
