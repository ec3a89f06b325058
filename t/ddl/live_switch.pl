# A schema goes from every method to every other, under inserts that lock its
# sequences in conflicting orders.

use strict;
use warnings;

use Test::More;

use SeqlocalTest qw(methods builtin_method method_settings start_node);
use StockServer qw(outcome);
use WireSession;

my @CONFLICTING = ([qw(a b c)], [qw(c b a)], [qw(b c a)], [qw(a c b)]);
my @AGREEING = ([qw(a b c)]) x 4;

my $node = start_node('main',
	conf => method_settings() . "seqlocal.max_age = '1h'\nlog_statement = none");
my $admin = WireSession->new($node, deadlock_timeout => '200ms');

$admin->query(
	q{CREATE TABLE progress (worker int, commits int, stop bool);

	  CREATE PROCEDURE work(me int, tables text[]) LANGUAGE plpgsql AS $$
	  DECLARE
	    name text;
	    newest bigint;
	    done bool := false;
	  BEGIN
	    WHILE NOT done LOOP
	      FOREACH name IN ARRAY tables LOOP
	        EXECUTE format('INSERT INTO app.%I SELECT FROM generate_series(1, 19)',
	                       name);
	        EXECUTE format('INSERT INTO app.%I DEFAULT VALUES RETURNING id', name)
	          INTO newest;
	        ASSERT newest = lastval();
	        PERFORM pg_sleep(0.002);
	      END LOOP;
	      UPDATE progress SET commits = commits + 1 WHERE worker = me
	        RETURNING stop INTO done;
	      COMMIT;
	    END LOOP;
	  END $$});

my $STORAGE = q{SELECT relname, relfilenode FROM pg_class
                WHERE relnamespace = 'app'::regnamespace AND relkind <> 'S'
                  AND relname !~ '_sl_counters'
                ORDER BY 1};

# The stops of a round trip from builtin, on which each method is followed once
# by each other
sub tour
{
	my (@methods) = @_;
	my @stops;

	while (my $method = shift @methods)
	{
		push @stops, $method, (map { ($_, $method) } @methods), builtin_method();
	}
	return @stops;
}

sub start_workers
{
	my (@orders) = @_;
	my @workers;

	$admin->query('TRUNCATE progress');
	for my $order (@orders)
	{
		my $worker = WireSession->new($node);
		my $number = push @workers, $worker;

		$admin->query("INSERT INTO progress VALUES ($number, 0, false)");
		$worker->start(
			sprintf q{CALL work(%d, '{%s}')}, $number, join q{,}, @{$order});
	}
	return @workers;
}

