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
my @rows = Bench::Rows::chosen();
my $lab = Bench::Lab->new(
	quick => $ENV{QUICK},
	conninfo => $ENV{CONNINFO},
	cores => $ENV{CORES},
	results => $results);
my $signal;

# Dying, unlike a signal's default action, lets the lab remove its servers.
local @SIG{qw(INT TERM HUP)} = (sub { $signal = $_[0]; die "stopped\n" }) x 3;
local $SIG{PIPE} = sub { die "a client has gone\n" };

while (my ($index, $row) = each @rows)
{
	my $start = time;
	my %result = (commit => $commit);

	printf {*STDERR} '[%d/%d] %s ', $index + 1, scalar @rows, $row->{name};
	eval {
		$lab->use_servers($row->{servers});
		$result{setting} = $lab->describe;
		$result{figures} = [ $row->{measure}->($lab) ];
		1;
	} or $result{error} = $@;
	last if $signal;

	Bench::Results::store($results, $row->{name}, \%result);
	printf {*STDERR} " %d s\n", time - $start;
	next unless $result{error};

	# The servers may be in any state, so the next row gets new ones.
	print {*STDERR} "$row->{name} failed: $result{error}";
	$lab->release;
}
$lab->release;
die "\nstopped by SIG$signal\n" if $signal;
