# No snowflake id comes twice, whatever the clock does.
#
# libfaketime stops the servers' clock at the time that a file names, so every id
# can be predicted, and the passing of time cannot hide a position that was lost.

use strict;
use warnings;

use Carp qw(croak);
use List::Util qw(uniq);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use SeqlocalDraws qw(connect_to draw draw_all);
use SeqlocalWal qw(start_quiet_node crash_by_killing crash_by_shutdown);
use Test::More;
use Time::Local qw(timegm_modern);

my $NODE = 7;
my $STEP = 1024;
my $MILLISECOND = 1 << 22;

my ($library) = glob '/usr/{,local/}lib*/{,*/}faketime/libfaketime.so*'
  or BAIL_OUT('libfaketime is not installed');
my $clock = PostgreSQL::Test::Utils::tempdir() . '/clock';

my $node = start_quiet_node(
	'main',
	init => { allows_streaming => 1 },
	conf => "seqlocal.node_id = $NODE\n");

# The file is replaced whole, since a server may read it at any moment.
#
# A checkpointer that is awake after the clock has gone back by months fails an
# assertion about its timeout.  On a quiet node, one that sleeps stays asleep.
sub set_clock
{
	my ($moment) = @_;

	$node->poll_query_until('postgres',
		q{SELECT wait_event = 'CheckpointerMain' FROM pg_stat_activity
		  WHERE backend_type = 'checkpointer'})
	  or croak 'the checkpointer is never idle';
	append_to_file("$clock.new", "$moment\n");
	rename "$clock.new", $clock or croak "could not replace $clock: $!";
	return;
}

