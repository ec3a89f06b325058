package Bench::System;

# Files, programs and waiting.  Every failure is fatal.

use strict;
use warnings;

use Exporter    qw(import);
use IPC::Run    ();
use Time::HiRes qw(clock_gettime sleep CLOCK_MONOTONIC);

our @EXPORT_OK =
  qw(capture now one_core read_file wait_until write_file);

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

sub read_file
{
	my ($path) = @_;

	open my $file, '<', $path or die "could not read $path: $!\n";
	my $text = do { local $/ = undef; <$file> };
	close $file;
	return $text;
}

sub write_file
{
	my ($path, $text) = @_;

	open my $file, '>', $path or die "could not create $path: $!\n";
	print {$file} $text;
	close $file or die "could not write $path: $!\n";
	return;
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
