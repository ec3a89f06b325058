# Patterns of use that leave gaps or disorder with a CACHE n sequence

use strict;
use warnings;

use List::Util qw(all uniq);
use Test::More;

use SeqlocalDraws qw(connect_for renew_schema draw draw_all);
use SeqlocalTest qw(variants start_node);

my $node = start_node('main', conf => 'log_statement = none');

sub draw_and_leave
{
	my ($method, @arguments) = @_;
	my $session = connect_for($node, $method);
	my @values = draw_all($session, @arguments);

	$session->quit;
	return @values;
}

sub short_lives
{
	my ($method, $alice) = @_;
	my (@values, @states);

	$alice->query('CREATE SEQUENCE pooled');
	for (1 .. 1000)
	{
		push @values, draw($alice, 'pooled');
		$alice->query('DISCARD ALL');
		push @states, $alice->attempt(q{SELECT currval('pooled')})->{state};
	}
	is_deeply(\@values, [ 1 .. 1000 ], 'resets between draws leave no gap');
	is_deeply([ uniq @states ], ['55000'], 'each reset undefines currval');

	$alice->query('CREATE SEQUENCE brief');
	is_deeply([ map { draw_and_leave($method, 'brief', 1) } 1 .. 100 ],
		[ 1 .. 100 ], 'one-value connections leave no gap');
	is_deeply([ map { draw_and_leave($method, 'brief', 500) } 1 .. 10 ],
		[ 101 .. 5100 ], 'nor do busy ones, one after another');
	return;
}

sub crowd
{
	my ($method, $alice) = @_;
	my @crowd = map { connect_for($node, $method) } 1 .. 40;

	$alice->query('CREATE SEQUENCE small AS smallint CACHE 1000');
	is_deeply([ map { draw($_, 'small') } @crowd ],
		[ 1 .. 40 ], 'CACHE does not make open connections use up a smallint');

	$alice->query('CREATE SEQUENCE strided INCREMENT 50 START 7');
	$_->start(q{SELECT nextval('strided') FROM generate_series(1, 500)})
	  for @crowd;
	my @values = map { @{$_} } map { @{ $_->result->{rows} } } @crowd;
	$_->quit for @crowd;
	push @values, draw_all($alice, 'strided', 500);
	is(scalar uniq(@values), 41 * 500, 'concurrent draws are distinct');
	ok((all { $_ % 50 == 7 } @values), 'and differ by multiples of the increment');
	return;
}

# Every 500th row waits for a lock, so that the other session is sure to draw in
# the middle of the statement.
sub interrupted_statement
{
	my ($alice, $bob) = @_;

	$alice->query('CREATE TABLE t (id bigserial PRIMARY KEY, n int)');
	$bob->query('SELECT pg_advisory_lock(generate_series(500, 4500, 500))');
	$alice->start(
		q{INSERT INTO t (n) SELECT n FROM generate_series(1, 5000) n
		  WHERE n % 500 <> 0 OR pg_advisory_xact_lock(n) IS NOT NULL
		  RETURNING n, id});
	for my $row (map { 500 * $_ } 1 .. 9)
	{
		$alice->wait_until_blocked($bob);
		$bob->query(
			"INSERT INTO t SELECT FROM generate_series(1, 300);
			 SELECT pg_advisory_unlock($row)");
	}
	my @rows = @{ $alice->result->{rows} };
	is_deeply(
		[ map { $_->[0] } sort { $a->[1] <=> $b->[1] } @rows ],
		[ 1 .. 5000 ],
		'ids rise with the rows while another session draws');
	cmp_ok($rows[-1][1], '>', 5000 + 300, 'whose values lie in between');
	return;
}

for my $method (variants('counting'))
{
	my ($alice, $bob) = map { connect_for($node, $method) } 1, 2;

	renew_schema($alice);
	subtest $method->{title} => sub {
		short_lives($method, $alice);
		crowd($method, $alice);
		interrupted_statement($alice, $bob) if $method->{concurrent};

		$alice->query('CREATE SEQUENCE ageless; SET seqlocal.max_age = 0');
		draw($alice, 'ageless', 1000);
		is_deeply([ map { draw($_, 'ageless') } $bob, $alice ],
			[ 1001, 1002 ], 'max_age = 0 keeps strict order');
	};
	$_->quit for $alice, $bob;
}

done_testing();
