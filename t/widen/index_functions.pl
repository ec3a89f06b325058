# An index's function gives the same during a widening as for the application.  If
# it catches an error, its result is right only if the row was at fault.

use strict;
use warnings;

use Concurrently qw(call);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;
use Widening qw($TABLE fresh_schema plpgsql);

my $node = start_node('main');
my ($session, $keeper) = map { connect_to($node) } 1, 2;

$session->query('CREATE ROLE lesser; CREATE SCHEMA lib; CREATE TABLE lib.lookup AS SELECT 1 AS one;'
	  . plpgsql('lib.lessers(n int) RETURNS int IMMUTABLE', 'BEGIN RETURN n; END')
	  . 'ALTER FUNCTION lib.lessers OWNER TO lesser; CREATE FUNCTION lib.elsewhere(n int) RETURNS int IMMUTABLE RETURN n');

sub catcher
{
	my ($head, $value) = @_;

	return plpgsql("$head RETURNS int IMMUTABLE", "BEGIN RETURN $value; EXCEPTION WHEN others THEN RETURN NULL; END");
}

sub is_unique
{
	my ($application, $name) = @_;

	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($application->query('SELECT pg_typeof(max(id)) FROM t') . $application->attempt('INSERT INTO t (n) VALUES (10)')->{state},
		'bigint23505', $name);
}

for my $statement (sub { call('s', @_) }, sub { 'SELECT seqlocal.widen(' . join(q{, }, q{'s'}, @_) . ')' })
{
	my $widening = $statement->();

	# What the function tries => the widening's error
	for my $case (
		pairs '1000 / (n - 20)' => q{},
		'lib.lessers(n)' => '42501',
		'elsewhere(n)' => '42883',
		'(SELECT n * one FROM lib.lookup)' => '55P03')
	{
		my $schema = fresh_schema($session, $TABLE . catcher('safe(n int)', $case->key));
		my $application = connect_to($node, search_path => "$schema, public, lib");
		my $migration = connect_to($node, search_path => $schema, lock_timeout => '1s');

		$application->query('TRUNCATE t; CREATE UNIQUE INDEX ON t (safe(n)); INSERT INTO t (n) VALUES (10), (20)');
		$keeper->query('BEGIN; LOCK lib.lookup');
		is($migration->attempt($widening)->{state}, $case->value, "$widening, with $case->[0]");
		$keeper->query('COMMIT');
		is($application->attempt('INSERT INTO t (n) VALUES (10)')->{state}, '23505', 'the key is still unique');
	}

	# The planner makes a constant of base().
	my $schema = fresh_schema($session,
		$TABLE . catcher('base()', 'lib.lessers(1)') . plpgsql('moved(n int) RETURNS int IMMUTABLE', 'BEGIN RETURN n + base(); END'));
	my $migration = connect_to($node, search_path => $schema);

	$session->query('TRUNCATE t; CREATE UNIQUE INDEX ON t (moved(n)); INSERT INTO t (n) VALUES (10)');
	is($migration->attempt($widening)->{state}, '42501', 'an error in a constant');
	$migration->query($statement->(q{reviewed => '{lib.lessers(int)}'}));
	is_unique($session, 'leaves nothing in a cached plan');

	fresh_schema($session, $TABLE . catcher('safe(n int)', q{('a' || n)::regconfig::int}) . 'CREATE UNIQUE INDEX ON t (safe(n), n) NULLS NOT DISTINCT');
	like($session->attempt($statement->(q{reviewed => '{safe(int)}'}))->{hint},
		qr/give \w+\.safe\(integer\) a search_path/, 'a name that is unknown, whatever was reviewed');
	$session->script('ALTER FUNCTION safe SET search_path = public', $widening);
	is_unique($session, q{is the row's fault if the function has a path});

	$schema = fresh_schema($session, $TABLE . q{CREATE FUNCTION printed(n int) RETURNS text IMMUTABLE LANGUAGE sql
		AS $$ SELECT concat(date '2020-01-02' + n, interval '1 day' * n, n / 3::float8) $$});
	$migration = connect_to($node, search_path => $schema, datestyle => 'SQL', intervalstyle => 'iso_8601', extra_float_digits => 0);
	$migration->script('CREATE UNIQUE INDEX ON t (printed(n))', $widening);
	is_unique($migration, q{values are printed by the caller's settings});
}

fresh_schema($session, $TABLE . catcher('of_row(r t)', 'r.n + 0 * r.id') . 'CREATE UNIQUE INDEX ON t (of_row(t))');
$session->query(q{SELECT seqlocal.widen('s', reviewed => '{of_row(t)}')});
is_unique($session, 'a function that was compiled for the narrow row');

my $TYPED = plpgsql('typed(s text) RETURNS int IMMUTABLE', 'DECLARE r t; BEGIN r.id := s; RETURN 1; END');
for my $case (
	pairs catcher('wrapper(s text)', 'typed(s)') => 1,
	catcher('handler(s text)', 'typed(s)') . 'CREATE FUNCTION wrapper(text) RETURNS int IMMUTABLE RETURN handler($1);' => 1,
	plpgsql('wrapper(s text) RETURNS int IMMUTABLE', 'BEGIN RETURN typed(s); END') => 0)
{
	fresh_schema($session, $TABLE . $TYPED . $case->key . 'CREATE TABLE u (s text); CREATE INDEX ON u (wrapper(s))');
	is($session->attempt(call('s'))->{detail} =~ /An index may hold/ ? 1 : 0, $case->value, 'a caught overflow: ' . $case->key);
}

done_testing();
