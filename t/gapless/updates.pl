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
my ($writer, $rival) = map { connect_to($node) } 1 .. 2;
my $PARTS = 'PARTITION BY LIST (k);
	CREATE TABLE t1 PARTITION OF t FOR VALUES IN (1);
	CREATE TABLE t2 PARTITION OF t DEFAULT';
my $UPDATE = 'UPDATE t SET n = CALL WHERE n IS NULL';
my %statement = (
	UPDATE => $UPDATE,
	WITH => "WITH u AS ($UPDATE) SELECT",
	MERGE => 'MERGE INTO t USING generate_series(1, 3) g ON k = g
	          WHEN MATCHED AND n IS NULL THEN UPDATE SET n = CALL');

# Returns the statement's SQLSTATE, the stored numbers and the next one.
sub race
{
	my ($sql, $call, $change, $parts) = @_;
	my $schema = new_schema(
		$writer, "CREATE SEQUENCE s USING gapless;
		CREATE TABLE t (n int, k int, note text) $parts;
		INSERT INTO t (k) VALUES (1), (2), (3)");

	$rival->script("SET search_path = $schema", "BEGIN; $change WHERE k = 2" =~ s/CALL/$call/r);
	$writer->start($sql =~ s/CALL/$call/gr);
	$writer->wait_until_blocked($rival);
	$rival->query('COMMIT');
	return $writer->result->{state} . q{:}
	  . $writer->query("SELECT string_agg(n::text, ' ' ORDER BY n), $call FROM t");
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

is( race(
		"$statement{MERGE} WHEN NOT MATCHED THEN INSERT VALUES (CALL, g)",
		q{nextval('s')}, 'DELETE FROM t', q{}),
	':1 2 3|4',
	'a MERGE that turns to another action');

is( race(
		$UPDATE, q{nextval('s')}, 'UPDATE t SET n = CALL',
		'; CREATE TRIGGER x BEFORE UPDATE ON t FOR EACH ROW
		 EXECUTE FUNCTION suppress_redundant_updates_trigger()'),
	'55000:1|2',
	'a row that a trigger may have dropped');

done_testing();
