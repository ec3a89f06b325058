# Under writers with long, rolled-back and prepared transactions, and across a
# crash, a reader that polls up to the high-water mark sees every row exactly
# once.  One that polls for ids above the last it saw does not, unless the method
# is transactional.

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_for renew_schema);
use SeqlocalTest qw(variants builtin_method method_settings start_node);
use SeqlocalWal qw(crash_by_shutdown);
use Test::More;

my $POLLS = 30;
my $INSERT = 'INSERT INTO outbox SELECT FROM generate_series(1, :rows);';
my $PAUSE = 'SELECT pg_sleep(random() / 100);';

my $node = start_node('main',
	conf => method_settings()
	  . "max_prepared_transactions = 4\nlog_statement = none\n");

my $scripts = PostgreSQL::Test::Utils::tempdir();
my %writers = (
	quick => $INSERT,
	long => "BEGIN;\n$INSERT\n$PAUSE\n$INSERT\nCOMMIT;",
	undone => "BEGIN;\n$INSERT\n$PAUSE\nROLLBACK;",
	reset => "$INSERT\nDISCARD SEQUENCES;",
	prepared => "BEGIN;\n$INSERT\nPREPARE TRANSACTION 'w:client_id';\n"
	  . "$PAUSE\nCOMMIT PREPARED 'w:client_id';");
append_to_file("$scripts/$_", "\\set rows random(1, 30)\n$writers{$_}\n")
  for keys %writers;

sub start_writers
{
	my ($method) = @_;
	my %settings = (search_path => $method->{schema}, %{ $method->{parameters} });

	local $ENV{PGOPTIONS} = join q{ }, map { "-c $_=$settings{$_}" } keys %settings;
	return IPC::Run::start(
		[
			qw(pgbench --no-vacuum --client=4 --time=600),
			(map { "--file=$scripts/$_" } sort keys %writers),
			$node->connstr('postgres')
		],
		'>&' => \my $output);
}

# Each reader is a hash of where it stands, and how often it saw each id.
sub read_rows
{
	my ($session, $reader, $condition) = @_;
	my @ids = map { @{$_} }
	  $session->rows("SELECT id FROM outbox WHERE id > $reader->{at} $condition");

	$reader->{seen}{$_}++ for @ids;
	return @ids;
}

# Returns whether the careful reader found anything.
sub poll
{
	my ($session, $careful, $naive) = @_;
	my @ids = read_rows($session, $naive, 'ORDER BY id');
	my $mark = $session->query(q{CALL seqlocal.high_water_mark('outbox_id_seq')});

	$naive->{at} = $ids[-1] if @ids;
	@ids = read_rows($session, $careful, "AND id <= $mark");
	$careful->{at} = $mark;
	return scalar @ids;
}

for my $method (builtin_method(), variants())
{
	my ($careful, $naive) = map { +{ at => 0, seen => {} } } 1, 2;
	my $session = connect_for($node, $method);

	renew_schema($session,
		    'CREATE TABLE outbox (id bigint PRIMARY KEY GENERATED ALWAYS AS '
		  . "IDENTITY (START $method->{start}))");

	for (1, 2)
	{
		my $pgbench = start_writers($method);
		my ($found, $deadline) =
		  (0, time + $PostgreSQL::Test::Utils::timeout_default);

		$found += !!poll($session, $careful, $naive)
		  while $found < $POLLS && time < $deadline;
		is($found, $POLLS, "$method->{title}: rows keep coming");

		crash_by_shutdown($node);
		$pgbench->finish;
		$session = connect_for($node, $method);
		$session->query("COMMIT PREPARED '$_->[0]'")
		  for $session->rows('SELECT gid FROM pg_prepared_xacts');
	}
	poll($session, $careful, $naive);

	my %all = map { $_->[0] => 1 } $session->rows('SELECT id FROM outbox');
	is_deeply($careful->{seen}, \%all,
		"$method->{title}: the mark's reader saw every row once");

	my $lost = grep { !$naive->{seen}{$_} } keys %all;
	$method->{transactional}
	  ? is($lost, 0, "$method->{title}: so did the naive reader")
	  : cmp_ok($lost, '>', 0, "$method->{title}: the naive reader lost some");
	$session->quit;
}

done_testing();
