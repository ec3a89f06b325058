package Bench::Turns;

# Times a small statement with bench/turns.c.

use strict;
use warnings;

use File::Basename qw(dirname);
use File::Temp qw(tempdir);

use Bench::System qw(capture one_core);

# Takes the statement, a turn as [mode, statements, rounds], and the variants.
# Returns the fields "samples" and "batch" of a figure.
#
# A server is a little faster or slower for as long as it runs, by where its
# code and data happen to lie in memory.  More rounds would not average that
# out, so each batch of rounds has newly started servers.  All share one core
# with the client, or the scheduler's choices would decide.
sub take
{
	my ($lab, $sql, $turn, @variants) = @_;
	my ($mode, $statements, $rounds) = @{$turn};
	my @pinned = one_core();
	my $program = tempdir(CLEANUP => 1) . '/turns';
	my %samples;

	capture(qw(cc -O2 -o), $program, dirname(__FILE__) . '/../../turns.c',
		split q{ }, capture(qw(pkg-config --cflags --libs libpq)));
	for (1 .. $lab->size(7, 4))
	{
		$lab->restart_servers(@pinned);

		# The numbers begin anew.
		$_->query('TRUNCATE t RESTART IDENTITY') for $sql =~ /\$1/ ? @variants : ();
		for my $round (split /\n/,
			capture(@pinned, $program, $mode, $statements, $lab->size($rounds, 5),
				$sql, map { $_->conninfo } @variants))
		{
			my @times = split q{ }, $round;

			push @{ $samples{ $variants[$_]{name} } },
			  $times[$_] / ($mode eq 'connect' ? 1 : $statements)
			  for keys @variants;
		}
	}
	return samples => \%samples, batch => $lab->size($rounds, 5);
}

1;
