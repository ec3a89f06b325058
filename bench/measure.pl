#!/usr/bin/perl

# Usage: perl bench/measure.pl RESULTS [COMMIT]
#
# Measures the chosen rows, and stores each one's figures or its error for
# report.pl.  bench/run calls this, and documents the settings.

use strict;
use warnings;

use FindBin;
use lib "$FindBin::Bin/lib";

use Bench::Lab;
use Bench::Results;
use Bench::Rows;

my ($results, $commit) = @ARGV;
my $signal;

# Dying, unlike a signal's default action, lets the lab remove its servers.
local @SIG{qw(INT TERM HUP PIPE)} = (sub { $signal = $_[0]; die "stopped\n" }) x 4;

for my $row (Bench::Rows::chosen())
{
	my $lab = Bench::Lab->new($row, $results);
	my $start = time;
	my %result = (commit => $commit);

	eval {
		$result{figures} = [ $row->{measure}->($lab) ];
		$result{setting} = $lab->describe;
	} or $result{error} = $@;
	$lab->release;
	die "stopped by SIG$signal\n" if $signal;

	Bench::Results::store($results, $row->{name}, \%result);
	printf {*STDERR} "%s: %d s\n%s", $row->{name}, time - $start, $result{error} // q{};
}
