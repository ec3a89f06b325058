# Writers keep a ledger of what they commit, while widen_concurrently is cancelled,
# crashed and vacuumed at random.  The tables must agree with the ledger: now and
# under older snapshots, on a standby and on a subscriber.  The last round fails over.

use strict;
use warnings;

use Carp qw(croak);
use Concurrently qw($CHECKERS call wait_until phase traces damage);
use Dice;
use IPC::Run ();
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Time::HiRes qw(sleep);

my @SEEDS = Dice::seeds(3);
my $EVENTS = 4;

# The ledgers are wide from the start, and nothing ties them to the tables.  They
# get what the writers mean to write, not what a table returns.
my $TABLES = <<'SQL';
CREATE TABLE orders (id serial PRIMARY KEY, gone int, n int NOT NULL, note text) WITH (fillfactor = 90);
ALTER TABLE orders DROP gone, ALTER note SET STORAGE EXTERNAL;
CREATE INDEX ON orders (md5(note)) WHERE n % 2 = 0;
CREATE TABLE items (order_id int REFERENCES orders ON DELETE CASCADE, k int) PARTITION BY LIST ((k % 2));
CREATE TABLE even PARTITION OF items FOR VALUES IN (0);
CREATE TABLE odd PARTITION OF items FOR VALUES IN (1);
CREATE INDEX ON items (order_id);
ALTER TABLE even REPLICA IDENTITY FULL;
ALTER TABLE odd REPLICA IDENTITY FULL;
CREATE VIEW open_orders AS SELECT id, n FROM orders;
CREATE TABLE ledger (id bigint PRIMARY KEY, n int, note_length int, k int);
SQL
my $FAULTS = <<'SQL';
SELECT count(*) FROM (SELECT id::bigint, n, length(note || ''), k FROM orders LEFT JOIN items ON order_id = id) found
FULL JOIN ledger USING (id) WHERE (found.n, length, found.k) IS DISTINCT FROM (ledger.n, note_length, ledger.k);
SELECT (SELECT count(*) FROM ledger) - count(*) FROM orders;
SELECT count(k) - (SELECT count(*) FROM items) FROM ledger
SQL
my $SOUND = "0\n0\n0";
my $ROWS = <<'SQL';
INSERT INTO ledger SELECT i, i, CASE WHEN i % 50 = 0 THEN 3000 ELSE 20 END, CASE WHEN i % 9 = 0 THEN i END
FROM generate_series(1, 6000) i;
INSERT INTO orders SELECT id, n, repeat('x', note_length) FROM ledger;
INSERT INTO items SELECT id, k FROM ledger WHERE k IS NOT NULL;
SELECT setval('orders_id_seq', 6000);
SQL

# Each locks its row of the ledger first, so that the writers never deadlock
# among themselves.  They use the tables in both orders.
my $PICK = "\\set id random(1, 6500)\n\\set n random(1, 1000)\n\\set length 20 + 3000 * (:n / 900)\n";
my @SCRIPTS = map { $PICK . s/; /;\n/gr } (
	q{BEGIN; INSERT INTO orders (n, note) VALUES (:n, repeat('y', :length)); }
	  . q{INSERT INTO ledger VALUES (lastval(), :n, :length, :n); INSERT INTO items VALUES (lastval(), :n); COMMIT;},
	q{WITH l AS (UPDATE ledger SET n = :n WHERE id = :id RETURNING id) UPDATE open_orders SET n = :n WHERE id = (TABLE l);},
	q{BEGIN; WITH l AS (UPDATE ledger SET note_length = :length WHERE id = :id RETURNING id) }
	  . q{UPDATE orders SET note = repeat('z', :length) WHERE id = (TABLE l); }
	  . q{SAVEPOINT a; INSERT INTO orders (n) VALUES (-1); ROLLBACK TO a; COMMIT;},
	q{BEGIN; WITH l AS (UPDATE ledger SET k = k + 1 WHERE id = :id RETURNING id) }
	  . q{UPDATE items SET k = k + 1 WHERE order_id = (TABLE l); SELECT FROM orders WHERE id = 1; COMMIT;},
	q{WITH l AS (DELETE FROM ledger WHERE id = :id RETURNING id) DELETE FROM orders WHERE id = (TABLE l);},
	q{BEGIN; WITH l AS (SELECT id FROM ledger WHERE id = :id FOR UPDATE) UPDATE orders SET n = -1 WHERE id = (TABLE l); }
	  . q{INSERT INTO orders (n) VALUES (-1); ROLLBACK;});

