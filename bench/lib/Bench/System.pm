package Bench::System;

# Programs and waiting.  Every failure is fatal.

use strict;
use warnings;

use Exporter    qw(import);
use IPC::Run    ();
use Time::HiRes qw(clock_gettime sleep CLOCK_MONOTONIC);

our @EXPORT_OK = qw(capture now one_core wait_until);

my $PATIENCE = 180;

sub now
{
	return clock_gettime(CLOCK_MONOTONIC);
}

# Returns what a program writes to its standard output and error.
sub capture
{
	my @command = @_;
	my $output;

	IPC::Run::run(\@command, \undef, '>&', \$output) or die "$command[0] failed:\n$output";
	return $output;
}

# The start of a command that is to run on just one core
sub one_core
{
	return qw(taskset --cpu-list), capture(qw(taskset --pid --cpu-list), $$) =~ /: (\d+)\S*$/;
}

sub wait_until
{
	my ($what, $condition) = @_;
	my $deadline = now() + $PATIENCE;

	until ($condition->())
	{
		die "gave up waiting until $what\n" if now() > $deadline;
		sleep 0.02;
	}
	return;
}

1;