# Waits for two more commits from each worker that has not failed.
sub let_workers_run
{
	my $goal = $admin->query('SELECT max(commits) + 2 FROM progress');

	$node->poll_query_until(
		'postgres', "
		SELECT count(*) FILTER (WHERE commits >= $goal) >=
		       (SELECT count(*) FROM pg_stat_activity
		        WHERE state = 'active' AND query LIKE 'CALL%')
		FROM progress") or die "the workers are stuck\n";
	return;
}

# Switches schema "app", and returns how many sequences changed, or the error.
sub switch_to
{
	my ($method, $previous) = @_;
	my $result = $admin->attempt(
		"SELECT count(*) FROM seqlocal.set_schema_access_method('app', '$method')
		 WHERE new_access_method = '$method'");

	if ($previous->{promises_more})
	{
		# Each sequence stays, with a notice whose hint is to use ALTER SEQUENCE.
		my $kept = grep { /keeps its access method "$previous"/ } @{ $result->{notices} };

		return outcome($result) if $result->{state} || $result->{rows}[0][0] || $kept != 3;
	}
	else
	{
		return $result->{rows}[0][0] unless $result->{state};

		# New storage needs all the sequences free at once, which these workers
		# may never allow.  The error's hint is to take one at a time.
		return outcome($result) if $result->{state} ne '55P03' || !$method->{new_storage};
	}

	my @names = split /\n/, $admin->query(
		"SELECT sequence FROM seqlocal.sequences WHERE access_method <> '$method'");
	$admin->script(map { "ALTER SEQUENCE $_ SET ACCESS METHOD $method" } @names);
	return scalar @names;
}

# The tables have an id of the given type, and the third the given increment.
# There is a worker for each order in which to insert into them.
sub switch_under_load
{
	my ($serial, $increment, $orders, @stops) = @_;

	$admin->query(
		"CREATE SCHEMA app;
		 CREATE TABLE app.a (id $serial PRIMARY KEY);
		 CREATE TABLE app.b (id bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY);
		 CREATE SEQUENCE app.s INCREMENT $increment;
		 CREATE TABLE app.c (id bigint PRIMARY KEY DEFAULT nextval('app.s'))");

	my $storage = $admin->query($STORAGE);
	my @workers = start_workers(@{$orders});
	my $previous = builtin_method();
	my @switches;

	for my $method (@stops)
	{
		let_workers_run();
		push @switches, "$method " . switch_to($method, $previous);
		$previous = $method;
	}
	let_workers_run();
	$admin->query('UPDATE progress SET stop = true');

	is_deeply(\@switches, [ map { "$_ 3" } @stops ],
		'every switch changed all three sequences');
	is_deeply([ map { $_->result->{message} } @workers ],
		[ (undef) x @workers ], 'no transaction failed');
	$_->quit for @workers;

	my $rows = $admin->query('SELECT 20 * sum(commits) FROM progress');
	is($admin->query("SELECT count(DISTINCT id) FROM app.$_"),
		$rows, "table $_ has a distinct id for each insert")
	  for qw(a b c);
	is($admin->query($STORAGE), $storage, 'no table or index was rewritten');
	cmp_ok($admin->query('SELECT max(id) FROM app.a'),
		'>', $rows, 'the switches met blocks in hand')
	  if $serial eq 'serial';
	$admin->query('DROP SCHEMA app CASCADE');
	return;
}

subtest 'narrow and descending sequences' => sub {
	switch_under_load('serial', -3, \@CONFLICTING, (tour(methods('consecutive'))) x 2);
};
subtest 'sequences that every method takes' => sub {
	switch_under_load('bigserial', 1, \@CONFLICTING, tour(methods('concurrent')));
};

# Writers that hold each series until they commit would deadlock among themselves,
# unless they agree on the order.  No switch here comes straight from builtin: see
# switch_past_waiting_insert.
for my $method (methods('transactional'))
{
	subtest "to and from $method" => \&switch_under_load, 'bigserial', 1, \@AGREEING,
	  (map { ($_, $method) } methods('concurrent')), builtin_method();
}

# An insert that was planned for a builtin sequence waits for the switch, and then
# has the server draw.  A rollback cannot undo that.
sub switch_past_waiting_insert
{
	my ($method) = @_;
	my ($writer, $observer) = map { WireSession->new($node) } 1, 2;
	my $insert = 'INSERT INTO waited DEFAULT VALUES RETURNING id';

	$admin->script('CREATE TABLE waited (id serial)',
		"BEGIN; ALTER SEQUENCE waited_id_seq SET ACCESS METHOD $method");
	$writer->start("BEGIN; $insert");
	$writer->wait_until_blocked($observer);
	$admin->query('COMMIT');
	$writer->result;
	$writer->query('ROLLBACK');
	like(
		"@{ $admin->attempt($insert)->{notices} }",
		qr/behind its access method's back/,
		"$method: the gap of an insert that waited is not silent");
	$admin->query('DROP TABLE waited');
	$_->quit for $writer, $observer;
	return;
}

switch_past_waiting_insert($_) for methods('transactional');

# Sequences with a CACHE have to be locked against draws, all at once.
sub switch_cached
{
	my ($method) = @_;
	my $switch =
	  q{SELECT count(*) FROM seqlocal.set_schema_access_method('cached', '%s')};
	my $admin_pid = $admin->pid;
	my ($alice, $bob) =
	  map { WireSession->new($node, search_path => 'cached') } 1, 2;

	$admin->query(
		'CREATE SCHEMA cached CREATE SEQUENCE x CACHE 9 CREATE SEQUENCE y CACHE 9');
	$admin->query(q{SET deadlock_timeout = '2s'});
	$alice->query(q{SET deadlock_timeout = '2s'; BEGIN; SELECT nextval('y')});
	$admin->start(sprintf $switch, $method);
	$admin->wait_until_blocked($bob);
	is($alice->attempt(q{SELECT nextval('x'); COMMIT})->{state},
		q{}, 'a switch gives way rather than deadlock');
	is_deeply($admin->result->{rows}, [ [2] ], 'and then succeeds');

	# No switch of a schema leaves such a method, so the next one goes to it again.
	my ($from, $to) = $method->{promises_more} ? ('builtin', $method) : ($method, 'builtin');

	$admin->script(map { "ALTER SEQUENCE cached.$_ SET ACCESS METHOD builtin" } qw(x y))
	  if $method->{promises_more};

	# Each transaction ends only after the other has drawn.
	$admin->query(q{SET deadlock_timeout = '20ms'});
	$bob->query(q{BEGIN; SELECT nextval('y')});
	$admin->start(sprintf $switch, $to);
	while (
		$alice->query(
			"SELECT state = 'active' OR query NOT LIKE '%set_schema_access_method%'
			 FROM pg_stat_activity WHERE pid = $admin_pid") eq 't')
	{
		$alice->query(q{BEGIN; SELECT nextval('x')});
		$bob->query(q{COMMIT; BEGIN; SELECT nextval('y')});
		$alice->query('COMMIT');
	}
	is($admin->result->{state}, '55P03', 'it gives up if they are never all free');
	is($admin->query('SELECT DISTINCT access_method FROM seqlocal.sequences'),
		"$from", 'having changed nothing');
	$_->quit for $alice, $bob;
	$admin->query('DROP SCHEMA cached CASCADE');
	return;
}

subtest "$_, with a CACHE" => \&switch_cached, $_ for methods();
$admin->quit;

done_testing();
