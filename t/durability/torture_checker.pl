# The torture run can fail.

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use SeqlocalTest qw(methods);
use Test::More;

# Returns the exit status and the output.
sub outcome
{
	my (@command) = @_;

	IPC::Run::run(\@command, '>&', \my $output);
	return ($? >> 8, $output);
}

# Takes the text of each client's record.
sub check
{
	my (@records) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir();

	append_to_file("$directory/$_", $records[$_]) for keys @records;
	return join q{: },
	  outcome('test/torture/check', map { "$directory/$_" } keys @records);
}

# Neighbours this large are the same number in floating point.
my $BIG = 1 << 60;

# name => [exit status, what the output says, the records]
my %cases = (
	'runs that only touch pass' => [
		0, '20 values committed, 0 repeated',
		"10 19 1 a\n1 8 1 a\n", "9 9 1 b\n100 100 1 b\n"
	],
	'one shared value fails' => [
		1, '10 to 10 went to both a and b.*, 1 repeated',
		"1 10 1 a\n", "10 12 1 b\n"
	],
	'runs inside another fail' =>
	  [ 1, ', 5 repeated', "1 100 1 a\n", "5 6 1 b\n", "50 52 1 c\n" ],
	'a repeat within one client fails' =>
	  [ 1, ', 1 repeated', "7 7 1 a\n7 7 1 a\n" ],
	'runs that interleave pass' => [
		0, '1029 values committed, 0 repeated',
		"1 2049 1024 a\n", "2 1024 1 b\n", "1026 3074 1024 c\n"
	],
	'runs with the same wide step fail' => [
		1, '1025 to 2049 went to both a and b.*, 2 repeated',
		"1 2049 1024 a\n", "1025 4097 1024 b\n"
	],
	'a narrow run across a wide one fails' => [
		1, '1025 to 1025 went to both a and b.*, 1 repeated',
		"1 2049 1024 a\n", "1000 1100 1 b\n"
	],
	'a repeat behind a later run fails' =>
	  [ 1, ', 1 repeated', "1 2049 1024 a\n", "2 4098 1024 b\n", "2049 2049 1 c\n" ],
	'large neighbours pass' => [
		0, '4 values committed, 0 repeated',
		map { sprintf "%d %d 1024 a\n", $_, $_ + 1024 } $BIG, $BIG + 1
	],
	'a large repeat fails' => [
		1, ($BIG + 3) . ' to ' . ($BIG + 3) . ' went.*, 1 repeated',
		map { sprintf "%d %d 1 a\n", $_, $_ + 2 } $BIG + 3, $BIG + 1
	],
	'an empty record is no pass' => [ 2, 'empty', q{} ],
	'nor is a damaged one' => [ 2, 'malformed', "1 10 1 a\n11 2" ],
	'nor a run that misses its end' => [ 2, 'malformed', "1 10 4 a\n" ],
	'nor a step that is no power of two' => [ 2, 'malformed', "1 10 3 a\n" ]);

for my $name (sort keys %cases)
{
	my ($status, $message, @records) = @{ $cases{$name} };

	like(check(@records), qr/\A$status: .*$message/s, $name);
}

for my $method (methods('logs_ahead'))
{
	local @ENV{qw(SEED VALUES CRASHES TIME_LIMIT CLIENTS WITHOUT_WAL METHODS)} =
	  (1, 0, 5, 300, 4, 1, $method);
	my ($status, $output) = outcome(qw(test/torture/run --sandboxed));

	is($status, 1, "$method: a build that logs no draw fails");
	like($output, qr/^\d+ values committed, [1-9]\d* repeated$/m,
		"$method: for repeats");
}

{
	local @ENV{qw(SEED VALUES CRASHES TIME_LIMIT CLIENTS WITHOUT_UNDO METHODS)} =
	  (1, 0, 1, 300, 1, 1, 'gapless');

	like(
		join(q{: }, outcome(qw(test/torture/run --sandboxed))),
		qr/\A1: .*^ledger has [1-9]\d* gaps.*^tenant \d has [1-9]\d* gaps/ms,
		'gapless: a build that ignores savepoints fails for gaps');
}

done_testing();
