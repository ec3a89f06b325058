# A sequence's new storage exists on a standby only once the ALTER's commit has
# arrived.  A value from that storage must wait for that, however the ALTER was
# committed.

use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use SeqlocalDraws qw(connect_to connect_for renew_schema draw warm);
use SeqlocalTest qw(variants);
use SeqlocalWal qw(start_quiet_node);
use Test::More;

my $primary = start_quiet_node(
	'primary',
	init => { allows_streaming => 1 },
	conf => "max_connections = 60\nsynchronous_commit = local\n"
	  . "synchronous_standby_names = '*'");

$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

# The sequences' names say who draws after the ALTER.  In "savepoint", a later
# ALTER was rolled back.
my @SEQUENCES = qw(same other savepoint undrawn);
my $admin = connect_to($primary);
my @cases;

for my $method (variants())
{
	renew_schema(connect_for($primary, $method),
		map { "CREATE SEQUENCE $_ START $method->{start}" } @SEQUENCES);
	for my $sequence (@SEQUENCES)
	{
		my $session = connect_for($primary, $method);

		$session->query("BEGIN; ALTER SEQUENCE $sequence NO CYCLE");
		$session->query("SAVEPOINT a; ALTER SEQUENCE $sequence NO CYCLE; ROLLBACK TO a")
		  if $sequence eq 'savepoint';
		warm($session, $sequence, $method) if $sequence ne 'undrawn';
		push @cases, { method => $method, sequence => $sequence, session => $session };
	}
}

# The standby confirms the records of those draws, and misses the commits.
$admin->query(
	q{SET synchronous_commit = on; SELECT pg_logical_emit_message(true, 'wait', '')});
$standby->stop;
$_->{session}->query('COMMIT') for @cases;

for my $case (@cases)
{
	$case->{session} = connect_for($primary, $case->{method})
	  if $case->{sequence} eq 'other';

	my $session = $case->{session};
	my $activity =
	  q{FROM pg_stat_activity WHERE query = 'COMMIT' AND pid = } . $session->pid;

	$session->query('SET synchronous_commit = on; BEGIN');
	$case->{value} = draw($session, $case->{sequence});
	$session->start('COMMIT');
	$primary->poll_query_until('postgres',
		"SELECT wait_event IN ('SyncRep', 'ClientRead') $activity");
	is($admin->query("SELECT wait_event $activity"),
		'SyncRep', "$case->{method}{title}, $case->{sequence}: the commit waits");
}

$standby->start;
$_->{session}->result for @cases;
$primary->stop('immediate');
$standby->promote;

my $survivor = connect_to($standby);

$_->{method}->resumes_ok(draw($survivor, "$_->{method}{schema}.$_->{sequence}"),
	$_->{value}, "$_->{method}{title}, $_->{sequence}: the value is not repeated")
  for @cases;

done_testing();
