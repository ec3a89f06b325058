# With the smallest buffer pool, statements that draw in bulk must not keep so
# many pages pinned that none is left.

use strict;
use warnings;

use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(methods builtin_method method_settings start_node);
use Test::More;

# More than the pool's 16 buffers
my $SESSIONS = 18;

my @all = (builtin_method(), methods());
my $node = start_node('main',
	conf => method_settings() . "autovacuum = off\nmax_connections = 30");

for my $method (@all)
{
	$node->safe_psql('postgres', join q{;},
		map { "CREATE SEQUENCE ${method}_$_ USING $method" } 1 .. $SESSIONS);
}
$node->append_conf('postgresql.conf', 'shared_buffers = 128kB');
$node->restart;

my $gate = connect_to($node);
my @sessions = map { connect_to($node) } 1 .. $SESSIONS;

# Each statement stops halfway, until the gate opens for that session.
for my $method (@all)
{
	my @errors;

	$gate->query("SELECT pg_advisory_lock(g) FROM generate_series(1, $SESSIONS) g");
	for my $i (1 .. $SESSIONS)
	{
		my $session = $sessions[ $i - 1 ];

		$session->start(
			"SELECT count(nextval('${method}_$i')),
			        count(CASE g WHEN 50 THEN pg_advisory_xact_lock($i) END)
			 FROM generate_series(1, 100) g");
		$session->wait_until_blocked($gate);
	}
	for my $i (1 .. $SESSIONS)
	{
		$gate->query("SELECT pg_advisory_unlock($i)");
		push @errors, $sessions[ $i - 1 ]->result->{message} // ();
	}
	is("@errors", q{}, "$method: $SESSIONS statements run at once");
}

done_testing();
