# There is one currval and one lastval, the server's, and it is right for callers
# that the library never sees.

use strict;
use warnings;

use List::Util qw(all);
use Test::More;

use SeqlocalDraws qw(connect_to draw warm);
use SeqlocalTest qw(method_settings methods start_node);
use StockServer qw(outcome);
use UnplannedCalls
  qw(c_draw c_draws calls_seen install_unplanned unplanned unplanned_places);

my $node = start_node('main', conf => method_settings());
my $admin = connect_to($node);

install_unplanned($node, qw(s plain));
$admin->query(<<~'SQL');
	CREATE TABLE big AS SELECT generate_series(1, 1000) n;
	CREATE FUNCTION restricted_lastval() RETURNS bigint PARALLEL RESTRICTED
	  LANGUAGE plpgsql AS 'BEGIN RETURN lastval(); END';
	CREATE PROCEDURE take(s kit.domain_nextval, n bigint) LANGUAGE sql AS '';
	SQL

# They start far apart, so that one's value is never taken for the other's.
sub create_sequences
{
	my ($method) = @_;

	return $admin->query(
		"DROP SEQUENCE IF EXISTS s, plain; CREATE SEQUENCE s USING $method;
		 CREATE SEQUENCE plain START 1000000000");
}

sub warm_session
{
	my ($method, %parameters) = @_;
	my $session = connect_to($node, %parameters);

	warm($session, 's', $method);
	return $session;
}

# The values that a statement's calls reported, or else its error
sub values_seen
{
	my ($session, $sql) = @_;
	my $result = $session->attempt($sql);

	return "$result->{state} $result->{message}" if $result->{state};
	return map { $_->[2] } calls_seen($result);
}

sub ascend
{
	my ($values, $title) = @_;
	my $ascending = all { $values->[ $_ - 1 ] < $values->[$_] } 1 .. $#{$values};

	return ok($ascending && @{$values} > 2, $title) || diag "@{$values}";
}

sub check_reading
{
	my ($session, $place, $title) = @_;
	my $plain = draw($session, 'plain');
	my $value = draw($session, 's');
	my @got = map { (values_seen($session, unplanned($place, @{$_})))[-1] }
	  [qw(currval s)], [qw(currval plain)], [qw(lastval s)];

	is("@got", "$value $plain $value", "$title: currval and lastval in $place");
	return;
}

# $sql draws from $sequence, and the session has just drawn from both.
sub check_drawing
{
	my ($session, $sequence, $sql, $title) = @_;
	my @values = (draw($session, $sequence));

	draw($session, 's') if $sequence ne 's';
	push @values, values_seen($session, $sql);

	is( outcome($session->attempt("SELECT currval('$sequence'), lastval()")),
		"$values[-1]|$values[-1]\nSELECT 1",
		"$title: currval and lastval follow");

	push @values, draw($session, $sequence);
	ascend(\@values, "$title: values ascend");
	return;
}

# Within one statement, no hook tells the library that the server has drawn.
sub check_interleaving
{
	my ($session, $method, $title) = @_;
	my $result = $session->attempt(
		q{SELECT nextval('s'), kit.alias_lastval(),
		         kit.alias_nextval('plain'), lastval(),
		         nextval('s'), lastval(),
		         nextval('plain'), kit.alias_lastval(),
		         nextval('s'), kit.alias_currval('s'),
		         kit.alias_nextval('s'), currval('s'),
		         nextval('s'), kit.alias_lastval()
		  FROM generate_series(1, 20)});

	return is($result->{state}, '55000', "$title: an unseen draw fails the transaction")
	  if $method->{transactional};

	my @wrong = grep {
		my $row = $_;
		grep { $row->[ 2 * $_ ] != $row->[ 2 * $_ + 1 ] } 0 .. 6
	} @{ $result->{rows} };

	is_deeply([ @wrong, $result->{message} // () ],
		[], "$title: routed and unseen draws may alternate");
	return;
}

# After 64 values, the library changes its way of setting lastval.  A new session
# passes that point in check_interleaving, and stays short of it elsewhere.
sub check_every_caller
{
	my ($method, $title, $connect) = @_;

	check_interleaving($connect->(), $method, $title);
	check_reading($connect->(), $_, $title) for unplanned_places();
	for my $sequence (qw(s plain))
	{
		my %statements = (
			(map { $_ => unplanned($_, nextval => $sequence) } unplanned_places()),
			(map { $_ => c_draw($_, $sequence) } c_draws()));

		# That trigger fills only integer columns.
		delete $statements{autoinc} if $sequence eq 's' && $method->{bigint_only};
		check_drawing($connect->(), $sequence, $statements{$_},
			"$title: a draw from $sequence in $_")
		  for sort keys %statements;
	}
	return;
}

sub check_drop_extension
{
	my ($method) = @_;
	my $session = warm_session($method);
	my $value = $session->query('SELECT lastval()');

	$admin->query('DROP EXTENSION seqlocal');
	is( outcome($session->attempt(q{SELECT currval('s'), lastval()})),
		"$value|$value\nSELECT 1",
		"$method: currval and lastval outlive the extension");
	$admin->query('CREATE EXTENSION seqlocal');
	return;
}

sub check_exit_on_error
{
	my ($method) = @_;
	my $session = connect_to(
		$node,
		exit_on_error => 'on',
		'seqlocal.default_access_method' => "$method");
	my $answer = eval {
		$session->script(
			'CREATE TEMP TABLE a (id bigserial); CREATE TEMP TABLE b AS SELECT 1',
			'CREATE TEMP TABLE empty ()',
			'ALTER TABLE b ADD id bigserial',
			'ALTER TABLE empty ADD id bigserial',
			'INSERT INTO a DEFAULT VALUES',
			q{SELECT a.id = lastval() AND b.id = currval('b_id_seq') FROM a, b});
	};

	is($answer // $@, 't', "$method: exit_on_error does not end a sound session");
	return;
}

sub check_parallel_plan
{
	my ($method) = @_;
	my $session = warm_session($method,
		map { $_ => 0 }
		  qw(parallel_setup_cost parallel_tuple_cost min_parallel_table_scan_size));
	my $query = 'SELECT restricted_lastval() FROM big GROUP BY n % 1';

	like($session->query("EXPLAIN $query"), qr/Gather/,
		"$method: the plan is parallel");

	my @values = values_seen($session, unplanned('a CHECK', nextval => 's'));

	is($session->attempt($query)->{rows}[0][0],
		$values[-1], "$method: lastval in it follows a draw in a CHECK");

	my $value = draw($session, 's');

	is($session->attempt($query)->{rows}[0][0],
		$value, "$method: and a routed draw");
	return;
}

sub check_domain_of_parameter
{
	my ($method) = @_;
	my $session = warm_session($method);
	my $argument = q{CASE WHEN nextval('s') > 0 THEN 's'::regclass END};

	$session->query('PREPARE p (kit.domain_nextval) AS SELECT $1 IS NULL');
	for my $sql (
		'EXECUTE p(?)',
		'EXPLAIN EXECUTE p(?)',
		'CREATE TEMP TABLE made AS EXECUTE p(?)',
		q{CALL take(?, nextval('s'))})
	{
		my $result = $session->attempt($sql =~ s/\?/$argument/r);
		my @values = map { $_->[2] } calls_seen($result);

		# The CHECK's draw is the server's, and follows a routed one.
		my $state = $method->{transactional} ? '55000' : q{};

		like("@values|$result->{state}", qr/^\d+\|$state$/,
			"$method: a domain's CHECK runs once in $sql");
	}
	return;
}

# The server reserves CACHE values when it draws, and would go on serving them.
sub check_no_stale_cache
{
	my ($method, $place) = @_;
	my $session = connect_to($node);
	my $by_server = unplanned($place, nextval => 's');

	$admin->query("DROP SEQUENCE s; CREATE SEQUENCE s CACHE 100 USING $method");

	my @values = map { (values_seen($session, $by_server), draw($session, 's')) }
	  1 .. 3;

	push @values, draw($admin, 's'), values_seen($session, $by_server);
	ascend(\@values, "$method: a draw empties the server's cache for $place");
	return;
}

for my $method (methods())
{
	create_sequences($method);
	check_every_caller($method, "$method, new session", sub { connect_to($node) });
	check_every_caller($method, "$method, warm session",
		sub { warm_session($method) });
	check_exit_on_error($method);
	check_parallel_plan($method);
	check_domain_of_parameter($method);
	check_drop_extension($method);
	check_no_stale_cache($method, $_) for 'a CHECK', 'an internal alias';
}

done_testing();
