# Eight pgbench clients share three backends through PgBouncer in transaction
# mode, with and without a DISCARD ALL after each transaction.

use strict;
use warnings;

use PostgreSQL::Test::Utils;
use Test::More;

use Bouncer qw(start_bouncer stop_bouncer);
use SeqlocalTest qw(variants method_settings set_role_method start_node);

my $ROWS = 8 * 25 * 50;

my $node = start_node('main',
	conf => method_settings() . "seqlocal.max_age = '1h'\nlog_statement = none");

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
	my $pool = start_bouncer($node, $always_reset);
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
	stop_bouncer();
	return;
}

for my $method (variants())
{
	set_role_method($node, 'CURRENT_USER', $method);
	test_pool($method, $_) for 0, 1;
}

done_testing();
