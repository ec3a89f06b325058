# What real clients and a subscriber see of a widening, as the manual says

use strict;
use warnings;

use IPC::Run;
use Manual qw(examples);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my ($node, $subscriber) = map { start_node($_, init => { allows_streaming => 'logical' }) } qw(main subscriber);
my $ORDERS = 'CREATE TABLE orders (id serial PRIMARY KEY);';
my $WIDEN = q{SELECT seqlocal.widen('orders_id_seq')};
my @PYTHON = qw(/usr/bin/python3 -B);
my ($parser, $migration) = examples('widen.md', 'Runbook', 2);

sub client_sees
{
	my (@command) = @_;
	my ($output, $errors);

	$node->safe_psql('postgres', "DROP TABLE IF EXISTS orders; $ORDERS INSERT INTO orders DEFAULT VALUES");
	local @ENV{qw(PGHOST PGPORT PGDATABASE PGUSER NODE_PATH)} = (
		$node->host, $node->port, 'postgres', $node->safe_psql('postgres', 'SELECT user'),
		$ENV{SEQLOCAL_NODE_MODULES} // BAIL_OUT('run this by "make test"'));
	return IPC::Run::run(\@command, \undef, \$output, \$errors) ? $output : "failed: $output$errors";
}

is(client_sees(@PYTHON, 'test/clients/psycopg_widen.py'), <<'TEXT', 'psycopg');
autocommit 0A000 0A000 0A000
transactions 0A000 1 1
unprepared 1 1 1
TEXT
is(client_sees(qw(node test/clients/node_widen.js), $parser), <<'TEXT', 'node-pg');
before 1
after "1"
named 0A000
named 0A000
parsed 1
TEXT
is(client_sees(qw(ruby -W0 test/clients/rails_widen.rb)), <<'TEXT', 'Rails');
outside 1
inside ActiveRecord::PreparedStatementCacheExpired
inside 1
large ActiveModel::RangeError
reloaded 3000000002
TEXT
is(client_sees(@PYTHON, 'test/clients/django_widen.py', $migration), <<'TEXT', 'Django');
before 1
field BigAutoField
after 1 3000000001
TEXT

my %session = (publisher => connect_to($node), subscriber => connect_to($subscriber));

$subscriber->safe_psql('postgres', 'ALTER SYSTEM SET wal_retrieve_retry_interval = 100');
$subscriber->reload;

sub arrives
{
	my ($id, $name) = @_;

	return ok($subscriber->poll_query_until('postgres', "SELECT EXISTS (SELECT FROM orders WHERE id = $id)"), $name);
}

# binary, the side that is widened first, the next id, and what stops the subscriber
for my $case (
	[ 'off', 'subscriber', 2, undef ],
	[ 'off', 'publisher', 3_000_000_000, qr/out of range for type integer/ ],
	[ 'on', 'publisher', 2, qr/incorrect binary data format/ ],
	[ 'on', 'subscriber', 2, qr/insufficient data left in message/ ])
{
	my ($binary, $first, $id, $error) = @{$case};
	my $name = "binary $binary, the $first first";
	my $offset = -s $subscriber->logfile;

	$_->query("DROP TABLE IF EXISTS orders; $ORDERS") for values %session;
	$session{publisher}->query('INSERT INTO orders VALUES (1); CREATE PUBLICATION p FOR TABLE orders');
	$session{subscriber}->query(
		"CREATE SUBSCRIPTION s CONNECTION '${\ $node->connstr} dbname=postgres' PUBLICATION p WITH (binary = $binary)");
	$subscriber->wait_for_subscription_sync($node, 's');

	is( join(q{ }, map { /(subscriptions? .*) stop/ } @{ $session{$first}->attempt($WIDEN)->{notices} }),
		$first eq 'publisher' ? 'subscriptions to publication p may' : $binary eq 'on' ? 'subscription s will' : q{},
		"$name: the notice");
	$session{publisher}->query("INSERT INTO orders VALUES ($id)");
	if ($error)
	{
		$subscriber->wait_for_log($error, $offset);
		$_->query($WIDEN) for values %session;

		# What was decoded before keeps its type, so only text gets through.
		$session{subscriber}->query('ALTER SUBSCRIPTION s SET (binary = off)') if $first eq 'subscriber';
	}
	arrives($id, "$name: the row arrives");
	$session{subscriber}->query('DROP SUBSCRIPTION s');
	$session{publisher}->query('DROP PUBLICATION p');
}

done_testing();
