# A synchronous standby has the record for every committed value, and refuses
# what it refuses for a builtin sequence.

use strict;
use warnings;

use PostgreSQL::Test::Cluster;
use SeqlocalDraws qw(connect_for renew_schema draw warm was_routed);
use SeqlocalTest qw(methods builtin_method);
use SeqlocalWal qw(start_quiet_node freeze_wal_writer flush_wal
  roll_back_a_record records_written_by);
use StockServer qw(outcome);
use Test::More;

my $primary = start_quiet_node('primary', init => { allows_streaming => 1 });

my @sequences = qw(safe rolled_back flushed_locally committed_locally borrowed);

sub create_objects
{
	my ($method) = @_;
	my ($session, $start) = (connect_for($primary, $method), $method->{start});

	renew_schema(
		$session,
		"CREATE SEQUENCE s START $start;
		 CREATE TABLE t (id bigint GENERATED ALWAYS AS IDENTITY)",
		q{SELECT nextval('s')},
		$method->{logged_only} ? () : q{CREATE UNLOGGED SEQUENCE u; SELECT nextval('u')},
		map { "CREATE SEQUENCE $_ START $start" } @sequences);
	$session->quit;
	return;
}

create_objects($_) for builtin_method(), methods();

$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

$primary->append_conf('postgresql.conf', q{synchronous_standby_names = '*'});
$primary->restart;
$primary->poll_query_until('postgres',
	q{SELECT sync_state = 'sync' FROM pg_stat_replication})
  or BAIL_OUT('the standby is not synchronous');

my %reader = map { $_ => connect_for($standby, $_) } methods();
my $builtin_reader = connect_for($standby, builtin_method());

for my $sql (
	q{SELECT nextval('s')},
	q{SELECT nextval('u')},
	q{SELECT setval('s', 100)},
	q{SELECT currval('s')},
	'SELECT lastval()',
	'INSERT INTO t DEFAULT VALUES',
	'ALTER SEQUENCE s RESTART',
	'ALTER SEQUENCE s SET ACCESS METHOD builtin')
{
	my $refusal = $builtin_reader->attempt($sql);

	is( outcome($reader{$_}->attempt($sql)),
		$refusal->{state} ? outcome($refusal) : 'an error',
		"$_ on a standby: $sql")
	  for grep { !$_->{logged_only} || $sql !~ /'u'/ } methods();
}

for my $method (methods())
{
	is($reader{$method}->attempt(q{SELECT seqlocal.reserve('s', 10)})->{state},
		'25006', "$method on a standby: reserve");
	is( $reader{$method}->query(
			'SELECT count(*)
			 FROM seqlocal.sequences JOIN seqlocal.stats USING (sequence)
			 WHERE pg_table_is_visible(sequence)'),
		@sequences + ($method->{logged_only} ? 2 : 3),
		"$method: the views work on a standby, with unlogged sequences too");
}

# Only the server's own commit can wait for a standby, so a transaction that has
# written nothing is given a record and a commit record.
sub one_commit_pays
{
	my ($method) = @_;
	my $session = connect_for($primary, $method);

	draw($session, 's');
	roll_back_a_record($session, 's', $method);
	is_deeply(
		records_written_by(
			$primary, sub { $session->script((q{SELECT nextval('s')}) x 10) }),
		{ sequence => 0, noop => 1, commit => 1 },
		"$method: of ten commits under a record that the standby lacks, one pays");
	$session->quit;
	return;
}

my $wal_writer = freeze_wal_writer($primary);
one_commit_pays($_) for methods('logs_ahead');
kill 'CONT', $wal_writer;

# By method, then by sequence
my (%session, %committed);

# The sessions whose commits wait for the standby
my @waiting;

for my $method (methods())
{
	$session{$method}{$_} = connect_for($primary, $method) for @sequences;
	warm($session{$method}{safe}, 'safe', $method);
}
$standby->stop;

# Commits one value, and tests that the commit waits for the absent standby.
sub commit_waits
{
	my ($method, $sequence) = @_;
	my $session = $session{$method}{$sequence};
	my $activity =
	  q{FROM pg_stat_activity WHERE query = 'COMMIT' AND pid = } . $session->pid;

	$session->query('BEGIN');
	$committed{$method}{$sequence} = draw($session, $sequence);
	$session->start('COMMIT');
	push @waiting, $session;

	$primary->poll_query_until('postgres',
		"SELECT wait_event IN ('SyncRep', 'ClientRead') $activity");
	is($primary->safe_psql('postgres', "SELECT wait_event $activity"),
		'SyncRep', "$method, $sequence: the commit waits for the standby");
	return;
}

sub commit_without_standby
{
	my ($method) = @_;
	my $sessions = $session{$method};

	if ($method->{logs_ahead})
	{
		# It would hang if it waited.
		$committed{$method}{safe} = draw($sessions->{safe}, 'safe');
		is( $sessions->{safe}->query(q{SELECT currval('safe')}),
			$committed{$method}{safe},
			"$method: a commit does not wait when the standby has the record");
	}
	else
	{
		commit_waits($method, 'safe');
	}

	for my $sequence (qw(rolled_back flushed_locally))
	{
		$sessions->{$sequence}->query('BEGIN');
		warm($sessions->{$sequence}, $sequence, $method);
		$sessions->{$sequence}->query('ROLLBACK');
		flush_wal($primary) if $sequence eq 'flushed_locally';
		commit_waits($method, $sequence);
	}

	$sessions->{committed_locally}->query('SET synchronous_commit = local');
	warm($sessions->{committed_locally}, 'committed_locally', $method);
	$sessions->{committed_locally}->query('RESET synchronous_commit');
	commit_waits($method, 'committed_locally');

	$sessions->{safe}->query(q{BEGIN; SELECT nextval('borrowed')})
	  if $method->{concurrent};
	commit_waits($method, 'borrowed');
	return;
}

commit_without_standby($_) for methods();

$standby->start;
$_->result for @waiting;

my %survivor = map { $_ => connect_for($standby, $_) } methods();
$_->query('TABLE seqlocal.sequences') for values %survivor;

$primary->stop('immediate');
$standby->promote;

my $fresh_start = draw(connect_for($standby, builtin_method()), 'u');

for my $method (methods())
{
	my $survivor = $survivor{$method};

	$method->resumes_ok(draw($survivor, $_),
		$committed{$method}{$_}, "$method, $_: carries on when promoted")
	  for @sequences;
	is(draw($survivor, 'u'), $fresh_start,
		"$method: an unlogged sequence starts over like a builtin one")
	  if $method->{consecutive};
	warm($survivor, 'safe', $method);
	ok(was_routed($survivor, 'safe'), "$method: the promoted standby uses it");
	$survivor->quit;
}

done_testing();
