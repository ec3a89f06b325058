# Things that real software does, which work only because a builtin sequence
# hands out its values in order and tells the truth in last_value.

use strict;
use warnings;

use Test::More;

use SeqlocalDraws qw(connect_to draw draw_all warm);
use SeqlocalTest qw(method_settings methods start_node);

my $node = start_node('main', conf => method_settings());
my $admin = connect_to($node);
my @sessions;

# Makes a new sequence s and table t, and returns that many new sessions.
sub start_afresh
{
	my ($method, $count) = @_;

	$_->quit for @sessions;
	$admin->query(
		"DROP TABLE IF EXISTS t; DROP SEQUENCE IF EXISTS s;
		 CREATE SEQUENCE s USING $method;
		 CREATE TABLE t (id $method->{unchecked} DEFAULT nextval('s'), n int)");
	return @sessions = map { connect_to($node) } 1 .. $count;
}

sub insert
{
	my ($session, $rows) = @_;

	return $session->query("INSERT INTO t (n) SELECT generate_series(1, $rows)");
}

sub duplicates
{
	return $admin->query('SELECT count(*) - count(DISTINCT id) FROM t');
}

sub check_setval_of_nextval
{
	my ($method, $call) = @_;

	# The first leaves what a small batch leaves, the second a tail for certain.
	for my $warm (0, 1)
	{
		my ($one, $other) = start_afresh($method, 2);

		for my $session ($one, $other)
		{
			warm($session, 's', $method) if $warm;
			insert($session, $warm ? 10 : 100);
		}
		$one->query("SELECT $call");
		insert($other, $warm ? 3000 : 10);
		is(duplicates(), 0,
			"$method: $call repeats nothing" . ($warm ? ', with tails' : q{}));
	}
	return;
}

# The statements go in PL/pgSQL's loop.  With assignments alone, the executor
# never starts, and nothing tells the library that time has passed.
sub check_ranges_under_lock
{
	my ($method, $how, $evaluate) = @_;
	my @takers = start_afresh($method, 4);

	warm($_, 's', $method) for @takers;
	$admin->query('SELECT pg_advisory_lock(1)');
	$takers[$_]->start(<<~"SQL") for keys @takers;
		DO \$\$
		DECLARE ids bigint[]; first bigint; ignored text;
		BEGIN
		  FOR i IN 1..200 LOOP
		    $evaluate pg_advisory_lock(1);
		    first := nextval('s');
		    ids := ids || first;
		    IF i % 7 = $_ THEN
		      $evaluate setval('s', first + 9);
		      FOR j IN 1..9 LOOP ids := ids || first + j; END LOOP;
		    END IF;
		    $evaluate pg_advisory_unlock(1);
		  END LOOP;
		  INSERT INTO t SELECT unnest(ids), $_;
		END \$\$
		SQL
	$_->wait_until_blocked($admin) for @takers;
	$admin->query('SELECT pg_advisory_unlock(1)');

	is(join(q{}, map { $_->result->{state} } @takers) . duplicates(),
		0, "$method: ranges taken under a lock, with $how, do not overlap");
	cmp_ok(
		$admin->query(
			'SELECT count(*) FROM (SELECT n <> lag(n) OVER (ORDER BY id) turn FROM t) q
			 WHERE turn'),
		'>', 3,
		"$method: and the sessions took turns");
	return;
}

sub check_statement_is_consecutive
{
	my ($method) = @_;
	my ($one, $other) = start_afresh($method, 2);

	draw($one, 's', 9);

	my $before = draw($other, 's', 9);
	my @values = draw_all($one, 's', 5);

	is_deeply(\@values, [ map { $values[0] + $_ } 0 .. 4 ],
		"$method: a statement's values are consecutive");
	cmp_ok($values[0], '>', $before, "$method: and follow the other session's");
	return;
}

sub check_newest_row
{
	my ($method) = @_;
	my @writers = start_afresh($method, 2);
	my @wrong = grep {
		$writers[ $_ % 2 ]->script("INSERT INTO t (n) VALUES ($_)",
			'SELECT n FROM t ORDER BY id DESC LIMIT 1') != $_
	} 1 .. 200;

	is("@wrong", q{}, "$method: the highest id is that of the newest row");
	is($admin->query('SELECT max(id) FROM t'),
		200, "$method: single rows leave no gap")
	  if $method->{counting};
	return;
}

sub check_last_value
{
	my ($method) = @_;
	my ($writer) = start_afresh($method, 1);
	my $drawn = draw($writer, 's', 3000);
	my $read = q{SELECT last_value, pg_sequence_last_value('s') FROM s};

	is($admin->query($read), "$drawn|$drawn",
		"$method: last_value is the last value drawn");
	(pop @sessions)->quit;
	is($admin->query($read), "$drawn|$drawn",
		"$method: also once the session has gone");
	return;
}

sub check_rollup
{
	my ($method) = @_;
	my ($writer) = start_afresh($method, 1);
	my ($previous, $counted) = (0, 0);

	for my $rows (map { 1 + $_ * 37 % 200 } 1 .. 100)
	{
		insert($writer, $rows);

		my $present = $admin->query(q{SELECT pg_sequence_last_value('s')});

		$counted += $admin->query(
			"SELECT count(*) FROM t WHERE id > $previous AND id <= $present");
		$previous = $present;
	}
	is($counted, $admin->query('SELECT count(*) FROM t'),
		"$method: a rollup up to last_value counts every row once");
	return;
}

# The clock is simulated, so that each millisecond has exactly 1,000 rows.
sub check_low_bits
{
	my ($method) = @_;
	my @writers = start_afresh($method, 4);

	for my $statement (0 .. 299)
	{
		$writers[ $statement % 4 ]->query(
			"INSERT INTO t (id) SELECT ($statement / 10) << 10 | nextval('s') % 1024
			 FROM generate_series(1, 100)");
	}
	is(duplicates(), 0, "$method: ids made of the time and the low bits differ");
	return;
}

for my $method (methods())
{
	check_setval_of_nextval($method, $_)
	  for q{setval('s', nextval('s') + 9)}, q{setval('s', nextval('s'), false)},
	  q{setval('s', greatest(nextval('s'), 5))};

	# The takers draw by turns, each within one transaction.
	if ($method->{concurrent})
	{
		check_ranges_under_lock($method, 'PERFORM', 'PERFORM');
		check_ranges_under_lock($method, 'assignments', 'ignored :=');
	}
	check_newest_row($method);
	check_statement_is_consecutive($method) if $method->{counting};
	next if !$method->{exact};

	check_last_value($method);
	check_rollup($method);
	check_low_bits($method) if $method->{counting};
}

done_testing();