my $primary = start_node(
	'primary',
	init => { allows_streaming => 'logical', extra => ['--data-checksums'] },
	conf => "wal_consistency_checking = all\ndeadlock_timeout = 200ms\nmax_connections = 40\n"
	  . "shared_buffers = 8MB\nwal_keep_size = 1GB\nlog_statement = none\nautovacuum_naptime = 1\n");
my $subscriber = start_node('subscriber', conf => "wal_retrieve_retry_interval = 100ms\n");
my @files = map { $primary->basedir . "/script$_" } 0 .. $#SCRIPTS;

append_to_file($files[$_], $SCRIPTS[$_]) for 0 .. $#SCRIPTS;
for my $seed (@SEEDS)
{
	my $schema = "CREATE SCHEMA round$seed; SET search_path = round$seed;";

	$primary->safe_psql('postgres', $schema . $TABLES);
	$subscriber->safe_psql('postgres', $schema . $TABLES =~ s/serial/bigint/r =~ s/order_id int/order_id bigint/r);
}
$primary->safe_psql('postgres', "$CHECKERS CREATE PUBLICATION everything FOR ALL TABLES");
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');

$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;
$subscriber->safe_psql('postgres',
	q{CREATE SUBSCRIPTION sub CONNECTION '} . $primary->connstr('postgres') =~ s/'//gr . q{' PUBLICATION everything});
$subscriber->wait_for_subscription_sync($primary, 'sub');

my ($node, $path, $dice, $writers, $complaints, $session, @snapshots, %seen) = ($primary);

sub start_writers
{
	local $ENV{PGOPTIONS} = "-c search_path=$path -c application_name=writer";

	$session = connect_to($node, search_path => $path);
	$writers = IPC::Run::start(
		[
			qw(pgbench --no-vacuum --client=4 --rate=300 --time=600), '--random-seed=' . $dice->between(1, 1e6),
			(map { "--file=$_" } @files), $node->connstr('postgres')
		],
		'>', \my $output, '2>', \$complaints);
	return;
}

sub stop_writers
{
	$writers->pump_nb;
	$writers->kill_kill;
	return $complaints =~ /ERROR: .*/g;
}

# It holds no lock on the tables until it is used.  Nor does a second session, whose
# statement waits for the first, and then follows each row to its latest version.
sub take_snapshot
{
	my ($old, $waiter) = map { connect_to($node, search_path => $path) } 1, 2;

	$old->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*), pg_advisory_lock(pg_backend_pid()) FROM ledger');
	$waiter->query(
		'PREPARE latest (text) AS SELECT count(*) FROM (SELECT id, n FROM orders FOR UPDATE) o
		 FULL JOIN (SELECT id, n FROM ledger FOR UPDATE) l USING (id) WHERE o.n IS DISTINCT FROM l.n');
	$waiter->start('EXECUTE latest(pg_advisory_lock(' . $old->pid . ')::text)');
	push @snapshots, [ $old, $waiter ];
	return;
}

# Returns the session of a call that has got a random way, and cannot switch.  The
# first is so slow that even a busy machine catches it copying.
sub start_call
{
	my ($delay, $limit) = %seen ? ($dice->pick(0, 1), 50) : (100, 1);
	my $worker = connect_to($node, search_path => $path, vacuum_cost_delay => $delay, vacuum_cost_limit => $limit);
	my $keeper = connect_to($node, search_path => $path);
	my @phases = ('copying rows', 'building indexes', 'comparing', 'catching up', 'switching');
	my $some = join q{, }, map { "'$_'" } splice @phases, %seen ? $dice->between(0, $#phases) : 0;
	my $SET_UP = phase('orders_id_seq') . q{ NOT IN ('rehearsing', 'interrupted')};
	my $ENDED = sprintf q{(SELECT state = 'idle' AND query ~ '^CALL' FROM pg_stat_activity WHERE pid = %d)}, $worker->pid;

	$worker->start(call('orders_id_seq', q{max_stall => '4 s'}));
	wait_until($keeper, "$SET_UP OR $ENDED");
	if ($keeper->query("SELECT $ENDED") eq 't' && $keeper->query('SELECT pg_typeof(max(id)) FROM orders') ne 'bigint')
	{
		croak 'the call has failed: ' . join q{ }, @{ $worker->result }{qw(state message detail)};
	}
	return $worker if $keeper->query('BEGIN; SELECT pg_typeof(max(id)) FROM orders') eq 'bigint';
	wait_until($session, phase('orders_id_seq') . " IN ($some)");
	sleep $dice->between(0, 30) / 1000;
	$seen{ $session->query('SELECT ' . phase('orders_id_seq')) }++;
	return $worker, $keeper;
}

sub stop_server
{
	my @errors = stop_writers();

	is("@errors", q{}, 'no writer has failed');
	$node->stop('immediate');
	@snapshots = ();
	return;
}

sub cancel
{
	my ($worker) = @_;

	$session->query('SELECT pg_cancel_backend(' . $worker->pid . ')');
	is($worker->result->{state}, '57014', 'the call is cancelled');
	return;
}

# Each returns once the call has ended, so that the next does not meet it.
my %EVENTS = (
	cancel => \&cancel,
	terminate => sub { $session->query('SELECT pg_terminate_backend(' . shift->pid . ', 600000)') },
	crash => sub { stop_server(); $node->start; start_writers() },
	freeze => sub {
		cancel(shift);
		$session->script(
			'CHECKPOINT',
			map { "VACUUM FREEZE $_" } qw(orders items), split /\n/,
			$session->query('SELECT oid::regclass FROM pg_class WHERE relrewrite <> 0'));
	});

sub fail_over
{
	my ($worker, $keeper) = start_call();

	stop_server();
	$standby->promote;
	$node = $standby;
	start_writers();
	return;
}

for my $seed (@SEEDS)
{
	($path, $dice) = ("round$seed,public", Dice->new($seed));
	$primary->safe_psql('postgres', "SET search_path = $path; $ROWS");
	$primary->wait_for_catchup($standby);
	start_writers();

	for my $event (map { $dice->pick(sort keys %EVENTS) } 1 .. $EVENTS)
	{
		take_snapshot() if $dice->percent(30);
		my ($worker, $keeper) = start_call();

		note("seed $seed: $event");
		if (!$keeper)
		{
			is($worker->result->{message}, undef, 'the call has switched before it could be stopped');
			last;
		}
		$session->query('VACUUM FREEZE orders') if $dice->percent(30);
		$EVENTS{$event}->($worker);
		wait_until($session, phase('orders_id_seq') . q{ = 'interrupted'});
	}
	fail_over() if $seed == $SEEDS[-1];

	# The snapshots that are taken during the last call see versions that it has ended.
	take_snapshot();
	my ($worker, $keeper) = start_call();

	for (1 .. 3)
	{
		sleep 0.1;
		take_snapshot();
	}
	$keeper->query('COMMIT') if $keeper;
	is($worker->result->{message}, undef, "seed $seed: it is widened");
	sleep 0.3;
	is(join("\n", stop_writers()), q{}, 'no writer has failed');
	wait_until($session, q{NOT EXISTS (SELECT FROM pg_stat_activity WHERE application_name ~ 'writer|pgbench')});

	is($session->query("SELECT pg_typeof(max(id)), max(id) > 6000 FROM orders; $FAULTS"), "bigint|t\n$SOUND", 'and agrees with the ledger');
	for my $pair (splice @snapshots)
	{
		my ($old, $waiter) = @{$pair};

		is($old->query("$FAULTS; SET enable_seqscan = off; $FAULTS"), "$SOUND\n$SOUND", 'under an older snapshot too');
		$old->quit;
		my $latest = $waiter->result;

		is($latest->{message} // $latest->{rows}[0][0], 0, 'and for a statement that began then, and locks the rows now');
		$waiter->quit;
	}
	is(traces($session) . damage($session), q{}, 'nothing is left behind, or damaged');
	if ($node == $primary)
	{
		$primary->wait_for_catchup($standby);
		my $reader = connect_to($standby, search_path => $path);

		is($reader->query($FAULTS) . damage($reader), $SOUND, 'nor on the standby');
		$primary->wait_for_catchup('sub');
		is( $subscriber->safe_psql('postgres', "SET search_path = $path; $FAULTS; SELECT count(*) FROM ledger"),
			"$SOUND\n" . $session->query('SELECT count(*) FROM ledger'), 'nor on the subscriber');
	}
	$session->query('VACUUM FREEZE orders, items');
	is($session->query($FAULTS) . damage($session), $SOUND, 'nor after VACUUM FREEZE');
}

note(join q{, }, map { "$_: $seen{$_}" } sort keys %seen);
cmp_ok(scalar keys %seen, '>', 1, 'the calls were caught in several phases');
unlike(slurp_file($_->logfile), qr/inconsistent page|PANIC|TRAP|deadlock detected|WARNING: .*leak/, $_->name . q{'s log is clean})
  for $primary, $standby;

done_testing();
