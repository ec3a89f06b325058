package Bouncer;

# One PgBouncer at a time, with three backends in transaction mode.

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use IPC::Run;
use PostgreSQL::Test::Utils;
use Time::HiRes qw(sleep);

our @EXPORT_OK = qw(start_bouncer stop_bouncer);

my $bouncer;

END { stop_bouncer() }

# Returns its connection string.  It has no TCP port.
sub start_bouncer
{
	my ($node, $always_reset) = @_;
	my $directory = PostgreSQL::Test::Utils::tempdir_short();
	my ($host, $port) = ($node->host, $node->port);
	my $user = $node->safe_psql('postgres', 'SELECT current_user');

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
	croak 'PgBouncer did not start';
}

sub stop_bouncer
{
	local $? = 0;
	$bouncer->kill_kill if $bouncer;
	undef $bouncer;
	return;
}

1;
