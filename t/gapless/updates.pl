# An UPDATE or MERGE that numbers a row loses no number if somebody else has just
# changed that row.

use strict;
use warnings;

use HealthReport qw(new_schema);
use List::Util qw(pairs);
use SeqlocalDraws qw(connect_to);
use SeqlocalTest qw(start_node);
use Test::More;

my $node = start_node('main');
my ($writer, $rival) = map { connect_to($node, client_min_messages => 'error') } 1 .. 2;
my $PARTS = 'PARTITION BY LIST (k);
	CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
	CREATE TABLE t2 PARTITION OF t DEFAULT';
my $UPDATE = 'UPDATE t SET n = CALL WHERE n IS NULL';
my %statement = (
	UPDATE => $UPDATE,
	WITH => "WITH u AS ($UPDATE) SELECT",
	coalesce => 'UPDATE t SET n = coalesce(n, CALL)',
	'EXPLAIN ANALYZE' => "EXPLAIN ANALYZE $UPDATE",
	MERGE => 'MERGE INTO t USING generate_series(1, 3) g ON k = g
	          WHEN MATCHED AND n IS NULL THEN UPDATE SET n = CALL');

# Returns the statement's SQLSTATE, the stored numbers and the next one.
sub race
{
	my ($sql, $call, $change, $parts) = @_;
	my $schema = new_schema(
		$writer, "CREATE TABLE t (n int, k int, note text) $parts;
		CREATE SEQUENCE s USING gapless OWNED BY t.n;
		INSERT INTO t (k) VALUES (1), (2), (3)");

	$rival->script("SET search_path = $schema", "BEGIN; $change WHERE k = 2" =~ s/CALL/$call/gr);
	$writer->start($sql =~ s/CALL/$call/gr);
	$writer->wait_until_blocked($rival);
	$rival->query('COMMIT');
	return $writer->result->{state} . q{:}
	  . $writer->query("BEGIN; SELECT string_agg(n::text, ' ' ORDER BY n), $call FROM t; ROLLBACK");
}

for my $call (q{nextval('s')}, q{seqlocal.next_in('s', 'x')})
{
	for my $case (
		pairs
		'UPDATE t SET n = CALL' => ':1 2 3|4',
		q{UPDATE t SET note = 'x'} => ':1 2 3|4',
		'DELETE FROM t' => ':1 2|3')
	{
		for my $name (sort keys %statement)
		{
			is( race($statement{$name}, $call, $case->key, $_),
				$case->value,
				"$name with $call, after " . $case->key . ($_ ? ', partitioned' : q{}))
			  for q{}, $PARTS;
		}
	}
}

my $INSERT = 'WHEN NOT MATCHED THEN INSERT VALUES (CALL, g)';
my $TRIGGER = '; CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW
	EXECUTE FUNCTION suppress_redundant_updates_trigger()';
my @from_17 = (
	'a MERGE with two actions for one row' => [
		':1 2|3', "MERGE INTO t USING (VALUES (2)) v (g) ON k = g
		WHEN MATCHED THEN UPDATE SET note = 'x'
		WHEN NOT MATCHED BY SOURCE AND k = 20 THEN UPDATE SET n = CALL $INSERT", 'UPDATE t SET k = 20'
	],
	'MERGE in WITH' => [ ':1 2|3', "WITH m AS ($statement{MERGE}) SELECT", 'DELETE FROM t' ]);

# name => [the outcome, the statement, the rival's, more of the table]
for my $case (
	pairs
	'a MERGE that turns to INSERT' => [ ':1 2 3|4', "$statement{MERGE} $INSERT", 'DELETE FROM t' ],
	'or to an action that does not draw' => [
		':1 2 3|4', "$statement{MERGE} WHEN MATCHED THEN UPDATE SET note = 'x'", 'UPDATE t SET n = CALL'
	],
	'several rechecks in one statement' => [
		':1 2 3|4', $statement{coalesce},
		q{UPDATE t SET note = 'x' WHERE k = 1; UPDATE t SET n = CALL WHERE k = 3; UPDATE t SET n = CALL}
	],
	'rows that move' => [ ':1 2|3', 'UPDATE t SET k = 1, n = CALL', 'DELETE FROM t', $PARTS ],
	'a trigger' => [ ':1 2 3|4', $UPDATE, 'UPDATE t SET n = CALL', $TRIGGER ],
	'a trigger, and a row that has gone' => [ ':1 2|3', $UPDATE, 'DELETE FROM t', $TRIGGER ],
	$writer->query('SHOW server_version_num') >= 170_000 ? @from_17 : ())
{
	my ($outcome, $sql, $change, $more) = @{ $case->value };

	is(race($sql, q{nextval('s')}, $change, $more // q{}), $outcome, $case->key);
}

$writer->query(q{CREATE FUNCTION public.f() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN nextval(''s''); END'});
is(race($UPDATE, 'public.f()', 'UPDATE t SET n = CALL', q{}), '55000:1|2', 'a number that a function has drawn cannot go back');

done_testing();
