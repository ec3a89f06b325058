# An index's function may catch errors.  What it then returns is right if the row
# was at fault, but not if the circumstances of the widening were.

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

for my $widening (call('s'), q{SELECT seqlocal.widen('s')})
{
	# What the function tries => the widening's error
	for my $case (
		pairs '1000 / (n - 20)' => q{},
		'lib.lessers(n)' => '42501',
		'elsewhere(n)' => '42883',
		'(SELECT n * one FROM lib.lookup)' => '55P03')
	{
		my $schema = fresh_schema($session,
			$TABLE . plpgsql('safe(n int) RETURNS int IMMUTABLE', "BEGIN RETURN $case->[0]; EXCEPTION WHEN others THEN RETURN NULL; END"));
		my $application = connect_to($node, search_path => "$schema, public, lib");
		my $migration = connect_to($node, search_path => $schema, lock_timeout => '1s');

		$application->query('TRUNCATE t; CREATE UNIQUE INDEX ON t (safe(n)); INSERT INTO t (n) VALUES (10), (20)');
		$keeper->query('BEGIN; LOCK lib.lookup');
		is($migration->attempt($widening)->{state}, $case->value, "$widening, with $case->[0]");
		$keeper->query('COMMIT');
		is($application->attempt('INSERT INTO t (n) VALUES (10)')->{state}, '23505', 'the key is still unique');
	}
}

done_testing();
