package Bench::Rows;

# Every row of the benchmark, and the choice among them that ROWS and CONNINFO
# make.  A row is a hash of:
#   name       what ROWS selects it by
#   measure    takes a Bench::Lab and returns a list of Bench::Figure
#   settings   for its servers
#   preload    another library for those that have seqlocal
#   in_memory  true if their files should be
#   apart      true if no two variants may share one, and so its caches
#   private    true if a user's server will not do
#   unpublished  true if its figures are left out of docs/benchmarks.md

use strict;
use warnings;

use Bench::Rows::Bulk;
use Bench::Rows::Following;
use Bench::Rows::Gapless;
use Bench::Rows::SingleRow;
use Bench::Rows::Tools;
use Bench::Rows::Upserts;
use Bench::Rows::Widen;
use Bench::Rows::WidenConcurrently;

sub all
{
	return Bench::Rows::SingleRow::rows(), Bench::Rows::Bulk::rows(),
	  Bench::Rows::Upserts::rows(), Bench::Rows::Gapless::rows(),
	  Bench::Rows::Following::rows(), Bench::Rows::Tools::rows(),
	  Bench::Rows::Widen::rows(),
	  Bench::Rows::WidenConcurrently::rows();
}

sub chosen
{
	my %rows = map { $_->{name} => $_ } grep { !($ENV{CONNINFO} && $_->{private}) } all();
	my @names = ($ENV{ROWS} // q{}) =~ /[^\s,]+/g;

	return grep { $rows{ $_->{name} } } all() if !@names;
	return map {
		$rows{$_} // die "ROWS: there is no \"$_\"; choose from: @{[ sort keys %rows ]}\n"
	} @names;
}

1;