# Sets the clock to a new year's first moment, and returns a node's first id then.
sub set_year
{
	my ($year, $number) = @_;
	my $seconds =
	  timegm_modern(0, 0, 0, 1, 0, $year) - timegm_modern(0, 0, 0, 1, 0, 2023);

	set_clock("$year-01-01 00:00:00");
	return $seconds * 1000 * $MILLISECOND + ($number // $NODE);
}

# Runs code that starts a server.
sub with_clock
{
	my ($code) = @_;

	local $ENV{LD_PRELOAD} = $library;
	local $ENV{FAKETIME_TIMESTAMP_FILE} = $clock;
	local $ENV{FAKETIME_NO_CACHE} = 1;
	local $ENV{FAKETIME_DONT_FAKE_MONOTONIC} = 1;
	local $ENV{NO_FAKE_STAT} = 1;
	local $ENV{TZ} = 'UTC';
	return $code->();
}

my $first = set_year(2030);
with_clock(sub { $node->restart });

my $session = connect_to($node);
$session->query('CREATE SEQUENCE s USING snowflake');
is(draw($session, 's'), $first, 'the first id is that of the clock');

set_year(2029);
is(draw($session, 's'), $first + $STEP, 'a year back, ids carry on');
is(draw(connect_to($node), 's'), $first + 2 * $STEP, 'also in a new session');

$first = set_year(2031);
is(draw($session, 's'), $first, 'ids follow the clock forward');
set_year(2030);
is(draw($session, 's'), $first + $STEP, 'and stay there when it comes back');
set_year(2031);
is(draw($session, 's'), $first + 2 * $STEP, 'and when it shows that time again');

# Each round draws where the clock has just jumped to, so the crash follows the
# first id of a new record, or one that an earlier record has to cover.
my $year = 2031;
my %crash = (
	'immediate shutdown' => sub {
		with_clock(sub { crash_by_shutdown($node) });
	},
	'killed backend' => sub { crash_by_killing($node, $session->pid) });
for my $kind (sort keys %crash)
{
	for my $milliseconds (0, 400, 600)
	{
		set_year(++$year);
		$session->query('CHECKPOINT');
		draw($session, 's');
		set_clock("$year-01-01 00:00:00.$milliseconds");
		my $last = draw($session, 's', 100);

		set_year($year - 1);
		$crash{$kind}->();
		$session = connect_to($node);

		my $gap = draw($session, 's') - $last;
		ok( $gap > 0 && $gap % $STEP == 0 && $gap <= 500 * $MILLISECOND + $STEP,
			"$kind $milliseconds ms after a record, clock set back: ids go on"
		) or diag("the gap is $gap");
	}
}

# Ten milliseconds' worth of ids in no time at all
$first = set_year(2040);
my @writers = map { connect_to($node) } 1 .. 4;
$session->query('CREATE UNLOGGED TABLE burst (id bigint)');
$_->start(q{INSERT INTO burst SELECT nextval('s') FROM generate_series(1, 10240)})
  for @writers;
$_->result for @writers;
is( $session->query(
		'SELECT count(DISTINCT id), min(id), max(id), max(id & 1023) FROM burst'),
	join(q{|}, 40_960, $first, $first + 10 * $MILLISECOND - $STEP, $NODE),
	'a burst borrows from the future');
set_clock('2040-01-01 00:00:00.005');
is( draw($session, 's'),
	$first + 10 * $MILLISECOND,
	'the clock does not bring back what was borrowed');

my @own = draw_all($session, 's', 5000);
$session->query(
	'CREATE SEQUENCE other USING snowflake; SET seqlocal.node_id = ' . ($NODE + 1));
my @others = draw_all($session, 'other', 50_000);
$session->query('RESET seqlocal.node_id');
cmp_ok($others[-1], '>', $own[-1], "another node's burst spans the same time");
is(scalar uniq(@own, @others), 55_000, 'and has none of the same ids');

for my $moment ('2022-12-31 23:59:59.999', '2092-09-06 15:47:35.553')
{
	my $state =
	  q{SELECT last_value, count(*) FROM s, pg_seclabel, pg_sequence GROUP BY 1};

	$session->query('CREATE SEQUENCE IF NOT EXISTS plain');
	my $before = $session->query($state);

	set_clock($moment);
	for my $sql (
		q{SELECT nextval('s')},
		q{SELECT seqlocal.reserve('s', 2)},
		q{SELECT setval('s', 1)},
		'ALTER SEQUENCE s RESTART',
		'CREATE SEQUENCE refused USING snowflake',
		'ALTER SEQUENCE plain SET ACCESS METHOD snowflake')
	{
		my (undef, undef, $error) =
		  $node->psql('postgres', "\\set VERBOSITY verbose\n$sql");

		like(
			$error,
			qr/22008: the clock is out of range.*HINT:  Correct the server's clock/s,
			"at $moment, refused: $sql");
	}
	is($session->query($state), $before, "at $moment, nothing has changed");
}

for ([ '2023-01-01 00:00:00', $NODE ],
	[ '2092-09-06 15:47:35.5515', ((1 << 41) - 1) * $MILLISECOND + $NODE ])
{
	my ($moment, $id) = @{$_};

	set_clock($moment);
	is( $session->query(
			q{CREATE SEQUENCE edge USING snowflake; SELECT nextval('edge'); DROP SEQUENCE edge}
		),
		$id,
		"$moment is in range");
}

# The standby keeps the real time, which is years behind the primary's.
set_year(2041);
$node->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($node, 'base', has_streaming => 1);
$standby->start;
$node->append_conf('postgresql.conf', q{synchronous_standby_names = '*'});
$node->reload;
$node->poll_query_until('postgres',
	q{SELECT sync_state = 'sync' FROM pg_stat_replication})
  or BAIL_OUT('the standby is not synchronous');

# The record for the jump is written by a transaction that rolls back.
draw($session, 's');
set_year(2080);
$session->script('BEGIN', q{SELECT nextval('s')}, 'ROLLBACK');
my $last = draw($session, 's', 1000);
$node->stop('immediate');
$standby->promote;

my $gap = draw(connect_to($standby), 's') - $last;
ok($gap > 0 && $gap % $STEP == 0, 'after failover to a slow clock, ids go on')
  or diag("the gap is $gap");

done_testing();
