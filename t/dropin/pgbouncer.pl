# Eight pgbench clients share three backends through PgBouncer in transaction
# mode, with and without a DISCARD ALL after each transaction.

use strict;
use warnings;

use IPC::Run;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

use SeqlocalTest qw(variants method_settings set_role_method start_node);

my $ROWS = 8 * 25 * 50;

my $node = start_node('main',
	conf => method_settings() . "seqlocal.max_age = '1h'\nlog_statement = none");
my $user = $node->safe_psql('postgres', 'SELECT current_user');
my $bouncer;

END { $bouncer->kill_kill if $bouncer }

# Returns the connection string of a new PgBouncer, which has no TCP port.
sub start_bouncer
{
	my ($always_reset) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir_short();
	my ($host, $port) = ($node->host, $node->port);

	append_to_file("$directory/pgbouncer.ini", <<"INI");
[databases]
postgres = host=$host port=$port user=$user

[pgbouncer]
unix_socket_dir = $directory
listen_port = $port
auth_type = any
pool_mode = transaction
default_pool_size = 3
server_reset_query_always = $always_reset
INI

	local $ENV{PATH} = "$ENV{PATH}:/usr/sbin";
	$bouncer = IPC::Run::start([ 'pgbouncer', "$directory/pgbouncer.ini" ]);

	my $pool = "host=$directory port=$port dbname=postgres";
	for (1 .. 10 * $PostgreSQL::Test::Utils::timeout_default)
	{
		return $pool if run_log([ 'pg_isready', '--dbname' => $pool ]);
		sleep 0.1;
	}
	die "PgBouncer did not start\n";
}

sub insert_rows
{
	my ($pool, $protocol, $name) = @_;

	return command_ok(
		[
			qw(pgbench --no-vacuum --client=8 --transactions=25),
			"--protocol=$protocol", '--file=test/clients/pooled_insert.sql',
			$pool
		],
		"$name: $protocol inserts get their own ids");
}

sub test_pool
{
	my ($method, $always_reset) = @_;
	my $name = "$method->{title}, " . ($always_reset ? 'with resets' : 'no resets');
	my $pool = start_bouncer($always_reset);
	my $query = sub { $node->safe_psql('postgres', shift, connstr => $pool) };
	my $far = $method->value(1_000_000);

	$query->(
		"CREATE TABLE item (id $method->{serial} PRIMARY KEY, n int);
		 ALTER SEQUENCE item_id_seq RESTART $method->{start}");
	insert_rows($pool, 'simple', $name);
	is($query->('SELECT count(*) FROM item'), $ROWS, "$name: all rows arrived");

	my $position = $query->('SELECT last_value FROM item_id_seq');
	if ($method->{exact})
	{
		is($position, $method->value($ROWS), "$name: no value was skipped");
	}
	else
	{
		cmp_ok($position, '<=', $method->value(1.25 * $ROWS),
			"$name: at most a quarter more were reserved");
	}
	is($query->('SELECT served, refills < served / 2 FROM seqlocal.stats'),
		"$ROWS|t", "$name: the method served them, most without a refill");

	$query->("DELETE FROM item; SELECT setval('item_id_seq', $far, false)");
	insert_rows($pool, 'extended', $name);
	is($query->('SELECT min(id), count(*) FROM item'),
		"$far|$ROWS", "$name: setval reached every pooled backend");

	$query->('DROP TABLE item');
	$bouncer->kill_kill;
	undef $bouncer;
	return;
}

for my $method (variants())
{
	set_role_method($node, 'CURRENT_USER', $method);
	test_pool($method, $_) for 0, 1;
}

done_testing();
